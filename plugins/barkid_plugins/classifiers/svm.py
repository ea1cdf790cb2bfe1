from collections.abc import Iterator
from itertools import groupby, product
from operator import itemgetter
from typing import Literal

import attrs
import numpy as np
from attrs.validators import ge, gt, le, optional

from barkid import Array, Classifier, DataError, Labelled, State
from barkid_plugins.classifiers._distances import products, slices, squared_distances, squared_lengths
from barkid_plugins.classifiers._machines import OneVsAll, OneVsOne

# To try on vectors of total variance 1. The first wins ties, and serves where there are no folds.
GAMMAS = (0.5, 0.15, 1.5)
CS = (30.0, 3.0)

Setting = tuple[float, float]
"""Gamma, which is 0 for the linear kernel, and C."""

_positive = optional([gt(0.0), le(1e9)])


@attrs.frozen(kw_only=True)
class Svm(Classifier):
    """A support vector machine, fitted by scikit-learn, that tunes itself by cross-validation by tree.

    Unless they are given, two values of `c` and three of `gamma` are tried, placed by the vectors' total
    variance. The pair that ranks the right species highest wins. Memory grows with the square of the rows.

    Args:
        kernel: "linear", or "rbf", which is exp(-gamma × squared distance).
        strategy: a machine for each species against the rest, or for each pair of species. In one-vs-one, a
            species' score is a soft minimum of its margins over its rivals.
        c: the cost of a training error.
        gamma: how fast the RBF kernel falls with distance.
        folds: the number of folds for tuning and calibration.
        max_rows: more training rows than this are refused.
    """

    citation = "Chang and Lin 2011, LIBSVM: A Library for Support Vector Machines"

    kernel: Literal["linear", "rbf"] = "rbf"
    strategy: Literal["one-vs-all", "one-vs-one"] = "one-vs-all"
    c: float | None = attrs.field(default=None, validator=_positive)
    gamma: float | None = attrs.field(default=None, validator=_positive)
    folds: int = attrs.field(default=3, validator=[ge(2), le(20)])
    max_rows: int = attrs.field(default=15_000, validator=[ge(2), le(200_000)])

    def __attrs_post_init__(self) -> None:
        if self.kernel == "linear" and self.gamma is not None:
            raise ValueError("a linear kernel has no 'gamma': remove it, or set kernel = \"rbf\"")

    def check_rows(self, count: int) -> None:
        if count > self.max_rows:
            raise DataError(
                f"The time and memory of svm grow with the square of its training rows, and {count:,} are "
                f"over its limit of {self.max_rows:,}. Use the classifier ridge (--set classifier=ridge), or "
                "raise classifier.max_rows."
            )

    def fit(self, training: Labelled) -> State:
        problem = _Problem(self, training)
        settings = problem.settings()
        return problem.solve(problem.tune(settings)[0] if len(settings) > 1 else settings[0])

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        problem = _Problem(self, training)
        best, held_out = problem.tune(problem.settings())
        return problem.solve(best), held_out

    def score(self, vectors: Array, state: State) -> Array:
        cost = max(len(state["bias"]) * 2, len(state.get("support", ())), vectors.shape[1])
        parts = slices(len(vectors), cost)
        return np.concatenate([self.machines.scores(self.margins(vectors[part], state)) for part in parts])

    def margins(self, vectors: Array, state: State) -> Array:
        """Each machine's decision value, of shape (rows, machines)."""
        if "weights" in state:
            return (vectors - state["centre"]) @ state["weights"] + state["bias"]
        kernel = _kernel(self.compare(vectors, state["support"], state["centre"]), float(state["gamma"][0]))
        return self.machines.sums(kernel.astype(np.float32), state["dual"], state["labels"]) + state["bias"]

    def compare(self, rows: Array, others: Array, centre: Array) -> Array:
        """What the kernel is a function of."""
        return (products if self.kernel == "linear" else squared_distances)(rows, others, centre)

    @property
    def machines(self) -> type[OneVsAll] | type[OneVsOne]:
        return OneVsAll if self.strategy == "one-vs-all" else OneVsOne


def _kernel(compared: Array, gamma: float) -> Array:
    if not gamma:
        return compared
    exponents = -gamma * compared
    return np.exp(exponents, out=exponents)


class _Problem:
    """The training rows, compared with each other once for every fold and setting."""

    def __init__(self, svm: Svm, training: Labelled) -> None:
        svm.check_rows(len(training.labels))
        self.svm, self.training = svm, training
        self.centre = training.vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.compared = svm.compare(training.vectors, training.vectors, self.centre)

    def settings(self) -> list[Setting]:
        svm = self.svm
        variance = float(squared_lengths(self.training.vectors, self.centre).mean()) or 1.0
        if svm.kernel == "linear":
            return [(0.0, c) for c in ([svm.c] if svm.c else [c / variance for c in CS])]
        gammas = [svm.gamma] if svm.gamma else [gamma / variance for gamma in GAMMAS]
        return list(product(gammas, [svm.c] if svm.c else CS))

    def tune(self, settings: list[Setting]) -> tuple[Setting, Array]:
        """The setting with the best mean reciprocal rank out of fold, and its out-of-fold scores."""
        training, machines = self.training, self.svm.machines

        def trials() -> Iterator[tuple[Setting, Array, Array, Array, Array]]:
            for rows, scored in training.folds(self.svm.folds):
                _, labels = np.unique(training.labels[rows], return_inverse=True)
                inner, outer = self.compared[np.ix_(rows, rows)], self.compared[np.ix_(scored, rows)]
                for gamma, alike in groupby(settings, key=itemgetter(0)):
                    kernels = _kernel(inner, gamma), _kernel(outer, gamma).astype(np.float32)
                    yield from ((setting, scored, labels, *kernels) for setting in alike)

        def run(trial: tuple[Setting, Array, Array, Array, Array]) -> tuple[tuple[Setting, int], Array]:
            setting, scored, labels, inner, outer = trial
            dual, bias = machines.fit(inner, labels, setting[1])
            margins = (
                machines.sums(outer[part], dual, labels) + bias for part in slices(len(outer), 2 * len(bias))
            )
            return (setting, scored[0]), np.concatenate([machines.scores(each) for each in margins])

        total = len(settings) * len(training.folds(self.svm.folds))
        scores = dict(training.pool.track("Tuning the SVM", training.pool.map(run, trials()), total))

        def held_out(setting: Setting) -> Array:
            return training.held_out(lambda _, scored: scores[setting, scored[0]], self.svm.folds)

        best = max(settings, key=lambda setting: _reciprocal_ranks(held_out(setting), training.labels))
        return best, held_out(best)

    def solve(self, setting: Setting) -> State:
        (gamma, c), training, machines = setting, self.training, self.svm.machines
        dual, bias = machines.fit(_kernel(self.compared, gamma), training.labels, c, training.pool.map)
        used = dual.any(axis=1)
        state = {"centre": self.centre, "bias": bias}
        # With many species, one-vs-one has more machines than support vectors, so those are kept.
        if not gamma and len(bias) <= max(int(used.sum()), training.species_count):
            parts = slices(len(self.centre), max(len(dual), 2 * len(bias)))
            columns = ((training.vectors[:, part] - self.centre[part]).T for part in parts)
            weights = np.vstack([machines.sums(each, dual, training.labels) for each in columns])
            return state | {"weights": weights}
        support = {"support": training.vectors[used], "labels": training.labels[used], "dual": dual[used]}
        return state | support | {"gamma": np.array([gamma])}


def _reciprocal_ranks(scores: Array, labels: Array) -> float:
    """The sum of 1 / the true species' rank over the rows that were scored. A tie counts against it."""
    ranks = (scores >= scores[np.arange(len(labels)), labels, None]).sum(axis=1)
    return float((1 / ranks[ranks > 0]).sum())
