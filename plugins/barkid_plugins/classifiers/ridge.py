from typing import Literal

import attrs
import numpy as np
from attrs.validators import deep_iterable, ge, le, max_len, min_len

from barkid import Array, Classifier, DataError, Labelled, State
from barkid_plugins.classifiers._ridge_path import RidgePath, dual_path, left_out, linear_path, row_blocks

MOST_KERNEL_ROWS = 20_000
_MOST_TUNING_ROWS = 6000


@attrs.frozen(kw_only=True)
class Ridge(Classifier):
    """Least squares onto one column a species, with the penalty that best ranks trees left out of the fit.

    Leaving out each tree in turn has a closed form, so tuning and calibration cost about one fit. Past
    6,000 rows, a random sample of the trees is left out.

    Args:
        kernel: "linear" keeps a 16-bit weight for each feature and species, however many photos it learned
            from. "rbf" suits short vectors; it keeps all training vectors, and takes at most 20,000.
        gamma: for "rbf", the kernel is exp(−gamma × squared distance / its mean over the training rows).
        penalties: those to choose from, as multiples of the rows' total variance (in the kernel's space).
            If no species has two trees, the middle one is used.
        balance: divides each species' score by its number of rows to this power. At 0, species with many
            photos are favoured; at 1, those with few.
    """

    citation = (
        "Rifkin, Yeo, Poggio 2003, Regularized least-squares classification; "
        "An, Liu, Venkatesh 2007, Fast cross-validation algorithms for least squares support vector machine "
        "and kernel ridge regression"
    )

    kernel: Literal["linear", "rbf"] = "linear"
    gamma: float = attrs.field(default=1.0, validator=[ge(1e-3), le(100)])
    penalties: tuple[float, ...] = attrs.field(
        default=(0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0),
        validator=deep_iterable([ge(1e-4), le(1e6)], [min_len(1), max_len(50)]),
    )
    balance: float = attrs.field(default=0.0, validator=[ge(0), le(1)])

    def fit(self, training: Labelled) -> State:
        return self.fit_with_held_out(training)[0]

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        vectors, labels = np.asarray(training.vectors, dtype=np.float32), training.labels
        if self.kernel == "rbf" and len(labels) > MOST_KERNEL_ROWS:
            raise DataError(
                f"Kernel ridge compares all pairs of training rows, and {len(labels):,} is past its limit of "
                f'{MOST_KERNEL_ROWS:,}. Set the classifier\'s kernel to "linear", which takes any number.'
            )
        mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        sizes = np.bincount(labels)
        shares = sizes / len(labels)
        gains = (sizes / sizes.mean()) ** -self.balance
        if self.kernel == "linear":
            path = linear_path(vectors, mean, labels)
            penalty, held_out = self._tune(path, training, shares, gains)
            weights, steps = _quantized(path.solution(penalty) * gains)
            return {
                "weights": weights,
                "steps": steps,
                "offsets": shares * gains - mean @ weights * steps,
            }, held_out
        centred = vectors - mean
        distance = 2 * np.einsum("ij,ij->", centred, centred, dtype=np.float64) / len(centred)
        state = {
            "mean": mean,
            "vectors": centred,
            "gamma": np.array(self.gamma / max(distance, 1e-30), np.float32),
        }
        kernel = _rbf(centred, state)
        row_means = kernel.mean(axis=1, dtype=np.float64).astype(np.float32)
        kernel -= row_means
        kernel -= (row_means - row_means.mean())[:, None]
        path = dual_path(kernel, labels)
        penalty, held_out = self._tune(path, training, shares, gains)
        weights = (path.solution(penalty) * gains).astype(np.float32)
        return {**state, "weights": weights, "offsets": shares * gains - row_means @ weights}, held_out

    def score(self, vectors: Array, state: State) -> Array:
        vectors = np.asarray(vectors, dtype=np.float32)
        if self.kernel == "linear":
            return vectors @ state["weights"].astype(np.float32) * state["steps"] + state["offsets"]
        scores = [
            _rbf(vectors[rows] - state["mean"], state) @ state["weights"] for rows in row_blocks(len(vectors))
        ]
        return np.concatenate(scores) + state["offsets"]

    def _tune(self, path: RidgePath, training: Labelled, shares: Array, gains: Array) -> tuple[float, Array]:
        """The best penalty, and the scores that it gives to rows whose tree is left out."""
        labels = training.labels
        penalties = np.sort(self.penalties) * max(float(path.eigenvalues.sum()) / len(labels), 1e-20)
        held_out = np.full((len(labels), training.species_count), np.nan, dtype=np.float32)
        trees, known = _trees_to_leave_out(training)
        if not trees:
            return float(penalties[len(penalties) // 2]), held_out
        rows = np.concatenate(trees)
        scored = training.original[rows] & known[np.arange(len(rows)), labels[rows]]
        rows, known = rows[scored], known[scored]
        best, lowest = 0.0, (np.inf, np.inf)
        for penalty, centred in zip(
            penalties.tolist(), left_out(path, labels, trees, penalties), strict=True
        ):
            fitted = centred[scored] + shares
            scores = np.where(known, fitted * gains, -np.inf)
            ranks = (scores >= scores[np.arange(len(rows)), labels[rows], None]).sum(axis=1)
            fitted[np.arange(len(rows)), labels[rows]] -= 1
            # The reciprocal rank is steadier than top-1; squared error decides where all ranks are right.
            loss = -float((1 / ranks).mean()), float(np.square(fitted).mean())
            if loss < lowest:
                best, lowest, held_out[rows] = penalty, loss, scores
        return best, held_out


def _trees_to_leave_out(training: Labelled) -> tuple[list[Array], Array]:
    """The rows of each such tree, and for each of those rows which species the other trees have."""
    order = np.argsort(training.trees, kind="stable")
    trees = np.split(order, np.flatnonzero(np.diff(training.trees[order])) + 1)
    sizes = np.bincount(training.labels)
    chosen, known, room = [], [], _MOST_TUNING_ROWS
    for at in np.random.default_rng(training.seed).permutation(len(trees)):
        rows = trees[at]
        if len(rows) > room:
            continue
        elsewhere = sizes > np.bincount(training.labels[rows], minlength=len(sizes))
        if elsewhere.sum() > 1 and (elsewhere[training.labels[rows]] & training.original[rows]).any():
            chosen.append(rows)
            known += [elsewhere] * len(rows)
            room -= len(rows)
    return chosen, np.array(known)


def _quantized(weights: Array) -> tuple[Array, Array]:
    """16-bit integers, and each column's step. They are as small as float16, finer, and quicker to unpack."""
    steps = np.maximum(np.abs(weights).max(axis=0), 1e-30) / np.iinfo(np.int16).max
    return np.rint(weights / steps).astype(np.int16), steps


def _rbf(centred: Array, state: State) -> Array:
    others = state["vectors"]
    kernel = centred @ others.T
    kernel -= 0.5 * np.einsum("ij,ij->i", others, others)
    kernel -= 0.5 * np.einsum("ij,ij->i", centred, centred)[:, None]
    kernel *= 2 * state["gamma"]
    return np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
