"""What growing does to `europe-trees`, on photos that neither its first training nor the growth has seen.

    python benchmarks/ready/growing.py ../shared/data [--few]

The sources of `field/` are left out a quarter at a time, and so are Bark-101's test rows. Organs are told.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import attrs
import build
import numpy as np
from measure import show

import barkid
import photos
from barkid.runtime.cache import MemoryCache
from barkid.runtime.context import RunContext

FOLDS, BURSTS, BURST, GROWN_BACK = 4, 3, 8, 20
OPTIONS = {"scheduler": "threads"}


def train(rows):
    return barkid.train(barkid.DataSet(tuple(rows)), build.recipe("europe-trees"), **OPTIONS)


def grow(model, rows):
    return barkid.grow(model, barkid.DataSet(tuple(rows)), **OPTIONS)


def score(model, rows, context, row):
    for photo, predicted in zip(rows, model.predict(rows, context), strict=True):
        result = model.aggregate([predicted])
        row["top-1"].append(result.candidates[0].species == photo.species)
        row["mean confidence"].append(result.candidates[0].confidence)
        row["in shortlist"].append(photo.species in result.shortlist)
        row["species verdict"].append(bool(result.verdict and result.verdict.rank == "species"))


def barkvn(data):
    """Each photo with the number of its burst, in the order of the camera's file names."""
    rows = photos.read(data / "barkvn", organ="bark")
    seen = defaultdict(list)
    for photo in sorted(rows, key=lambda photo: photo.name):
        seen[photo.species].append(photo)
    return [(photo, at // BURST) for own in seen.values() for at, photo in enumerate(own)]


def one_camera(first, bursts, fold, unseen, context, tally):
    """With only half the species added, the others show whether the new ones attract all of their camera."""
    added = [photo for photo, burst in bursts if burst == fold % BURSTS]
    others = [photo for photo, burst in bursts if burst != fold % BURSTS]
    model = grow(first, added)
    score(model, others, context, tally["BarkVN, other bursts: after"])
    for name, rows in unseen.items():
        score(first, rows, context, tally[f"{name}: before"])
        score(model, rows, context, tally[f"{name}: after"])
    half = sorted({photo.species for photo in added})[fold % 2 :: 2]
    model = grow(first, [photo for photo in added if photo.species in half])
    strangers = [photo for photo in others if photo.species not in half]
    score(model, strangers, context, tally["BarkVN, species that were not added"])


def grown_back(whole, learned, unseen, fold, context, tally):
    random = np.random.default_rng(fold)
    testable = sorted({photo.species for photo in unseen})
    late = set(random.choice(testable, GROWN_BACK, replace=False))
    first = train(photo for photo in learned if photo.species not in late)
    added = [learned[at] for at in random.permutation(len(learned)) if learned[at].species in late]
    models = {"trained on everything": whole, "grown back": grow(first, added)}
    for count in 5, 10, 20:
        few = photos.at_most(count, added, lambda photo: (photo.species, photo.organ))
        models[f"grown by {count:2} photos an organ"] = grow(first, few)
    for name, model in models.items():
        for age, is_late in ("old", False), ("new", True):
            rows = [photo for photo in unseen if (photo.species in late) == is_late]
            score(model, rows, context, tally[f"{age} species: {name}"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--few", action="store_true", help="only five photos a species of the two older sets")
    data, few = vars(parser.parse_args()).values()
    tested = {
        photo.source
        for photo in barkid.read_data(data / "bark101/by-tree.csv").photos
        if photo.split == "test"
    }
    every, bursts = photos.trees(data, few=few), barkvn(data)
    sources = sorted({photo.collection for photo in photos.field(data)})
    tallies = [defaultdict(lambda: defaultdict(list)) for _ in range(2)]
    with RunContext.open(barkid.Registry.installed(), OPTIONS) as context:
        context = attrs.evolve(context, described=MemoryCache())
        for fold in range(FOLDS):
            left = sources[fold::FOLDS]
            learned = [
                photo for photo in every if photo.collection not in left and photo.source not in tested
            ]
            whole = train(learned)
            known = [photo for photo in every if photo.species in whole.species]
            field = [photo for photo in known if photo.collection in left and photo.organ in photos.ORGANS]
            unseen = {
                "Bark-101's test rows": [photo for photo in known if photo.source in tested],
                "field leaves": [photo for photo in field if photo.organ == "leaf"],
            }
            one_camera(whole, bursts, fold, unseen, context, tallies[0])
            grown_back(whole, learned, field, fold, context, tallies[1])
            print(f"Fold {fold + 1} of {FOLDS} is done.", file=sys.stderr)
    for tally in tallies:
        show(tally)


if __name__ == "__main__":
    main()
