"""Rebuild Table 2 of Murtaza 2020 on ImageCLEF 2011's leaves and Flowers 17, beside the paper's figures."""

import argparse
import logging
from pathlib import Path

import barkid

# The paper's column, and our data set, background and preset of lab-threshold for it.
COLUMNS = {
    "scans": ("imageclef2011/manifest.csv", "plain", "leaf-scan"),
    "leaves": ("imageclef2011/manifest.csv", "natural", "leaf"),
    "flowers": ("flowers17", None, "flower"),
}

PUBLISHED = {
    "g-kdes-whole": {"scans": 85.45, "leaves": 36.91, "flowers": 34.50},
    "g-kdes": {"scans": 89.42, "leaves": 38.04, "flowers": 38.90},
    "lbp-kdes": {"scans": 85.50, "leaves": 40.11, "flowers": 35.02},
    "g-lbp-kdes": {"scans": 92.34, "leaves": 40.51, "flowers": 35.60},
    "murtaza2020": {"scans": 94.03, "leaves": 42.11, "flowers": 54.75},
}


def scores(folder, column, names, balance):
    """All recipes in one call, so that they share their features."""
    path, background, preset = COLUMNS[column]
    photos = [photo for photo in barkid.read_data(folder / path).photos if photo.background == background]
    # As in the paper, only species on both sides of the split count.
    on_a_side = ({photo.species for photo in photos if photo.split == side} for side in ("train", "test"))
    species = set.intersection(*on_a_side)
    recipes = []
    for name in names:
        segmenter = [] if name == "g-kdes-whole" else [f"segmenter.preset={preset}"]
        recipes.append(barkid.load_recipe(name, [f"balance={balance}", *segmenter]))
    data = barkid.DataSet(tuple(photo for photo in photos if photo.species in species))
    results = barkid.evaluate(data, recipes, calibrate=False).results
    logging.info("%s: %d species, %d test photos", column, len(species), results[0].per_photo.n_test)
    return {score.name: score.per_photo for score in results}


def cell(metrics):
    return f"{100 * metrics.top1:.1f} ({100 * metrics.interval[0]:.0f} to {100 * metrics.interval[1]:.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it holds imageclef2011/ and flowers17/")
    parser.add_argument(
        "--balance", type=int, default=20, help="training photos a species at most; 0 for all"
    )
    parser.add_argument("--only", choices=COLUMNS, action="append", help="make this column")
    parser.add_argument("-r", "--recipe", action="append", default=[], help="add a row, such as rgb-kdes")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    columns, names = arguments.only or COLUMNS, [*PUBLISHED, *arguments.recipe]
    ours = {column: scores(arguments.folder, column, names, arguments.balance) for column in columns}
    print("| recipe |", " | ".join(f"{column}, paper | {column}, ours" for column in columns), "|")
    print("|---|" + "--:|" * 2 * len(columns))
    for name in names:
        cells = (
            f"{PUBLISHED.get(name, {}).get(column, '')} | {cell(ours[column][name])}" for column in columns
        )
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
