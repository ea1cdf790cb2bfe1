"""What the ready models make of other people's photos, with each source of `field/` left out in turn.

python benchmarks/ready/measure.py ../shared/data europe-trees
python benchmarks/ready/measure.py ../shared/data subjects-trunk

Everything is fitted again without the source: the subject model, the species, the calibration and the verdict.
The garden flowers and everyday photos are left out a share at a time.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import attrs
import build
import numpy as np
from PIL import Image

import barkid
import photos
from barkid.pipeline.grouped import read_and_group
from barkid.pipeline.subjects import CLOSE_UPS, Limits, SubjectModel
from barkid.recipes.catalogue import catalogue
from barkid.runtime.cache import MemoryCache
from barkid.runtime.context import RunContext
from barkid.subjects import sorted_by_organ
from barkid.training import fit_model, prepare


def without(grouped, left_out):
    """Less those photos, and any duplicates of them."""
    gone = {group for photo, group in zip(grouped.photos, grouped.groups, strict=True) if left_out(photo)}
    return grouped.take([row for row, group in enumerate(grouped.groups) if group not in gone])


def subject_folds(data, name, context, folds, few):
    """For each fold's sources: a subject model without them, and the photos that it has not seen."""
    recipe = barkid.load_recipe(build.recipe(name)).pinned()
    grouped = read_and_group(photos.subjects(data, few=few), context)
    sources = sorted({photo.collection for photo in photos.field(data)})
    strangers = sorted(
        {photo.tree for photo in grouped.photos if photo.species in ("other", "garden-flower")}
    )
    for number in range(folds := folds or len(sources)):
        left = {*sources[number::folds], *strangers[number::folds]}
        fitted = fit_model(recipe, without(grouped, lambda photo, left=left: photo.tree in left), context)
        model = SubjectModel(
            fitted.organs["any"], CLOSE_UPS, Limits(**catalogue()["subjects"][name]["limits"])
        )
        yield left, model, [photo for photo in grouped.photos if photo.tree in left]


def shrunk(photo):
    image = Image.open(photo.source).convert("RGB")
    image.thumbnail((400, 400))
    return barkid.Photo(np.asarray(image), photo.name, "bark at 400 pixels")


def judge_subjects(model, unseen, context, tally):
    unseen = [*unseen, *(shrunk(photo) for photo in unseen if photo.species == "bark")]
    for photo, row in zip(unseen, model.probabilities(unseen, context), strict=True):
        kind = "featureless" if str(photo.tree).startswith("featureless") else photo.species
        judged = model.judge(row, None, CLOSE_UPS)
        tally[kind]["accepted"].append(not judged.doubt)
        tally[kind]["as its own organ"].append(not judged.doubt and judged.organ == kind.split()[0])
        for organ in ("bark", "leaf"):
            alone = attrs.evolve(model, accepted=(organ,))
            tally[kind][f"by a {organ} model"].append(not alone.judge(row, None, [organ]).doubt)


def judge_species(model, unseen, context, tally):
    """The organ is not told, but for one column. A photo that is refused counts with its candidates."""
    blind = [attrs.evolve(photo, organ=None) for photo in unseen]
    for photo, predicted in zip(unseen, model.predict(blind, context), strict=True):
        result = model.aggregate([predicted])
        named, taxa = [each.species for each in result.candidates], model.taxa
        known = photo.species in model.species
        if verdict := result.verdict:
            truth = {"species": str, "genus": taxa.genus, "family": taxa.family}[verdict.rank](photo.species)
            for row in ("all species", "known species")[: 1 + known]:
                tally[row]["verdicts right"].append(truth == verdict.name)
        if known and photo.organ in CLOSE_UPS:
            for row in (photo.organ, "flower and fruit")[: 1 + (photo.organ in ("flower", "fruit"))]:
                tally[row]["top-1"].append(named[0] == photo.species)
                tally[row]["top-5"].append(photo.species in named)
                tally[row]["genus"].append(taxa.genus(named[0]) == taxa.genus(photo.species))
                tally[row]["in shortlist"].append(photo.species in result.shortlist)
                told = model.aggregate(model.predict([photo], context))
                tally[row]["in shortlist, organ told"].append(photo.species in told.shortlist)
                tally[row]["shortlist length"].append(len(result.shortlist) / 100)
                tally[row]["gets a verdict"].append(bool(verdict))


def show(tally):
    columns = list(dict.fromkeys(column for row in tally.values() for column in row))
    print(f"\n| | photos | {' | '.join(columns)} |\n| --- |{' --: |' * (len(columns) + 1)}")
    for name, row in sorted(tally.items()):
        cells = [f"{100 * np.mean(row[column]):.1f}" if column in row else "" for column in columns]
        print(f"| {name} | {len(next(iter(row.values())))} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("name", choices=build.NAMES)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--folds", type=int, help="leave out several sources at a time, which is quicker")
    parser.add_argument("--few", action="store_true", help="on the fewer photos of the large models")
    data, name, overrides, folds, few = vars(parser.parse_args()).values()
    large, of_trees = name.endswith("large"), name.startswith("europe")
    few = few or large
    of_subjects, of_species = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    with RunContext.open(barkid.Registry.installed(), {"scheduler": "threads"}) as context:
        context = attrs.evolve(context, described=MemoryCache())
        if of_trees:
            recipe = barkid.load_recipe(build.recipe(name), overrides)
            recipe, taken = prepare(recipe, sorted_by_organ(recipe, photos.trees(data, few=few), context))
            grouped, field = read_and_group(taken, context), photos.field(data)
            if few:  # only the species that it knows
                field = [
                    photo
                    for photo in field
                    if photo.species in {each.species for each in taken} and photo.organ != "entire"
                ]
            name = "subjects-large" if large else "subjects-base"
        for left, subjects, unseen in subject_folds(data, name, context, folds, few):
            judge_subjects(subjects, unseen, context, of_subjects)
            if of_trees:
                rest = without(grouped, lambda photo, left=left: photo.collection in left)
                model = attrs.evolve(fit_model(recipe, rest, context), subjects=subjects)
                judge_species(model, [each for each in field if each.collection in left], context, of_species)
    for tally in filter(None, (of_subjects, of_species)):
        show(tally)


if __name__ == "__main__":
    main()
