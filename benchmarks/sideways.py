"""Measure what a trunk on its side costs the bark recipes, or fit the rule that stands it upright."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import barkid
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.upright import cues, likely_turns
from barkid.runtime.context import RunContext


def pixels(photo):
    return LoadedPhoto(photo, RunContext()).picture().pixels


def fit(training, others):
    """Every photo is taken to be upright, and its quarter turn has the same cues with the other sign."""
    upright = np.array([cues(pixels(photo)) for photo in training])
    regression = LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
    regression.fit(np.vstack([upright, -upright]), np.repeat([1, 0], len(upright)))
    print("weights:", regression.coef_[0].round(1).tolist())
    print("\n| photos | left upright by the weights in barkid |\n|---|---|")
    for name, photos in others.items():
        print(
            f"| {name} ({len(photos)}) | {np.mean([likely_turns(pixels(p))[0] == 0 for p in photos]):.1%} |"
        )


def measure(recipes, training, tests, workers):
    print("| recipe | top-1 | turned left | turned right |\n|---|---|---|---|")
    for recipe in recipes:
        model = barkid.train(barkid.DataSet(tuple(training)), recipe, workers=workers)
        row = []
        for turns in 0, 1, 3:
            results = model.identify_many((np.rot90(pixels(p), turns) for p in tests), workers=workers)
            right = [r.candidates[0].species == p.species for r, p in zip(results, tests, strict=True)]
            row.append(f"{100 * np.mean(right):.1f}")
        print(f"| `{recipe}` | {' | '.join(row)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bark101, barkvn and field")
    parser.add_argument("recipes", nargs="*", default=["bark-tiny", "bark", "bark-deep"])
    parser.add_argument("--fit", action="store_true", help="print the weights for pipeline/upright.py")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score only every Nth test photo")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    photos = barkid.read_data(arguments.data / "bark101/by-tree.csv").photos
    training, tests = ([photo for photo in photos if photo.split == split] for split in ("train", "test"))
    if not arguments.fit:
        return measure(arguments.recipes, training, tests[:: arguments.every], arguments.workers)
    field = barkid.read_data(arguments.data / "field/manifest.csv").photos
    others = {
        "Bark-101's test rows": tests,
        "bark in field": [photo for photo in field if photo.organ == "bark"],
        "BarkVN": barkid.read_data(arguments.data / "barkvn").photos,
    }
    return fit(training, others)


if __name__ == "__main__":
    main()
