"""What a model keeps for its explanations."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from barkid.contracts.features import Array, State
from barkid.errors import BarkidError
from barkid.explanation.measuring import VOCABULARIES, TraitExtractor, organ_judged
from barkid.explanation.similar import learn_thumbnails, sketch, thumbnail, thumbnails_name
from barkid.explanation.traits import Measures
from barkid.explanation.typical import LEAST_TREES, learn_typical, typical_name
from barkid.model import Model
from barkid.pipeline.checked import checked_state
from barkid.pipeline.grouped import GroupedPhotos
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import assign_chains
from barkid.runtime.context import RunContext

log = logging.getLogger("barkid")

TREES_MEASURED = 6
THUMBNAILS_KEPT = 20
"""Both are for each species and organ."""


def learn_extras(
    model: Model, grouped: GroupedPhotos, context: RunContext, thumbnails: bool
) -> dict[str, State]:
    """Each species' typical traits and, if asked for, thumbnails. A failure here costs no one their model."""
    extras = {}
    try:
        for name, state in _learn(model, grouped, context, thumbnails):
            extras[name] = checked_state(state)
    except BarkidError as error:
        log.warning("The model is trained, but its explanations will say less. %s", error)
    return extras


def _learn(
    model: Model, grouped: GroupedPhotos, context: RunContext, thumbnails: bool
) -> Iterator[tuple[str, State]]:
    assigned, _ = assign_chains(model.recipe, grouped.photos)
    for organ in VOCABULARIES:
        rows = [row for key in assigned if organ_judged(model, key) == organ for row in assigned[key]]
        if organ == "leaf":
            rows = [row for row in rows if grouped.photos[row].background != "natural"]
        if rows:
            yield typical_name(organ), _typical(model.species, organ, grouped.take(rows), context)
    for key, rows in assigned.items() if thumbnails else ():
        yield thumbnails_name(key), _thumbnails(model.organs[key], grouped.take(rows), context)


def _typical(species: Sequence[str], organ: str, part: GroupedPhotos, context: RunContext) -> State:
    chosen = _sample(part, context.seed, TREES_MEASURED, of_a_tree=1)
    rows = [row for mine in chosen.values() if len(mine) >= LEAST_TREES for row in mine]
    loaded = (LoadedPhoto(part.photos[row], context) for row in rows)
    outcomes = context.executor.map(
        partial(TraitExtractor(context.registry).measure, organ=organ), loaded, len(rows)
    )
    measured: dict[str | None, list[Measures]] = defaultdict(list)
    for row, measures in zip(rows, context.pool.track("Measuring traits", outcomes, len(rows)), strict=True):
        if measures:
            measured[part.photos[row].species].append(measures)
    return learn_typical(VOCABULARIES[organ].traits, [measured[name] for name in species])


def _shrink(organ_model: OrganModel, loaded: LoadedPhoto) -> tuple[Array, bytes]:
    return sketch(organ_model, loaded), thumbnail(loaded)


def _thumbnails(organ_model: OrganModel, part: GroupedPhotos, context: RunContext) -> State:
    chosen = _sample(part, context.seed, THUMBNAILS_KEPT, of_a_tree=THUMBNAILS_KEPT)
    labels, rows = zip(
        *((label, row) for label, name in enumerate(organ_model.species) for row in chosen[name]), strict=True
    )
    loaded = (LoadedPhoto(part.photos[row], context) for row in rows)
    outcomes = context.pool.track(
        "Making thumbnails", context.executor.map(partial(_shrink, organ_model), loaded, len(rows)), len(rows)
    )
    sketches, jpegs = zip(*outcomes, strict=True)
    return learn_thumbnails(labels, np.array(sketches), jpegs)


def _sample(part: GroupedPhotos, seed: int, most: int, of_a_tree: int) -> dict[str | None, list[int]]:
    """Rows of each species, from as many trees as can be."""
    seen: Counter[int] = Counter()
    turns = {}
    for row in np.random.default_rng(seed).permutation(len(part.photos)).tolist():
        turns[row] = seen[part.groups[row]]
        seen[part.groups[row]] += 1
    chosen: dict[str | None, list[int]] = defaultdict(list)
    for row in sorted(turns, key=turns.__getitem__):
        if turns[row] < of_a_tree and len(mine := chosen[part.photos[row].species]) < most:
            mine.append(row)
    return chosen
