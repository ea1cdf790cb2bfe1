"""Measure what turning the test leaves costs a recipe that was trained on leaves as they were scanned."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import barkid


def turned(path, angle, paper=None):
    """The scan on a larger sheet, of its own background colour or of `paper`."""
    with Image.open(path) as opened:
        scan = opened.convert("RGB")
    pixels = np.asarray(scan)
    own = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    pixels = np.asarray(
        scan.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=tuple(map(int, own)))
    )
    if paper is None:
        return pixels
    cover = np.clip((abs(pixels - own).max(axis=2, keepdims=True) - 15) / 40, 0, 1)
    return (cover * pixels + (1 - cover) * paper).astype(np.uint8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="leaves on a plain background, with a split")
    parser.add_argument("--recipe", default="leaf")
    parser.add_argument("--seed", type=int, default=0, help="of the random angles")
    arguments = parser.parse_args()
    model = barkid.train(arguments.manifest, recipe=arguments.recipe)
    photos = [photo for photo in barkid.read_data(arguments.manifest).photos if photo.split == "test"]
    random = np.random.default_rng(arguments.seed)
    papers = [(240, 80, 140), (70, 110, 220), (235, 215, 120), (15, 15, 15)]
    changes = {f"{angle}°": [(angle,)] * len(photos) for angle in (0, 45)}
    changes["a random angle"] = [(random.uniform(0, 360),) for _ in photos]
    changes["a random angle, on pink, blue, yellow or black"] = [
        (random.uniform(0, 360), random.choice(papers)) for _ in photos
    ]
    print("| turned by | top-1 |\n|---|---|")
    for name, each in changes.items():
        results = model.identify_many(
            turned(photo.source, *change) for photo, change in zip(photos, each, strict=True)
        )
        right = [
            result.candidates[0].species == photo.species
            for result, photo in zip(results, photos, strict=True)
        ]
        print(f"| {name} | {100 * np.mean(right):.1f} |", flush=True)


if __name__ == "__main__":
    main()
