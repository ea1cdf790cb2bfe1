"""Run and fit the branches of a chain, through the caches and on the executor."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Encoder
from barkid.contracts.features import Array, Feature, LocalSet, State, Vectors
from barkid.contracts.learning import Stream
from barkid.data.records import Photo
from barkid.errors import PluginError
from barkid.pipeline.checked import checked_feature, checked_state
from barkid.pipeline.grouped import TrainingRows
from barkid.pipeline.photo import Described, LoadedPhoto, describe
from barkid.recipes.recipe import Branch, View
from barkid.recipes.registry import blaming, name_in_messages
from barkid.runtime.cache import cache_key
from barkid.runtime.context import RunContext

_PHOTOS_A_TASK = 4


@attrs.frozen(eq=False)
class FittedBranch:
    """A branch with the states of its encoders, as far as they are fitted.

    `length` is that of its vectors before the vector encoders. Those with one `token` give the same.
    """

    branch: Branch
    states: tuple[State, ...] = ()
    length: int = 0
    token: str = attrs.field(factory=secrets.token_hex)

    def encode_local(self, feature: Feature) -> Feature:
        return _encode(feature, self.branch.local_encoders, self.states)

    def encode_vectors(self, vectors: Vectors) -> Array:
        states = self.states[len(self.branch.local_encoders) :]
        return _encode(vectors, self.branch.vector_encoders, states).values

    def fit_local(self, rows: TrainingRows, context: RunContext) -> FittedBranch:
        """Fit anew the encoders that take local sets, on a stream of the original photos."""
        fitted = FittedBranch(self.branch, token=context.description_key(self.branch))
        rows = rows.take(np.flatnonzero(rows.original))

        def read(chosen: Sequence[int], keep: Callable[[int, Feature], Any]) -> Iterator[Any]:
            tasks = ((row, LoadedPhoto(rows.photos[row], context)) for row in chosen)
            return context.executor.map(partial(_read_row, fitted, keep), tasks, len(chosen))

        stream = Stream(read, rows.labels, rows.trees, context.seed, context.pool)
        for encoder in self.branch.local_encoders:
            token = cache_key(fitted.token, context.identity(encoder), encoder.learns and rows.key())
            state = context.fitted_once(token, partial(_fit, encoder, stream), _bytes_of)
            fitted = FittedBranch(self.branch, (*fitted.states, state), token=token)
        return fitted

    def fit_vectors(self, vectors: Vectors, rows: TrainingRows) -> tuple[FittedBranch, Array]:
        """Fit anew the encoders that take vectors. Also gives what they make of these."""
        states, length = self.states[: len(self.branch.local_encoders)], vectors.values.shape[1]
        encoded: Any = vectors
        for encoder in self.branch.vector_encoders:
            stream = Stream.of(encoded, rows.labels, rows.trees, seed=rows.seed, pool=rows.pool)
            states = (*states, _fit(encoder, stream))
            encoded = _encode(encoded, [encoder], states[-1:])
        return attrs.evolve(self, states=states, length=length), encoded.values


def describe_all(
    branches: Mapping[str, FittedBranch],
    photos: Sequence[Photo | LoadedPhoto],
    views: Sequence[View | None],
    context: RunContext,
) -> tuple[dict[str, Vectors], Array]:
    """Each branch's vectors before its vector encoders, and each row's `Described.flags`."""
    tables: dict[str, Vectors] = {}
    flags = np.zeros((len(photos), 2), dtype=bool)

    def store(row: int, name: str, described: Described) -> None:
        vectors: Any = described.feature
        length = vectors.values.shape[1]
        if name not in tables:
            tables[name] = vectors.with_values(np.empty((len(photos), length), dtype=np.float32))
        if length != (expected := branches[name].length or tables[name].values.shape[1]):
            who = name_in_messages(
                (branches[name].branch.descriptor, *branches[name].branch.local_encoders)[-1]
            )
            raise PluginError(
                f"Expected {expected} values from {who}, and got {length}. Its length must be fixed."
            )
        tables[name].values[row] = vectors.values[0]
        flags[row] |= described.flags

    memories = {
        name: (context.learned, each.token)
        if each.branch.local_encoders
        else (context.described, context.description_key(each.branch))
        for name, each in branches.items()
    }
    missing: dict[int, list[str]] = defaultdict(list)
    for row, (photo, view) in enumerate(zip(photos, views, strict=True)):
        for name, (memory, key) in memories.items():
            if known := memory and memory.get((key, photo, view)):
                store(row, name, known)
            else:
                missing[row].append(name)

    def task(rows: Sequence[int]) -> list[tuple[LoadedPhoto, View | None, list[str]]]:
        loaded = {photos[row]: LoadedPhoto.of(photos[row], context) for row in rows}
        return [(loaded[photos[row]], views[row], missing[row]) for row in rows]

    # A photo's views stay in one task, which decodes it once.
    step = max(_PHOTOS_A_TASK, *(each.branch.descriptor.batch_size for each in branches.values())) * len(
        set(views)
    )
    order = list(missing)
    batches = [order[at : at + step] for at in range(0, len(order), step or 1)]
    results = context.executor.map(partial(_describe_rows, branches), map(task, batches), len(batches))
    outcomes = context.pool.track(
        "Describing photos", (each for batch in results for each in batch), len(order)
    )
    for row, found in zip(order, outcomes, strict=True):
        for name, described in found.items():
            store(row, name, described)
            memory, key = memories[name]
            if memory:
                memory.put((key, photos[row], views[row]), described, described.feature.values.nbytes + 500)
    return {name: tables[name] for name in branches}, flags


def _describe_rows(
    branches: Mapping[str, FittedBranch], rows: Sequence[tuple[LoadedPhoto, View | None, list[str]]]
) -> list[dict[str, Described]]:
    found: list[dict[str, Described]] = [{} for _ in rows]
    for name, fitted in branches.items():
        wanted = [at for at, row in enumerate(rows) if name in row[2]]
        for at, described in zip(
            wanted, describe([rows[at][:2] for at in wanted], fitted.branch), strict=True
        ):
            found[at][name] = Described(fitted.encode_local(described.feature), described.flags)
    return found


def _read_row(
    fitted: FittedBranch, keep: Callable[[int, Feature], Any], task: tuple[int, LoadedPhoto]
) -> Any:
    row, photo = task
    return keep(row, fitted.encode_local(photo.describe(fitted.branch)))


def _encode(feature: Feature, encoders: Iterable[Encoder], states: Iterable[State]) -> Feature:
    """Apply as many encoders as there are states."""
    for encoder, state in zip(encoders, states, strict=False):
        local = isinstance(feature, LocalSet)
        with blaming(encoder):
            form = encoder.gives or ("set" if local else "vector")
            feature = checked_feature(
                encoder.encode(feature, state), form, 1 if local else len(feature.values)
            )
    return feature


def _fit(encoder: Encoder, stream: Stream) -> State:
    with blaming(encoder):
        return checked_state(encoder.fit(stream))


def _bytes_of(state: State) -> int:
    return sum(array.nbytes for array in state.values())
