"""Two ways to make one classifier of many two-species support vector machines.

Both are fitted on a kernel matrix. They learn `dual`, with a row for each training row, and `bias`, with a
value for each machine. The machines' margins are `sums(...) + bias`.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from barkid import Array

SHARPNESS = 8.0
"""Of one-vs-one's soft minimum. From 4 to 16 it ranks and calibrates about as well."""

MAX_STEPS = 100_000
"""For each machine. A large C on species that overlap could otherwise take hours."""

Map = Callable[..., Iterator[Any]]


@contextmanager
def quiet_solver() -> Iterator[None]:
    """scikit-learn warns of species with a photo or two each, and of the early stop that `_solve` notes."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes|Solver terminated early")
        yield


def _solve(kernel: Array, labels: Array, c: float) -> Any:
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(kernel="precomputed", C=c, max_iter=MAX_STEPS, random_state=0).fit(kernel, labels)
    if machine.fit_status_:
        logging.getLogger("barkid").info("An SVM was stopped short of its optimum. A lower c settles sooner.")
    return machine


class OneVsAll:
    """A machine for each species, against all the others."""

    @staticmethod
    def fit(kernel: Array, labels: Array, c: float, map_: Map = map) -> tuple[Array, Array]:
        species = np.unique(labels)
        dual, bias = np.zeros((len(labels), len(species))), np.zeros(len(species))
        for at, machine in enumerate(map_(lambda one: _solve(kernel, labels == one, c), species)):
            dual[machine.support_, at], bias[at] = machine.dual_coef_[0], machine.intercept_[0]
        return dual.astype(np.float32), bias.astype(np.float32)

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
        machine = _solve(kernel, labels, c)
        sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns a lone pair round
        dual = np.zeros((len(labels), len(machine.classes_) - 1), dtype=np.float32)
        dual[machine.support_] = sign * machine.dual_coef_.T
        return dual, (sign * machine.intercept_).astype(np.float32)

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
