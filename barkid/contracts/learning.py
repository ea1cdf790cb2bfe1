"""What components are given to learn from. It holds training photos only."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Array, Feature, LocalSet, Vectors
from barkid.contracts.folds import assign_folds
from barkid.runtime.pool import Pool

Reader = Callable[[Sequence[int], Callable[[int, Feature], Any]], Iterator[Any]]
"""Given rows and `keep`, it gives `keep(row, feature)` for each. `keep` may run in another process."""


@attrs.frozen(eq=False)
class Stream:
    """The training photos' features, for an encoder. It can be read any number of times.

    Local sets are computed as they are read, as they are too large to hold: use `sample` or `map`.
    `labels` numbers each photo's species from 0 with no gaps, and `trees` numbers its tree.
    """

    _read: Reader
    labels: Array
    trees: Array
    seed: int = 0
    pool: Pool = attrs.field(factory=Pool)
    _whole: Vectors | None = None

    @classmethod
    def of(
        cls, features: Vectors | Sequence[LocalSet], labels: Any = None, trees: Any = None, **options: Any
    ) -> Stream:
        """A stream over features that are in memory. By default: one species, and a tree for each photo."""
        whole = features if isinstance(features, Vectors) else None
        count = len(features.values if isinstance(features, Vectors) else features)

        def feature(row: int) -> Feature:
            if isinstance(features, Vectors):
                return features.with_values(features.values[row : row + 1])
            return features[row]

        def read(rows: Sequence[int], keep: Callable[[int, Feature], Any]) -> Iterator[Any]:
            return (keep(row, feature(row)) for row in rows)

        labels = np.zeros(count, dtype=np.int64) if labels is None else np.asarray(labels)
        trees = np.arange(count) if trees is None else np.asarray(trees)
        return cls(read, labels, trees, whole=whole, **options)

    def __len__(self) -> int:
        return len(self.labels)

    def map[R](self, work: Callable[[int, Feature], R], rows: Sequence[int] | None = None) -> Iterator[R]:
        """`work(row, feature)` for each photo (or for `rows`), on this process's threads, in order."""
        chosen = range(len(self)) if rows is None else rows
        results = self.pool.map(lambda pair: work(*pair), self._read(chosen, _both))
        return self.pool.track("Learning features", results, len(chosen))

    def vectors(self) -> Vectors:
        """All photos' vectors at once. Only for an encoder that takes vectors; do not change them."""
        if self._whole is None:
            raise TypeError("this stream holds local sets: use sample() or map()")
        return self._whole

    def sample(self, per_photo: int | None = None, photos: int | None = None) -> tuple[Array, Array]:
        """Random vectors, of shape (count, length), and the label of each one's photo.

        At most `photos` photos are read, and at most `per_photo` vectors kept of each local set.
        From a stream of vectors it gives every row.
        """
        if self._whole is not None:
            return self._whole.values, self.labels
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(self))[:photos])
        reading = self._read(rows.tolist(), partial(_draw, self.seed, per_photo))
        drawn = list(self.pool.track("Learning features", reading, len(rows)))
        return np.concatenate(drawn), np.repeat(self.labels[rows], [len(values) for values in drawn])


def _both(row: int, feature: Feature) -> tuple[int, Feature]:
    return row, feature


def _draw(seed: int, count: int | None, row: int, feature: Feature) -> Array:
    return feature.values[np.random.default_rng([seed, row]).permutation(len(feature.values))[:count]]


@attrs.frozen(eq=False)
class Labelled:
    """Training vectors, of shape (rows, length), for a classifier. Do not change them.

    `labels` numbers the species from 0 with no gaps, and `trees` numbers each row's tree.
    `original` is false for augmented views and borrowed photos: they train, but are never scored.
    `weights` says how much each row should count. `sources` is given where whole sources can be left out, and
    numbers each row's, with -1 for one that is too large to be.
    """

    vectors: Array
    labels: Array
    trees: Array
    original: Array = attrs.field()
    seed: int = 0
    pool: Pool = attrs.field(factory=Pool)
    weights: Array = attrs.field()
    sources: Array | None = None

    @original.default
    def _no_views(self) -> Array:
        return np.ones(len(self.labels), dtype=bool)

    @weights.default
    def _even(self) -> Array:
        return np.ones(len(self.labels), dtype=np.float32)

    @property
    def groups(self) -> Array:
        """What is left out as one: each row's source, or else its tree. Rows of -1 are never left out."""
        return self.trees if self.sources is None else self.sources

    @cached_property
    def species_count(self) -> int:
        return int(self.labels.max()) + 1

    def folds(self, count: int = 5) -> list[tuple[Array, Array]]:
        """Row numbers (to train on, to score) of up to `count` folds that keep `groups` whole.

        A photo is not scored if its species is absent from its fold's training rows, so the list is empty
        when no species has two trees.
        """
        fold_of_row, movable = np.full(len(self.labels), -1), self.groups >= 0
        fold_of_row[movable] = assign_folds(self.labels[movable], self.groups[movable], count, self.seed)
        folds = []
        for fold in range(count):
            inside = fold_of_row == fold
            known = np.unique(self.labels[~inside])
            scored = inside & self.original & np.isin(self.labels, known)
            if scored.any() and len(known) > 1:
                folds.append((np.flatnonzero(~inside), np.flatnonzero(scored)))
        return folds

    def subset(self, rows: Array) -> tuple[Labelled, Array]:
        """These rows with their species renumbered, and the old number of each new one."""
        species, labels = np.unique(self.labels[rows], return_inverse=True)
        return attrs.evolve(self.take(rows), labels=labels), species

    def take(self, rows: Array) -> Labelled:
        """These rows with their species' numbers as they are, so that some may be missing."""
        sources = None if self.sources is None else self.sources[rows]
        vectors, labels, trees = self.vectors[rows], self.labels[rows], self.trees[rows]
        return Labelled(
            vectors, labels, trees, self.original[rows], self.seed, self.pool, self.weights[rows], sources
        )

    def held_out(self, score: Callable[[Array, Array], Array], count: int = 5) -> Array:
        """Out-of-fold scores, of shape (rows, species), from `score(rows to train on, rows to score)`.

        `score` gives a column for each species among its training rows, in order. Other species get -inf,
        and rows that are never scored are NaN.
        """
        scores = np.full((len(self.labels), self.species_count), np.nan, dtype=np.float32)
        for training, scored in self.folds(count):
            scores[scored] = -np.inf
            scores[np.ix_(scored, np.unique(self.labels[training]))] = score(training, scored)
        return scores
