"""Measure the `leaf` and `trunk` segmenters against known masks."""

import argparse
import itertools
import re
from pathlib import Path

import cv2
import numpy as np

import barkid
from barkid.photos.loader import decode, read_content
from barkid_plugins.segmenters.leaf import Leaf
from barkid_plugins.segmenters.trunk import Trunk


def load(path):
    return decode(read_content(path, str(path)), str(path), 500).pixels


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def held_out_photos(manifest):
    return [photo for photo in barkid.read_data(manifest).photos if photo.split == "test"]


def leaf_rows(data):
    scores = {
        path.stem: overlap(
            Leaf().segment(load(path)), load(path.with_name(f"{path.stem}-mask.png"))[..., 0] > 127
        )
        for path in sorted((data / "leaf-masks").glob("*.jpg"))
    }
    for part, pattern in (("`ex01`, developed on", "ex01"), ("the rest", "ex0[2-9]"), ("all", "")):
        chosen = [score for name, score in scores.items() if re.search(pattern, name)]
        yield (
            f"`leaf` on {len(chosen)} leaves ({part})",
            f"mean IoU {np.mean(chosen):.3f}, lowest {min(chosen):.3f}",
        )


def composite(bark, scenery, width, offset, slant):
    """A trunk of this bark, darker towards its edges as a cylinder is, in front of the scenery."""
    y, x = np.mgrid[-0.5:0.5:400j, -0.5:0.5:300j]
    across = (x - offset - slant * y) / (width / 2)
    shading = 0.6 + 0.4 * np.sqrt(np.maximum(1 - across**2, 0))
    trunk = abs(across) < 1
    shaded = (cv2.resize(bark, (300, 400)) * shading[..., None]).astype(np.uint8)
    return np.where(trunk[..., None], shaded, cv2.resize(scenery, (300, 400))), trunk


def trunk_rows(data):
    barks = [load(photo.source) for photo in held_out_photos(data / "bark101/by-tree.csv")]
    kept = np.array([Trunk().segment(bark).mean() for bark in barks])
    yield (
        f"`trunk` on {len(kept):,} Bark-101 test photos",
        f"{kept.mean():.1%} of pixels kept, {np.mean(kept == 1):.1%} of photos untouched",
    )
    foliage = [
        photo for photo in held_out_photos(data / "imageclef2011/manifest.csv") if photo.type == "photograph"
    ]
    random = np.random.default_rng(0)
    for width in (0.25, 0.5, 0.75):
        scores = []
        for offset, slant, _ in itertools.product((-0.15, 0, 0.15), (-0.25, 0, 0.25), range(12)):
            bark, scenery = (
                barks[random.integers(len(barks))],
                load(foliage[random.integers(len(foliage))].source),
            )
            image, truth = composite(bark, scenery, width, offset, slant)
            scores.append(overlap(Trunk(margin=0).segment(image), truth))
        yield (
            f"`trunk` on {len(scores)} composites, {width:.0%} of the width",
            f"mean IoU {np.mean(scores):.3f}, {np.mean(np.array(scores) > 0.8):.0%} above 0.8",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with leaf-masks, bark101 and imageclef2011")
    data = parser.parse_args().data
    print("| what | result |\n|---|---|")
    for what, result in itertools.chain(leaf_rows(data), trunk_rows(data)):
        print(f"| {what} | {result} |")


if __name__ == "__main__":
    main()
