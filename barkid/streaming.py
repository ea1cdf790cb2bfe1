"""Predict the photos of many trees on an executor, and give them back tree by tree."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from itertools import islice

from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.inputs import TreeInput, as_photos
from barkid.pipeline.prediction import Failure, PhotoPrediction
from barkid.recipes.recipe import Recipe
from barkid.runtime.context import get_executor
from barkid.runtime.pool import Pool

Outcome = PhotoPrediction | Failure


def predict_trees(
    predict: Callable[[Sequence[Photo]], Sequence[Outcome]],
    recipe: Recipe,
    items: Iterable[TreeInput],
    organs: str | None,
    scheduler: str,
    pool: Pool,
) -> Iterator[list[Outcome]]:
    """The outcomes for each item's photos, in order. Batches cut across trees, as a network likes them full."""
    if isinstance(items, str | bytes | os.PathLike):
        raise PhotoError("identify_many takes an iterable of photos. For one photo, call identify.")
    count = len(items) if isinstance(items, Sized) else None
    step = max(b.descriptor.batch_size for chain in recipe.chains.values() for b in chain.features.values())
    sizes: deque[int] = deque()  # of the trees that have been read and are not yet answered

    def photos() -> Iterator[Photo]:
        for item in items:
            sizes.append(len(tree := as_photos(item, organs)))
            yield from tree

    def trees() -> Iterator[list[Outcome]]:
        remaining = photos()
        with closing(get_executor(scheduler, pool, recipe.registry)) as executor:
            batches = executor.map(
                predict, iter(lambda: list(islice(remaining, step)), []), (count or 0) // step
            )
            outcomes = (outcome for batch in batches for outcome in batch)
            for first in outcomes:
                yield [first, *islice(outcomes, sizes.popleft() - 1)]

    return pool.track("Identifying", trees(), count)
