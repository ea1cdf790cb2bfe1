"""Rebuild the tables of Ratajczak 2019 on both splits of Bark-101, beside the paper's figures."""

import argparse
from pathlib import Path

import barkid
from barkid import paper_table

SPLITS = ("official", "by-tree")

# Table 4: top-1 on Bark-101 with 1-NN and with the SVM.
PUBLISHED = {
    "h30": (19.1, 20.4),
    "h180": (22.2, 20.9),
    "lcolbp": (34.2, 41.9),
    "ls-lcolbp": (28.3, 30.1),
    "ratajczak2019": (27.6, 32.1),
    "ls-lcolbp-h180": (27.8, 31.0),
    "gws-h30": (28.2, 31.7),
    "gws-h180": (31.8, 32.2),
}

# Table 2: top-1 on BarkTex of LS-LCoLBP and of LS-CLBP.
ABLATION = {
    "mean": (81.9, 71.8),
    "mean variance": (82.8, 59.6),
    "mean variance entropy": (78.4, 64.7),
    "mean variance entropy min": (82.8, 63.2),
    "mean variance entropy min max": (83.1, 69.4),
    "mean variance entropy min max median": (86.3, 72.1),
    "mean variance entropy min max median kurtosis": (89.5, 62.8),
    "mean variance min max median kurtosis": (88.2, 60.1),
    "mean entropy min max median kurtosis": (89.5, 62.5),
    "mean min max median kurtosis": (88.2, 59.6),
    "mean min max median": (88.2, 75.3),
}

HUE_BINS = (5, 10, 20, 30, 45, 60, 90, 180)


def on_both_splits(folder, recipes, classifiers):
    """For each recipe: its name, its length, and its top-1 by split and then by classifier."""
    tables = [paper_table(folder / f"{split}.csv", recipes, classifiers).cells()[1:] for split in SPLITS]
    return [[*official, *by_tree[2:]] for official, by_tree in zip(*tables, strict=True)]


def methods(folder, recipes):
    yield [
        "recipe",
        "features",
        *(f"{where}, {how}" for where in ("paper", *SPLITS) for how in ("1-NN", "SVM")),
    ]
    for name, length, *ours in on_both_splits(folder, recipes, ["knn", "svm"]):
        yield [f"`{name}`", length, *PUBLISHED.get(name, "––"), *ours]


def statistics(folder):
    names = ("ls-lcolbp", "ls-clbp")
    yield ["statistics", *(f"`{name}`, {where}" for name in names for where in ("paper", *SPLITS))]
    recipes = [
        barkid.load_recipe(name, [f"features.texture.encoders.0.statistics={chosen.split()}"])
        for chosen in ABLATION
        for name in names
    ]
    ours = iter(on_both_splits(folder, recipes, ["knn"]))
    for chosen, published in ABLATION.items():
        yield [chosen.replace(" ", ", "), *(cell for each in published for cell in (each, *next(ours)[2:]))]


def hue_bins(folder):
    yield ["bins", *SPLITS]
    recipes = [barkid.load_recipe("h30", [f"features.colour.encoders.0.bins={bins}"]) for bins in HUE_BINS]
    yield from (row[1:] for row in on_both_splits(folder, recipes, ["knn"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Bark-101, with official.csv and by-tree.csv")
    parser.add_argument("--only", choices=["methods", "statistics", "hue"], help="make one of the tables")
    parser.add_argument("-r", "--recipe", action="append", default=[], help="a row of the first table")
    arguments = parser.parse_args()
    tables = {
        "methods": methods(arguments.folder, arguments.recipe),
        "statistics": statistics(arguments.folder),
        "hue": hue_bins(arguments.folder),
    }
    for name in [arguments.only] if arguments.only else tables:
        heading, *rows = tables[name]
        for row in (heading, ["---", *["--:"] * (len(heading) - 1)], *rows):
            print("|", " | ".join(map(str, row)), "|")
        print(flush=True)


if __name__ == "__main__":
    main()
