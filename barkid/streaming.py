"""Predict the photos of many trees on an executor, and give them back tree by tree."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice

import numpy as np

from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.inputs import TreeInput, as_photos, snapshot
from barkid.pipeline.prediction import Failure, PhotoPrediction
from barkid.recipes.recipe import Recipe
from barkid.runtime.context import get_executor
from barkid.runtime.pool import Pool, one_blas_thread

Outcome = PhotoPrediction | Failure
Predict = Callable[[Sequence[Photo]], Sequence[Outcome]]


def predict_trees(
    predict: Predict,
    recipe: Recipe,
    items: Iterable[TreeInput],
    organs: str | None,
    scheduler: str,
    pool: Pool,
) -> Iterator[list[Outcome]]:
    """The outcomes for each item's photos, in order. Batches cut across trees, as a network likes them full."""
    if _is_one_photo(items):
        raise PhotoError("identify_many takes an iterable of photos. For one photo, call identify.")
    count = len(items) if isinstance(items, Sized) else None
    step = recipe.batch_size
    sizes: deque[int] = deque()  # of the trees that have been read and are not yet answered
    all_read = False

    def photos() -> Iterator[Photo | Failure]:
        nonlocal all_read
        for number, item in enumerate(items, 1):
            sizes.append(len(tree := _taken(item, number, organs, lazy=not isinstance(items, list | tuple))))
            all_read = number == count
            yield from tree
        all_read = True

    def trees() -> Iterator[list[Outcome]]:
        remaining = photos()
        batches = iter(lambda: list(islice(remaining, step)), [])
        with ExitStack() as held:
            executor = held.enter_context(closing(get_executor(scheduler, pool, recipe.registry)))
            held.enter_context(one_blas_thread())
            done = executor.map(partial(_predict_batch, predict), batches, (count or 0) // step)
            outcomes = (outcome for batch in done for outcome in batch)
            for first in outcomes:
                tree = [first, *islice(outcomes, sizes.popleft() - 1)]
                if all_read and not sizes:  # a caller such as `zip` never asks beyond the last
                    held.close()
                yield tree

    return pool.track("Identifying", trees(), count)


def _is_one_photo(items: object) -> bool:
    if isinstance(items, np.ndarray):  # whose rows would each pass for a grey photo
        return items.dtype.kind in "uif" and (items.ndim < 3 or (items.ndim == 3 and items.shape[2] <= 4))
    return (
        isinstance(items, str | bytes | os.PathLike)
        or hasattr(items, "read")
        or not isinstance(items, Iterable)
    )


def _taken(item: TreeInput, number: int, organs: str | None, *, lazy: bool) -> list[Photo | Failure]:
    """A `lazy` input is read ahead of the work, and may reuse what it gave as soon as it is asked for more.

    A `Photo` that names a file is taken at its word, so that workers read a data set's files themselves.
    """
    try:
        photos = as_photos(item, organs)
    except PhotoError as error:
        return [Failure(f"item {number}", None, None, PhotoError(f"Item {number}: {error}", code=error.code))]
    if not lazy:
        return list(photos)
    tree: list[Photo | Failure] = []
    for photo, given in zip(photos, item if isinstance(item, list | tuple) else [item], strict=True):
        try:
            tree.append(snapshot(photo, with_file=not isinstance(given, Photo)))
        except PhotoError as error:
            tree.append(Failure.of(photo, error))
    return tree


def _predict_batch(predict: Predict, batch: Sequence[Photo | Failure]) -> list[Outcome]:
    outcomes = iter(predict([each for each in batch if isinstance(each, Photo)]))
    return [next(outcomes) if isinstance(each, Photo) else each for each in batch]
