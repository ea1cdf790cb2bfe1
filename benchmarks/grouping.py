"""How photos are grouped when their tree ids are hidden, and how many altered copies are found."""

import argparse
import io
from collections import Counter
from pathlib import Path

import attrs
import numpy as np
from PIL import Image, ImageEnhance

import barkid
from barkid.data.grouping import group_photos
from barkid.pipeline.grouped import fingerprints
from barkid.runtime.cache import Cache
from barkid.runtime.context import RunContext
from barkid.runtime.executors import Executor
from barkid.runtime.pool import Pool

DATA_SETS = (
    "barkvn",
    "flavia/manifest.csv",
    "flowers17",
    "bark101/official.csv",
    "imageclef2011/manifest.csv",
)
COPIED = 40
CHANGES = {
    "JPEG quality 30": lambda image: image,
    "half size": lambda image: image.reduce(2),
    "10% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "2 pixels off each edge": lambda image: image.crop((2, 2, image.width - 2, image.height - 2)),
}


def altered(photo, change):
    file = io.BytesIO()
    CHANGES[change](Image.open(photo.source)).save(file, "JPEG", quality=30 if "30" in change else 75)
    return barkid.Photo(file.getvalue(), "copy", photo.species)


def pairs(*columns):
    return sum(count * (count - 1) // 2 for count in Counter(zip(*columns, strict=True)).values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    folder, context, found = (
        parser.parse_args().data,
        RunContext(executor=Executor(Pool.of(None)), cache=Cache()),
        Counter(),
    )
    print("| data | photos | alone | groups of several | largest | joined pairs | of one tree |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in DATA_SETS:
        photos = barkid.read_data(folder / name).photos
        known = any(photo.tree for photo in photos)
        photos = [photo for photo in photos if not known or photo.split == "train"]
        hidden = [attrs.evolve(photo, tree=None) for photo in photos]
        prints = fingerprints(hidden, context)
        numbers = group_photos(hidden, prints).numbers
        sizes = np.bincount(numbers)
        right = pairs(numbers, [(photo.species, photo.tree) for photo in photos]) if known else "no ids"
        cells = name, len(photos), (sizes == 1).sum(), (sizes > 1).sum(), sizes.max(), pairs(numbers), right
        print("|", " | ".join(map(str, cells)), "|")
        rows = np.linspace(0, len(photos) - 1, COPIED).astype(int)
        for change in CHANGES:
            more = [altered(hidden[row], change) for row in rows]
            copies = group_photos(hidden + more, prints + fingerprints(more, context)).copies
            found[change] += (copies[rows] == copies[-COPIED:]).sum()
    print(f"\n| copy | found, of {COPIED * len(DATA_SETS)} |\n|---|--:|")
    for change, count in found.items():
        print(f"| {change} | {count} |")


if __name__ == "__main__":
    main()
