"""Fit a whole recipe."""

import logging
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from itertools import combinations

import attrs
import numpy as np

from barkid.contracts.components import Component
from barkid.contracts.features import State
from barkid.errors import DataError
from barkid.pipeline.bench import Bench
from barkid.pipeline.cache import cache_key
from barkid.pipeline.collection import Collection
from barkid.pipeline.combining import Combination, fit_combination
from barkid.pipeline.expert import Expert, Fitted, fit_expert, training_rows
from barkid.pipeline.routing import assign_chains, organ_of
from barkid.recipes.parameters import components_in, replace_components
from barkid.recipes.recipe import ANY_ORGAN, Chain, Recipe

log = logging.getLogger("barkid")


@attrs.frozen
class Provenance:
    """What a model was trained on, in numbers alone. `organs` is empty where the data named none."""

    barkid: str
    seed: int
    photos: int
    trees: int
    organs: tuple[str, ...]
    photos_of_species: dict[str, int]


@attrs.frozen(eq=False)
class Trained:
    """All that a recipe learned. `router` tells organs apart: its "species" are the experts' keys."""

    recipe: Recipe
    experts: Mapping[str, Expert]
    combinations: Mapping[tuple[str, ...], Combination]
    router: Expert | None
    provenance: Provenance
    extras: Mapping[str, State] = attrs.field(factory=dict)
    """Saved with the model, for explanations. They play no part in its answers."""

    @property
    def species(self) -> tuple[str, ...]:
        return tuple(sorted({name for expert in self.experts.values() for name in expert.species}))


def pinned(recipe: Recipe) -> Recipe:
    """The recipe with every component ready to run."""

    def pin(component: Component) -> Component:
        with recipe.registry.blaming(component):
            return component.pinned()

    return replace_components(recipe, pin)


def narrowed(recipe: Recipe, keys: list[str]) -> Recipe:
    """The recipe with these chains alone, so that it needs nothing for organs that it will never see."""
    return attrs.evolve(recipe, chains={key: recipe.chains[key] for key in keys})


def fit_recipe(recipe: Recipe, collection: Collection, bench: Bench, *, calibrated: bool = True) -> Trained:
    """Fit a pinned recipe. Without `calibrated` it is quicker, and only its rankings mean anything."""
    assigned, _ = assign_chains(recipe, collection.photos)
    parts = {key: collection.take(rows) for key, rows in assigned.items()}
    too_few = [key for key, part in parts.items() if len({photo.species for photo in part.photos}) < 2]
    if len(too_few) == len(parts):
        raise DataError("Training needs photos of at least two species (of the same organ).")
    for key in too_few:
        log.info("The %s photos are all of one species, so they teach nothing and are left out.", key)
        del parts[key]
    recipe = narrowed(recipe, list(parts))
    # Organs can only be weighed against each other by calibrated confidences.
    calibrated = calibrated or len(parts) > 1
    fit = _fit_or_recall if len(parts) > 1 else _fit
    fitted = {
        key: fit(recipe.chains[key], part, [str(photo.species) for photo in part.photos], bench, calibrated)
        for key, part in parts.items()
    }
    joined = {
        keys: fit_combination(recipe, {key: fitted[key] for key in keys}, bench)
        for count in range(2, len(fitted) + 1)
        for keys in combinations(fitted, count)
    }
    used = Collection(
        tuple(photo for part in parts.values() for photo in part.photos),
        np.concatenate([part.groups for part in parts.values()]),
    )
    router = None
    if len(parts) > 1 and recipe.router:
        keys = [key for key, part in parts.items() for _ in part.photos]
        router = _fit_or_recall(recipe.router, used, keys, bench, calibrated=False).expert
    experts = {key: each.expert for key, each in fitted.items()}
    return Trained(recipe, experts, joined, router, _provenance(recipe, used, bench.seed))


def _fit_or_recall(
    chain: Chain, part: Collection, names: list[str], bench: Bench, calibrated: bool
) -> Fitted:
    """Recipes that differ only in how they join organs share their experts, within a fold."""
    if bench.memo is None:
        return _fit(chain, part, names, bench, calibrated)
    code = [bench.identity(component) for component in components_in(chain)]
    key = cache_key(chain.table(bench.registry), code, list(map(id, part.photos)), names, calibrated)
    if (fitted := bench.memo.get(key)) is None:
        fitted = _fit(chain, part, names, bench, calibrated)
        bench.memo.put(key, fitted, 3 * fitted.training.vectors.nbytes)  # allowing for what it learned
    return fitted


def _fit(chain: Chain, part: Collection, names: list[str], bench: Bench, calibrated: bool) -> Fitted:
    rows, species = training_rows(chain.training, part.photos, names, part.groups, bench.seed)
    fitted = fit_expert(chain, rows, species, bench, calibrated=calibrated)
    if calibrated and chain.unknown.refuse and not fitted.expert.novelty:
        log.info(
            "There are too few photos or trees to learn what is unknown, so strange photos will get a name."
        )
    if fitted.empty_masks:
        log.info(
            "The mask of %d of %d training photos came out empty, so they were used whole.",
            fitted.empty_masks,
            rows.original.sum(),
        )
    return fitted


def _provenance(recipe: Recipe, used: Collection, seed: int) -> Provenance:
    organs = {photo.organ for photo in used.photos if photo.organ}
    organs |= {organ_of(key) for key in recipe.chains if key != ANY_ORGAN}
    counts = dict(sorted(Counter(str(photo.species) for photo in used.photos).items()))
    trees = len(np.unique(used.groups))
    return Provenance(version("barkid"), seed, len(used.photos), trees, tuple(sorted(organs)), counts)
