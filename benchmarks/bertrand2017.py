"""Rebuild the figures of Bertrand 2017: bark alone with its ablations, and bark fused with leaf."""

import argparse
from pathlib import Path

import barkid

SPLITS = ("official", "by-tree")
TOP = (1, 2, 5, 10)
GRIDS = ((25, 70), (50, 35), (10, 14))
SCORE_FUSIONS = ("product", "sum", "borda", "inverse-rank", "confusion")


def percents(metrics):
    return [f"{100 * metrics.top_k[k - 1]:.1f}" for k in TOP]


def bark(data):
    """Figures 8, 9 and 10."""
    variants = {"`bertrand2017`": [], "no Gabor vector": ["fusion.weights.gabor=0"]}
    for rows, columns in GRIDS:
        grid = [f"features.words.descriptor.rows={rows}", f"features.words.descriptor.columns={columns}"]
        variants[f"{rows} rows, {columns} columns"] = grid
    recipes = [barkid.load_recipe("bertrand2017", changes, name=name) for name, changes in variants.items()]
    yield ["variant", *(f"{split}, top-{k}" for split in SPLITS for k in TOP)]
    runs = [barkid.evaluate(data / "bark101" / f"{split}.csv", recipes, calibrate=False) for split in SPLITS]
    for official, by_tree in zip(*(run.results for run in runs), strict=True):
        yield [official.name, *percents(official.per_photo), *percents(by_tree.per_photo)]


def fusion(data, classifier):
    """Figure 11 with svm, and Figure 12 with gnn."""
    organs = [f"organs.{organ}.classifier={classifier}" for organ in ("bark", "leaf")]
    variants = {"concatenate": [f"classifier={classifier}"]}
    variants |= {name: [f"fusion={name}", "classifier=false"] for name in SCORE_FUSIONS}
    recipes = [
        barkid.load_recipe("bertrand2017-fusion", organs + changes, name=name)
        for name, changes in variants.items()
    ]
    results = barkid.evaluate(data / "bark-and-leaf.csv", recipes).results
    rows = {f"{organ} alone": metrics for organ, metrics in results[0].per_organ.items()}
    rows |= {f"`{score.name}`": score.per_tree for score in results}
    yield [f"with `{classifier}`", *(f"top-{k}" for k in TOP), "calibration error"]
    for name, metrics in rows.items():
        yield [name, *percents(metrics), f"{metrics.calibration_error:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with bark101/ and bark-and-leaf.csv")
    parser.add_argument("--only", choices=["bark", "svm", "gnn"], help="make one of the tables")
    arguments = parser.parse_args()
    tables = {"bark": bark(arguments.data)} | {name: fusion(arguments.data, name) for name in ("svm", "gnn")}
    for name in [arguments.only] if arguments.only else tables:
        heading, *rows = tables[name]
        for row in (heading, ["---", *["--:"] * (len(heading) - 1)], *rows):
            print("|", " | ".join(map(str, row)), "|")
        print(flush=True)


if __name__ == "__main__":
    main()
