"""What a model keeps for its explanations."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from barkid.contracts.features import Array, State
from barkid.data.records import Photo
from barkid.errors import BarkidError
from barkid.explanation.measuring import VOCABULARIES, Ruler, organ_judged
from barkid.explanation.similar import learn_thumbnails, sketch, thumbnail, thumbnails_name
from barkid.explanation.traits import Measures
from barkid.explanation.typical import LEAST_TREES, learn_typical, typical_name
from barkid.pipeline.bench import Bench
from barkid.pipeline.collection import Collection
from barkid.pipeline.describing import checked_state
from barkid.pipeline.expert import Expert
from barkid.pipeline.jobs import PhotoJob
from barkid.pipeline.routing import assign_chains
from barkid.pipeline.shot import Shot
from barkid.pipeline.trained import Trained

log = logging.getLogger("barkid")

TREES_MEASURED = 6
THUMBNAILS_KEPT = 20
"""Both are for each species and organ."""


def learn_extras(
    trained: Trained, collection: Collection, bench: Bench, thumbnails: bool
) -> dict[str, State]:
    """Each species' typical traits and, if asked for, thumbnails. A failure here costs no one their model."""
    extras = {}
    try:
        for name, state in _learn(trained, collection, bench, thumbnails):
            extras[name] = checked_state(state)
    except BarkidError as error:
        log.warning("The model is trained, but its explanations will say less. %s", error)
    return extras


def _learn(
    trained: Trained, collection: Collection, bench: Bench, thumbnails: bool
) -> Iterator[tuple[str, State]]:
    assigned, _ = assign_chains(trained.recipe, collection.photos)
    for organ in VOCABULARIES:
        rows = [row for key in assigned if organ_judged(trained, key) == organ for row in assigned[key]]
        if organ == "leaf":
            rows = [row for row in rows if collection.photos[row].background != "natural"]
        if rows:
            yield typical_name(organ), _typical(trained.species, organ, collection.take(rows), bench)
    for key, rows in assigned.items() if thumbnails else ():
        yield thumbnails_name(key), _thumbnails(trained.experts[key], collection.take(rows), bench)


def _typical(species: Sequence[str], organ: str, part: Collection, bench: Bench) -> State:
    chosen = _sample(part, bench.seed, TREES_MEASURED, of_a_tree=1)
    rows = [row for mine in chosen.values() if len(mine) >= LEAST_TREES for row in mine]
    outcomes = PhotoJob(partial(_measure, Ruler(bench.registry), organ), bench).map(
        part.photos[row] for row in rows
    )
    measured: dict[str | None, list[Measures]] = defaultdict(list)
    for row, measures in zip(rows, bench.pool.track("Measuring traits", outcomes, len(rows)), strict=True):
        if measures:
            measured[part.photos[row].species].append(measures)
    return learn_typical(VOCABULARIES[organ].traits, [measured[name] for name in species])


def _measure(ruler: Ruler, organ: str, photo: Photo, bench: Bench) -> Measures:
    return ruler.measure(Shot(photo, bench), organ)


def _shrink(expert: Expert, photo: Photo, bench: Bench) -> tuple[Array, bytes]:
    shot = Shot(photo, bench)
    return sketch(expert, shot, bench), thumbnail(shot)


def _thumbnails(expert: Expert, part: Collection, bench: Bench) -> State:
    chosen = _sample(part, bench.seed, THUMBNAILS_KEPT, of_a_tree=THUMBNAILS_KEPT)
    labels, rows = zip(
        *((label, row) for label, name in enumerate(expert.species) for row in chosen[name]), strict=True
    )
    job = PhotoJob(partial(_shrink, expert), bench, uses=expert.featurizer.chain)
    outcomes = bench.pool.track("Making thumbnails", job.map(part.photos[row] for row in rows), len(rows))
    sketches, jpegs = zip(*outcomes, strict=True)
    return learn_thumbnails(labels, np.array(sketches), jpegs)


def _sample(part: Collection, seed: int, most: int, of_a_tree: int) -> dict[str | None, list[int]]:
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
