"""Put a shipped subject model to work on a data set: to choose a recipe, sort photos, and refuse others later."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Component
from barkid.contracts.features import Array
from barkid.data.problems import some
from barkid.data.records import Photo
from barkid.errors import DataError, PhotoError
from barkid.modelfile.layout import read_model
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import organ_of
from barkid.pipeline.subjects import CLOSE_UPS, NOT_A_PLANT, Limits, SubjectModel
from barkid.ready import ready_file
from barkid.recipes.catalogue import catalogue, default
from barkid.recipes.parameters import as_table, components_in
from barkid.recipes.parsing import load_recipe
from barkid.recipes.recipe import ANY_ORGAN, Recipe
from barkid.runtime.context import RunContext

log = logging.getLogger("barkid")

_PHOTOS_TO_CHOOSE_BY, _PHOTOS_TO_FIT_ON = 24, 64
_COMMON = 0.15
"""A subject with this share of the training photos is one that the model is meant for."""

_MOST_REFUSED = 0.1


def shipped_subjects(recipe: Recipe) -> SubjectModel | None:
    """The first of the catalogue's that costs this pinned recipe no further network. It accepts any close-up."""
    tables = [as_table(component, recipe.registry) for component in components_in(recipe)]
    for name, entry in catalogue()["subjects"].items() if recipe.subjects else ():
        needed = entry.get("needs", {})
        if own := next((table for table in tables if needed.items() <= table.items()), None):
            adapt = partial(_adapted, recipe, needed, {key: own[key] for key in entry.get("takes", ())})
            with ready_file(name).open("rb") as file:
                model = read_model(file, name, recipe.registry, adapt)["organs"][ANY_ORGAN]
            return SubjectModel(model, CLOSE_UPS, Limits(**entry["limits"]))
    return None


def _adapted(
    recipe: Recipe, needed: Mapping[str, Any], taken: Mapping[str, Any], part: Component
) -> Component:
    """So that weights are looked for where the recipe has them."""
    return attrs.evolve(part, **taken) if needed.items() <= as_table(part, recipe.registry).items() else part


def fit_subjects(recipe: Recipe, photos: Sequence[Photo], context: RunContext) -> SubjectModel | None:
    """One that accepts what these photos show. None where they are of nothing that it knows."""
    if not (subjects := shipped_subjects(recipe)):
        return None
    probabilities = subjects.probabilities(_sample(photos, _PHOTOS_TO_FIT_ON), context)
    shares = _shares(subjects, probabilities)
    if shares.pop(NOT_A_PLANT, 0) > 0.5:
        return None
    meant = {photo.organ for photo in photos} | set(map(organ_of, recipe.chains))
    meant |= {name for name, share in shares.items() if share >= min(_COMMON, max(shares.values()))}
    subjects = attrs.evolve(
        subjects, accepted=tuple(name for name in subjects.model.species if name in meant)
    )
    # Photos like the user's own must pass, however odd they look to the subject model.
    accepted, plant = np.quantile(
        subjects.totals(probabilities), _MOST_REFUSED, axis=1, method="lower"
    ).tolist()
    limits = subjects.limits
    return attrs.evolve(
        subjects, limits=Limits(min(accepted, limits.accepted), min(plant, limits.plant), limits.declared)
    )


def default_recipe(photos: Sequence[Photo], context: RunContext | None = None) -> str:
    """By the organs that are declared, and those that are common in the other photos."""
    names, organs = default("recipes"), {photo.organ for photo in photos if photo.organ}
    if len(organs) < 2 and (undeclared := [photo for photo in photos if not photo.organ]):
        subjects = shipped_subjects(load_recipe(names["several"]).pinned())
        assert subjects
        read = _readable(subjects, _sample(undeclared, _PHOTOS_TO_CHOOSE_BY), context or RunContext())
        shares = _shares(subjects, np.array([row for row in read if row is not None], ndmin=2))
        # The class token serves for photos of anything else, such as garden flowers.
        organs |= {name for name in CLOSE_UPS if shares.get(name, 0) >= _COMMON} or organs or {"leaf"}
    return recipe_for(organs, names)


def recipe_for(organs: Iterable[str | None], names: Mapping[str, str]) -> str:
    """Among `names`, which has a recipe for some organs and one for `several`. No organ at all is bark."""
    first, *others = set(filter(None, organs)) or {"bark"}
    return names["several"] if others else names.get(first, names["several"])


def sorted_by_organ(
    recipe: Recipe, photos: Sequence[Photo], context: RunContext, *, keep_all: bool = False
) -> Sequence[Photo]:
    """For a recipe of several organs: with an organ for each photo that had none, less those that show none.

    Photos that will be scored must `keep_all`, or the hardest would go.
    """
    unsorted = [photo for photo in photos if not photo.organ]
    if ANY_ORGAN in recipe.chains or not unsorted:
        return photos
    if not (subjects := shipped_subjects(recipe.pinned())) or not subjects.tells_organs:
        return photos
    organs = [organ for organ in CLOSE_UPS if organ in map(organ_of, recipe.chains)]
    subjects = attrs.evolve(subjects, accepted=tuple(organs))
    told: dict[Photo, Photo | None] = {}
    useless: Counter[str] = Counter()
    for photo, row in zip(unsorted, _readable(subjects, unsorted, context), strict=True):
        if row is None:  # it is reported with the others that cannot be read
            told[photo] = attrs.evolve(photo, organ=organs[0])
        elif (subject := subjects.judge(row, None, organs)).doubt and not keep_all:
            told[photo] = None
            useless[subject.doubt.code] += 1
        else:
            told[photo] = attrs.evolve(photo, organ=subject.organ)
    kept = [each for photo in photos if (each := told.get(photo, photo))]
    for note in (
        *sorting_notes(Counter(str(photo.organ) for photo in told.values() if photo), useless),
        *lost_species_notes(photos, {str(photo.species) for photo in kept}),
    ):
        log.info("%s", note)
    if not kept:
        raise nothing_to_learn(organs)
    return kept


def sorting_notes(organs: Counter[str], useless: Counter[str]) -> list[str]:
    """`useless` counts photos by the code of their doubt."""

    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{name.replace('_', ' ')} ({count})" for name, count in counts.most_common())

    return [
        *[f"Photos with no organ were sorted by what they show: {listed(organs)}."] * bool(organs),
        *[f"{useless.total()} photos teach nothing, and are left out: {listed(useless)}."] * bool(useless),
    ]


def lost_species_notes(photos: Iterable[Photo], left: Set[str]) -> list[str]:
    lost = sorted({str(photo.species) for photo in photos} - left)
    return (
        [f"No photo is left of {some(lost)}. If they do show an organ, name it with --organ."] if lost else []
    )


def nothing_to_learn(organs: Sequence[str]) -> DataError:
    wanted = " or ".join(organs) or "a tree"
    return DataError(
        f"None of the photos is taken for a close-up of {wanted}. If they are, say so with --organ."
    )


def _sample(photos: Sequence[Photo], count: int) -> list[Photo]:
    return [photos[row] for row in np.sort(np.random.default_rng(0).permutation(len(photos))[:count])]


def _shares(subjects: SubjectModel, probabilities: Array) -> dict[str, float]:
    best = Counter(subjects.model.species[row.argmax()] for row in probabilities if row.size)
    return {name: count / best.total() for name, count in best.items()}


def _readable(subjects: SubjectModel, photos: Sequence[Photo], context: RunContext) -> list[Array | None]:
    loaded = (LoadedPhoto(photo, context) for photo in photos)
    rows = context.executor.map(partial(_probabilities, subjects), loaded, len(photos))
    return list(context.pool.track("Looking at photos", rows, len(photos)))


def _probabilities(subjects: SubjectModel, photo: LoadedPhoto) -> Array | None:
    try:
        return subjects.probabilities([photo], RunContext(photo.context.registry))[0]
    except PhotoError:
        return None
