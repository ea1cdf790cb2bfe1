"""Two ways to make one classifier of many two-species support vector machines.

Both are fitted on a kernel matrix. They learn `dual`, with a row for each training row, and `bias`, with a
value for each machine. The machines' margins are `sums(...) + bias`.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from barkid import Array

SHARPNESS = 8.0
"""Of one-vs-one's soft minimum. From 4 to 16 it ranks and calibrates about as well."""

MAX_STEPS = 100_000
"""For each machine. A large C on species that overlap could otherwise take hours."""

Map = Callable[..., Iterator[Any]]


def _solve(kernel: Array, labels: Array, c: float) -> tuple[Array, Array]:
    """libsvm's machine for each pair of labels, positive for the first: its `dual` and `bias`."""
    # Private, but SVC's checks around this call hold the GIL for 2 ms, even with its validation switched off.
    # A machine on 860 rows then takes 3.0 ms, not 1.1, and tuning for 101 species fits 1,900 of them.
    from sklearn.svm import _libsvm

    _libsvm.set_verbosity_wrap(0)
    support, _, _, coefficients, bias, _, _, stopped, *_ = _libsvm.fit(
        np.ascontiguousarray(kernel, np.float64),
        labels.astype(np.float64),
        kernel="precomputed",
        C=c,
        max_iter=MAX_STEPS,
    )
    if stopped:
        logging.getLogger("barkid").info("An SVM was stopped short of its optimum. A lower c settles sooner.")
    dual = np.zeros((len(labels), len(coefficients)), dtype=np.float32)
    dual[support] = coefficients.T
    return dual, bias.astype(np.float32)


class OneVsAll:
    """A machine for each species, against all the others."""

    @staticmethod
    def fit(kernel: Array, labels: Array, c: float, map_: Map = map) -> tuple[Array, Array]:
        duals, biases = zip(
            *map_(lambda one: _solve(kernel, labels == one, c), np.unique(labels)), strict=True
        )
        return -np.hstack(duals), -np.hstack(biases)

    @staticmethod
    def sums(kernel: Array, dual: Array, labels: Array) -> Array:
        return kernel @ dual

    @staticmethod
    def scores(margins: Array) -> Array:
        return margins


class OneVsOne:
    """A machine for each pair of species, in the order of `np.triu_indices`, positive for the first."""

    @staticmethod
    def fit(kernel: Array, labels: Array, c: float, map_: Map = map) -> tuple[Array, Array]:
        return _solve(kernel, labels, c)

    @staticmethod
    def sums(kernel: Array, dual: Array, labels: Array) -> Array:
        # A row of `dual` has a value for each species but its own.
        count = dual.shape[1] + 1
        members = [np.flatnonzero(labels == species) for species in range(count)]
        sides = np.stack([kernel[:, rows] @ dual[rows] for rows in members], axis=1)
        first, second = np.triu_indices(count, 1)
        return sides[:, first, second - 1] + sides[:, second, first]

    @staticmethod
    def scores(margins: Array) -> Array:
        """A soft minimum of each species' margins over its rivals. Votes would tie, and hide doubt."""
        count = round((2 * margins.shape[1]) ** 0.5 + 0.5)
        first, second = np.triu_indices(count, 1)
        against = np.full((len(margins), count, count), -np.inf, dtype=np.float32)
        against[:, first, second], against[:, second, first] = -margins, margins
        worst = against.max(axis=2)
        return -worst - np.log(np.exp(SHARPNESS * (against - worst[..., None])).sum(axis=2)) / SHARPNESS
