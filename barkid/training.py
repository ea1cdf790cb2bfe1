"""Train a model on a data set."""

import logging
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Unpack

import attrs
import numpy as np

from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.explanation.learning import learn_extras
from barkid.model import Model
from barkid.pipeline.combining import fit_combinations
from barkid.pipeline.grouped import GroupedPhotos, TrainingRows, on_readable
from barkid.pipeline.growth import growable
from barkid.pipeline.organ import FittedOrgan, fit_organ
from barkid.pipeline.provenance import LearnedPhotos, Provenance, short_digests
from barkid.pipeline.routing import assign_chains, borrowed_rows, organ_of
from barkid.pipeline.subjects import SubjectModel
from barkid.recipes.catalogue import default
from barkid.recipes.parameters import components_in
from barkid.recipes.parsing import RecipeSource, load_recipe, load_recipes
from barkid.recipes.recipe import ANY_ORGAN, Chain, Recipe, Training, Unknown
from barkid.recipes.registry import blaming, default_registry
from barkid.runtime.cache import MemoryCache, cache_key
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.subjects import default_recipe, fit_subjects, sorted_by_organ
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
    checked = None if recipe is None else load_recipe(recipe, overrides)
    dataset = read_data(data, names=taxa)
    tell(dataset.notes)
    photos: Sequence[Photo] = dataset.photos if ignore_split else training_photos(dataset.photos)
    with RunContext.open(checked.registry if checked else default_registry(), options) as context:
        checked = checked or chosen_recipe(photos, overrides, context)
        ready, photos = prepare(checked, sorted_by_organ(checked, photos, context))
        if not skip_unreadable:
            refuse_too_many(ready, photos)
        if ANY_ORGAN not in ready.chains:  # the organs may share descriptors and photos
            context = attrs.evolve(context, described=MemoryCache())

        def fit(grouped: GroupedPhotos) -> Model:
            tell(grouped.notes)
            model = attrs.evolve(fit_model(ready, grouped, context, to_keep=True), taxa=taxa)
            return attrs.evolve(model, extras=learn_extras(model, grouped, context, thumbnails))

        return on_readable(photos, context, fit, skip_unreadable=skip_unreadable)


def refuse_too_many(recipe: Recipe, photos: Sequence[Photo], share: Fraction | int = 1) -> None:
    """Before any photo is read, for training on this `share` of them. Balanced rows are checked once they are drawn."""
    for key, rows in assign_chains(recipe, photos)[0].items():
        chain = recipe.chains[key]
        if not chain.training.balance:
            with blaming(chain.classifier):
                chain.classifier.check_rows(math.ceil(share * len(rows)))


def fit_model(
    recipe: Recipe,
    grouped: GroupedPhotos,
    context: RunContext,
    *,
    calibrated: bool = True,
    to_keep: bool = False,
) -> Model:
    """Fit a pinned recipe. Without `calibrated` it is quicker, and only its rankings mean anything.

    A model `to_keep` also holds what it needs to be grown, and to know its own photos again.
    """
    parts = _by_organ(recipe, grouped)
    used, several = (
        grouped.take(np.unique([row for rows in parts.values() for each in rows for row in each])),
        len(parts) > 1,
    )
    recipe = recipe.narrowed(parts)
    subjects = fit_subjects(recipe, used.photos, context) if calibrated or several else None
    recipe = _completed(recipe, subjects)
    # Organs can only be weighed against each other by calibrated confidences.
    fitted = {
        key: _fit(
            recipe.chains[key],
            grouped.take(own + borrowed),
            context,
            calibrated or several,
            several,
            (),
            len(borrowed),
        )
        for key, (own, borrowed) in parts.items()
    }
    router = None
    if several and recipe.router:
        rows, keys = zip(*((row, key) for key, (own, _) in parts.items() for row in own), strict=True)
        router = _fit(
            recipe.router, grouped.take(rows), context, calibrated=False, shared=True, names=keys
        ).model
    organs = {key: growable(each) if to_keep else each.model for key, each in fitted.items()}
    groups = np.concatenate([each.training.trees[each.training.original] for each in fitted.values()])
    facts = Provenance.of(recipe, used, context.seed, groups)
    model = Model(recipe, organs, fit_combinations(recipe, fitted), router, facts, subjects=subjects)
    if not to_keep:
        return model
    digests = short_digests(context.digests[photo][0] for photo in used.photos)
    labels = np.searchsorted(model.species, [str(photo.species) for photo in used.photos])
    return attrs.evolve(model, photos=LearnedPhotos.of(digests, labels))


def _by_organ(recipe: Recipe, grouped: GroupedPhotos) -> dict[str, tuple[list[int], list[int]]]:
    """The rows of each chain that has something to learn: its own, and those that it borrows."""
    parts = {
        key: (rows, borrowed_rows(recipe, key, grouped.photos))
        for key, rows in assign_chains(recipe, grouped.photos)[0].items()
    }
    useful = {
        key: part
        for key, part in parts.items()
        if len({grouped.photos[row].species for rows in part for row in rows}) > 1
    }
    if not useful:
        raise DataError("Training needs photos of at least two species (of the same organ).")
    tell(
        f"The {key} photos are all of one species, so they teach nothing and are left out."
        for key in parts
        if key not in useful
    )
    return useful


def _completed(recipe: Recipe, subjects: SubjectModel | None) -> Recipe:
    """With other means for what no subject model does: to tell organs apart, and to refuse strange photos."""
    tells_organs = subjects and subjects.tells_organs and all(key == organ_of(key) for key in recipe.chains)
    if len(recipe.chains) > 1 and not (recipe.router or tells_organs):
        recipe = attrs.evolve(recipe, router=_router(recipe))
    if subjects or not recipe.subjects:
        return recipe
    chains = {
        key: attrs.evolve(chain, unknown=chain.unknown or Unknown()) for key, chain in recipe.chains.items()
    }
    return attrs.evolve(recipe, chains=chains)


def _router(recipe: Recipe) -> Chain:
    """A network that runs anyway tells organs apart at no cost, and leaves the model exportable."""
    last = list(recipe.chains.values())[-1]
    if not any(branch.descriptor.light for branch in last.features.values()):
        return attrs.evolve(last, unknown=None, training=Training())
    return load_recipe(default("router"), registry=recipe.registry).pinned().chains[ANY_ORGAN]


def _fit(
    chain: Chain,
    part: GroupedPhotos,
    context: RunContext,
    calibrated: bool,
    shared: bool,
    names: Sequence[str] = (),
    borrowed: int = 0,
) -> FittedOrgan:
    """Within a fold, recipes that differ only in how they join organs have `shared` organ models."""
    rows = TrainingRows.of(part, chain.training, context, names, borrowed)

    def fit() -> FittedOrgan:
        fitted = fit_organ(chain, rows, context, calibrated=calibrated)
        if calibrated and chain.unknown and chain.unknown.refuse and not fitted.model.novelty:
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
    taken = sorted(
        {row for key, rows in assigned.items() for row in (*rows, *borrowed_rows(recipe, key, photos))}
    )
    return recipe.narrowed(assigned).pinned(), [photos[row] for row in taken]


def recipe_and_photos(
    data: Data, recipe: RecipeSource | None, overrides: Iterable[str], names: Names = None
) -> tuple[Recipe, Sequence[Photo]]:
    checked = None if recipe is None else load_recipe(recipe, overrides)
    dataset = read_data(data, names=names)
    tell(dataset.notes)
    return checked or chosen_recipe(dataset.photos, overrides), dataset.photos


def chosen_recipe(
    photos: Sequence[Photo], overrides: Iterable[str], context: RunContext | None = None
) -> Recipe:
    recipe = load_recipe(default_recipe(photos, context), overrides)
    tell([f"Using the recipe {recipe.name}."])
    return recipe


def to_score(
    recipes: Sequence[Recipe], photos: Sequence[Photo], overrides: Sequence[str], options: RunOptions
) -> tuple[Sequence[Recipe], tuple[Photo, ...]]:
    """The recipes, or else the one that `train` would choose, and the photos with the organs that it would find."""
    by_organ = any(ANY_ORGAN not in recipe.chains for recipe in recipes)
    if not recipes or (by_organ and not all(photo.organ for photo in photos)):
        with RunContext.open(recipes[0].registry if recipes else default_registry(), options) as context:
            recipes = recipes or load_recipes(default_recipe(photos, context), overrides)
            for recipe in recipes:
                photos = sorted_by_organ(recipe, photos, context, keep_all=True)
    return recipes, tuple(photos)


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
