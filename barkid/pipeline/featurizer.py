"""Fit a chain's encoders and fusion, and turn photos into the vectors that its classifier takes."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Encoder
from barkid.contracts.features import Array, Feature, State, Vectors
from barkid.contracts.learning import Stream
from barkid.data.records import Photo
from barkid.errors import PluginError
from barkid.pipeline.bench import Bench
from barkid.pipeline.cache import cache_key
from barkid.pipeline.describing import Described, checked_state, describe, encode
from barkid.pipeline.jobs import PhotoJob
from barkid.pipeline.shot import Shot
from barkid.recipes.recipe import Branch, Chain, View

_PHOTOS_A_TASK = 4


@attrs.frozen(eq=False)
class Rows:
    """Training rows: each a photo or an augmented view of it, with its species' number and its tree's."""

    photos: Sequence[Photo]
    views: Sequence[View | None]
    labels: Array
    trees: Array

    @property
    def original(self) -> Array:
        return np.array([view is None for view in self.views], dtype=bool)

    def take(self, rows: Array) -> "Rows":
        """These rows, with their species renumbered from 0."""
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        return Rows(
            [self.photos[row] for row in rows], [self.views[row] for row in rows], labels, self.trees[rows]
        )


@attrs.frozen(eq=False)
class Head:
    """A branch with the states of its photo-by-photo encoders. Heads with one `token` give the same vectors."""

    branch: Branch
    states: tuple[State, ...]
    token: str = attrs.field(factory=secrets.token_hex)


@attrs.frozen(eq=False)
class Raw:
    """Each head's vectors for some photos, and for each photo what framing noticed."""

    parts: Mapping[str, Vectors]
    empty_mask: Array
    blank: Array

    def take(self, rows: Array) -> "Raw":
        parts = {name: part.with_values(part.values[rows]) for name, part in self.parts.items()}
        return Raw(parts, self.empty_mask[rows], self.blank[rows])


@attrs.frozen(eq=False)
class Featurizer:
    """All that a chain learned before its classifier. `lengths` has the length of each head's vector."""

    chain: Chain
    heads: Mapping[str, Head]
    tails: Mapping[str, tuple[State, ...]]
    fusion: State
    lengths: Mapping[str, int]

    def parts(self, raw: Raw, bench: Bench) -> dict[str, Array]:
        """Each branch's finished vectors."""
        parts = {}
        for name, branch in self.chain.features.items():
            if raw.parts[name].values.shape[1] != self.lengths[name]:
                raise _changed_length(branch, bench, self.lengths[name], raw.parts[name].values.shape[1])
            parts[name] = encode(raw.parts[name], branch.tail, self.tails[name], bench).values
        return parts

    def join(self, parts: Mapping[str, Array], bench: Bench) -> Array:
        with bench.registry.blaming(self.chain.fusion):
            joined = np.asarray(
                self.chain.fusion.join(_classified(self.chain, parts), self.fusion), np.float32
            )
            if joined.ndim != 2 or len(joined) != len(next(iter(parts.values()))):
                raise ValueError(f"it gave an array of shape {joined.shape}")
        return joined


def fit_heads(branches: Mapping[str, Branch], rows: Rows, bench: Bench) -> dict[str, Head]:
    """Fit the encoders that take local sets, on a stream of the original photos."""
    originals = rows.take(np.flatnonzero(rows.original)) if any(b.head for b in branches.values()) else rows
    return {name: _fit_head(branch, originals, bench) for name, branch in branches.items()}


def _fit_head(branch: Branch, rows: Rows, bench: Bench) -> Head:
    states: tuple[State, ...] = ()
    token = bench.description_key(branch)

    def read(chosen: Sequence[int], keep: Callable[[int, Feature], Any]) -> Iterator[Any]:
        job = PhotoJob(partial(_read_row, Head(branch, states), keep), bench, uses=branch)
        return job.map([(row, rows.photos[row]) for row in chosen])

    for encoder in branch.head:
        # The training rows are in the token, so nothing fitted passes from one fold to another.
        learned_from = (
            ([id(photo) for photo in rows.photos], rows.labels.tolist(), rows.trees.tolist(), bench.seed)
            if encoder.learns
            else None
        )
        token = cache_key(token, bench.identity(encoder), learned_from)
        state = bench.memo.get(token) if bench.memo else None
        if state is None:
            state = _fit(encoder, Stream(read, rows.labels, rows.trees, bench.seed, bench.pool), bench)
            if bench.memo:
                bench.memo.put(token, state, sum(array.nbytes for array in state.values()))
        states = (*states, state)
    return Head(branch, states, token)


def _read_row(head: Head, keep: Callable[[int, Feature], Any], task: tuple[int, Photo], bench: Bench) -> Any:
    row, photo = task
    described = describe([(Shot(photo, bench), None)], head.branch, bench)[0]
    return keep(row, encode(described.feature, head.branch.head, head.states, bench))


def _fit(encoder: Encoder, stream: Stream, bench: Bench) -> State:
    with bench.registry.blaming(encoder):
        return checked_state(encoder.fit(stream))


def run_heads(heads: Mapping[str, Head], shots: Sequence[tuple[Shot, View | None]], bench: Bench) -> Raw:
    """The heads' vectors for a few photos, on the calling thread."""
    parts = {}
    empty_mask, blank = np.zeros((2, len(shots)), dtype=bool)
    for name, head in heads.items():
        described = _run_head(head, shots, bench)
        first = described[0].feature
        assert isinstance(first, Vectors)
        for other in described:
            if other.feature.values.shape != first.values.shape:
                raise _changed_length(
                    head.branch, bench, first.values.shape[1], other.feature.values.shape[1]
                )
        parts[name] = first.with_values(np.concatenate([each.feature.values for each in described]))
        empty_mask |= [each.empty_mask for each in described]
        blank |= [each.blank for each in described]
    return Raw(parts, empty_mask, blank)


def _run_head(head: Head, shots: Sequence[tuple[Shot, View | None]], bench: Bench) -> list[Described]:
    keys = [(head.token, shot.photo, view) for shot, view in shots]
    results: list[Any] = [bench.memo.get(key) if bench.memo else None for key in keys]
    missing = [at for at, result in enumerate(results) if result is None]
    encoders, step = head.branch.head, head.branch.descriptor.batch_size
    for start in range(0, len(missing), step):
        batch = missing[start : start + step]
        for at, described in zip(
            batch, describe([shots[at] for at in batch], head.branch, bench), strict=True
        ):
            results[at] = attrs.evolve(
                described, feature=encode(described.feature, encoders, head.states, bench)
            )
            if bench.memo:
                bench.memo.put(keys[at], results[at], results[at].feature.values.nbytes + 500)
    return results


def run_heads_on_all(
    heads: Mapping[str, Head], photos: Sequence[Photo], views: Sequence[View | None], bench: Bench
) -> Raw:
    """The heads' vectors for any number of photos, on all workers."""
    step = max(_PHOTOS_A_TASK, *(head.branch.descriptor.batch_size for head in heads.values()))
    step *= len(set(views))  # a photo's views stay in one task, which decodes it once
    job = PhotoJob(
        partial(_run_heads_on, heads),
        bench,
        uses=tuple(head.branch for head in heads.values()),
        recalls=list(product((head.token for head in heads.values()), set(views))),
    )
    parts: dict[str, Vectors] = {}
    empty_mask, blank = np.zeros((2, len(photos)), dtype=bool)
    starts = range(0, len(photos), step)
    tasks = [list(zip(photos[at : at + step], views[at : at + step], strict=True)) for at in starts]
    for start, raw in zip(starts, job.map(tasks), strict=True):
        done = slice(start, start + step)
        empty_mask[done], blank[done] = raw.empty_mask, raw.blank
        for name, part in raw.parts.items():
            length = part.values.shape[1]
            if name not in parts:
                parts[name] = part.with_values(np.empty((len(photos), length), dtype=np.float32))
            if length != parts[name].values.shape[1]:
                raise _changed_length(heads[name].branch, bench, parts[name].values.shape[1], length)
            parts[name].values[done] = part.values
        if bench.pool.progress:
            bench.pool.progress("Describing photos", min(start + step, len(photos)), len(photos))
    return Raw(parts, empty_mask, blank)


def _run_heads_on(heads: Mapping[str, Head], pairs: Sequence[tuple[Photo, View | None]], bench: Bench) -> Raw:
    shots = {photo: Shot(photo, bench) for photo, _ in pairs}
    return run_heads(heads, [(shots[photo], view) for photo, view in pairs], bench)


def fit_tails(
    chain: Chain, heads: Mapping[str, Head], raw: Raw, rows: Rows, bench: Bench
) -> tuple[Featurizer, dict[str, Array]]:
    """Fit the rest on the heads' vectors of `rows`. Also gives each branch's finished vectors."""
    tails, parts = {}, {}
    for name, branch in chain.features.items():
        vectors: Feature = raw.parts[name]
        states = []
        for encoder in branch.tail:
            assert isinstance(vectors, Vectors)
            stream = Stream.of(vectors, rows.labels, rows.trees, seed=bench.seed, pool=bench.pool)
            states.append(_fit(encoder, stream, bench))
            vectors = encode(vectors, [encoder], states[-1:], bench)
        tails[name], parts[name] = tuple(states), vectors.values
    with bench.registry.blaming(chain.fusion):
        fusion = checked_state(chain.fusion.fit(_classified(chain, parts), rows.labels))
    lengths = {name: part.values.shape[1] for name, part in raw.parts.items()}
    return Featurizer(chain, heads, tails, fusion, lengths), parts


def _classified(chain: Chain, parts: Mapping[str, Array]) -> dict[str, Array]:
    return {name: parts[name] for name, branch in chain.features.items() if branch.classify}


def _changed_length(branch: Branch, bench: Bench, expected: int, found: int) -> PluginError:
    who = bench.registry.entry((branch.descriptor, *branch.head)[-1])
    return PluginError(f"Expected {expected} values from {who}, and got {found}. Its length must be fixed.")
