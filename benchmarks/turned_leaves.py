"""Measure what turning the test leaves costs a recipe that was trained on leaves as they were scanned."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import barkid


def turned(path, angle):
    """The scan on a larger sheet of its own background colour."""
    with Image.open(path) as opened:
        scan = opened.convert("RGB")
    pixels = np.asarray(scan)
    paper = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    return scan.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=tuple(map(int, paper)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="leaves on a plain background, with a split")
    parser.add_argument("--recipe", default="leaf")
    parser.add_argument("--seed", type=int, default=0, help="of the random angles")
    arguments = parser.parse_args()
    model = barkid.train(arguments.manifest, recipe=arguments.recipe)
    photos = [photo for photo in barkid.read_data(arguments.manifest).photos if photo.split == "test"]
    turns = {f"{angle}°": [angle] * len(photos) for angle in (0, 45, 90, 180)}
    turns["a random angle each"] = np.random.default_rng(arguments.seed).uniform(0, 360, len(photos))
    print("| turned by | top-1 |\n|---|---|")
    for name, angles in turns.items():
        results = model.identify_many(
            turned(photo.source, angle) for photo, angle in zip(photos, angles, strict=True)
        )
        right = [
            result.candidates[0].species == photo.species
            for result, photo in zip(results, photos, strict=True)
        ]
        print(f"| {name} | {100 * np.mean(right):.1f} |", flush=True)


if __name__ == "__main__":
    main()
