"""Train a model on a data set."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Unpack

import attrs
import numpy as np

from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.explanation.learning import learn_extras
from barkid.model import Model
from barkid.pipeline.combining import fit_combination
from barkid.pipeline.grouped import GroupedPhotos, TrainingRows, on_readable
from barkid.pipeline.organ import FittedOrgan, fit_organ
from barkid.pipeline.provenance import Provenance, short_digests
from barkid.pipeline.routing import assign_chains, default_recipe
from barkid.recipes.parameters import components_in
from barkid.recipes.parsing import RecipeSource, load_recipe
from barkid.recipes.recipe import Chain, Recipe
from barkid.runtime.cache import MemoryCache, cache_key
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.taxa.user_names import Names, read_names

log = logging.getLogger("barkid")


def train(
    data: Data,
    recipe: RecipeSource | None = None,
    *,
    overrides: Iterable[str] = (),
    skip_unreadable: bool = False,
    thumbnails: bool = False,
    ignore_split: bool = False,
    names: Names = None,
    **options: Unpack[RunOptions],
) -> Model:
    """Train on one data set or a list of them, leaving out any `test` rows unless `ignore_split` is set.

    Without a recipe, the organs in the data choose one. Notes go to the logger `barkid`, at the level INFO.
    With `thumbnails` the model keeps small copies of training photos, for `explain` to show the most similar.
    `names` is a sheet of common names, synonyms and families, which the model carries.
    """
    taxa = read_names(names)
    checked, photos = recipe_and_photos(data, recipe, overrides, taxa)
    ready, photos = prepare(checked, photos if ignore_split else training_photos(photos))
    with RunContext.open(ready.registry, options) as context:
        if ready.router:  # which may share descriptors with the organs
            context = attrs.evolve(context, described=MemoryCache())

        def fit(grouped: GroupedPhotos) -> Model:
            tell(grouped.notes)
            model = attrs.evolve(fit_model(ready, grouped, context), taxa=taxa)
            digests = np.unique(short_digests(context.digests[photo][0] for photo in grouped.photos))
            return attrs.evolve(
                model, extras=learn_extras(model, grouped, context, thumbnails), photo_digests=digests
            )

        return on_readable(photos, context, fit, skip_unreadable=skip_unreadable)


def fit_model(
    recipe: Recipe, grouped: GroupedPhotos, context: RunContext, *, calibrated: bool = True
) -> Model:
    """Fit a pinned recipe. Without `calibrated` it is quicker, and only its rankings mean anything."""
    parts = _by_organ(recipe, grouped)
    recipe, used, several = recipe.narrowed(parts), _joined(parts), len(parts) > 1
    # Organs can only be weighed against each other by calibrated confidences.
    fitted = {
        key: _fit(recipe.chains[key], part, context, calibrated or several, several)
        for key, part in parts.items()
    }
    joined = {
        keys: fit_combination(recipe, {key: fitted[key] for key in keys})
        for count in range(2, len(fitted) + 1)
        for keys in combinations(fitted, count)
    }
    router = None
    if several and recipe.router:
        keys = [key for key, part in parts.items() for _ in part.photos]
        router = _fit(recipe.router, used, context, calibrated=False, shared=True, names=keys).model
    organs = {key: each.model for key, each in fitted.items()}
    groups = np.concatenate([each.training.trees for each in fitted.values()])
    return Model(recipe, organs, joined, router, Provenance.of(recipe, used, context.seed, groups))


def _by_organ(recipe: Recipe, grouped: GroupedPhotos) -> dict[str, GroupedPhotos]:
    parts = {key: grouped.take(rows) for key, rows in assign_chains(recipe, grouped.photos)[0].items()}
    useful = {key: part for key, part in parts.items() if len({photo.species for photo in part.photos}) > 1}
    if not useful:
        raise DataError("Training needs photos of at least two species (of the same organ).")
    tell(
        f"The {key} photos are all of one species, so they teach nothing and are left out."
        for key in parts
        if key not in useful
    )
    return useful


def _joined(parts: Mapping[str, GroupedPhotos]) -> GroupedPhotos:
    photos = tuple(photo for part in parts.values() for photo in part.photos)
    return GroupedPhotos(photos, np.concatenate([part.groups for part in parts.values()]))


def _fit(
    chain: Chain,
    part: GroupedPhotos,
    context: RunContext,
    calibrated: bool,
    shared: bool,
    names: Sequence[str] = (),
) -> FittedOrgan:
    """Within a fold, recipes that differ only in how they join organs have `shared` organ models."""
    rows = TrainingRows.of(part, chain.training, context, names)

    def fit() -> FittedOrgan:
        fitted = fit_organ(chain, rows, context, calibrated=calibrated)
        if calibrated and chain.unknown.refuse and not fitted.model.novelty:
            tell(
                [
                    "There are too few photos or trees to learn what is unknown, so strange photos will get a name."
                ]
            )
        if fitted.empty_masks:
            count = f"{fitted.empty_masks} of {rows.original.sum()}"
            tell([f"The mask of {count} training photos came out empty, so they were used whole."])
        return fitted

    if not shared:
        return fit()
    code = [context.identity(component) for component in components_in(chain)]
    key = cache_key(chain.table(context.registry), code, rows.key(), calibrated)
    return context.fitted_once(
        key, fit, lambda fitted: 3 * fitted.training.vectors.nbytes
    )  # with what it learned


def prepare(recipe: Recipe, photos: Sequence[Photo]) -> tuple[Recipe, Sequence[Photo]]:
    """The recipe, ready to run on the organs that are there, and the photos that it takes."""
    assigned, notes = assign_chains(recipe, photos)
    tell(notes)
    taken = sorted(row for rows in assigned.values() for row in rows)
    return recipe.narrowed(assigned).pinned(), [photos[row] for row in taken]


def recipe_and_photos(
    data: Data, recipe: RecipeSource | None, overrides: Iterable[str], names: Names = None
) -> tuple[Recipe, Sequence[Photo]]:
    checked = None if recipe is None else load_recipe(recipe, overrides)
    dataset = read_data(data, names=names)
    tell(dataset.notes)
    if checked is None:
        checked = load_recipe(default_recipe(dataset.photos), overrides)
        tell([f"Using the recipe {checked.name}."])
    return checked, dataset.photos


def training_photos(photos: Sequence[Photo]) -> list[Photo]:
    kept = [photo for photo in photos if photo.split != "test"]
    if not kept:
        raise DataError("Every photo is marked test, so there is nothing to train on. Mark some as train.")
    if len(kept) < len(photos):
        tell(
            [
                f"The data has a split: fitting on its {len(kept)} train rows, "
                f"not its {len(photos) - len(kept)} test rows."
            ]
        )
    return kept


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        log.info("%s", note)
