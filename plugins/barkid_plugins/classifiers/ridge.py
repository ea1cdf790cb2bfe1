from typing import Literal

import attrs
import numpy as np
from attrs.validators import and_, deep_iterable, ge, le, max_len, min_len

from barkid import Array, Classifier, DataError, Labelled, State, Tensor
from barkid_plugins._quantizing import quantized, times_quantized, unquantized
from barkid_plugins.classifiers._ridge_path import RidgePath, Targets, dual_path, linear_path, row_blocks

MOST_KERNEL_ROWS = 20_000
_MOST_TUNING_ROWS = 6000


@attrs.frozen(kw_only=True)
class Ridge(Classifier):
    """Least squares onto one column a species, with the penalty that best ranks trees left out of the fit.

    Leaving out each tree or source in turn has a closed form, so tuning and calibration cost about one fit. Past
    6,000 rows, a random sample of the trees is left out.

    Args:
        kernel: "linear" keeps a 16-bit weight for each feature and species, however many photos it learned
            from. "rbf" suits short vectors; it keeps all training vectors, and takes at most 20,000.
        gamma: for "rbf", the kernel is exp(−gamma × squared distance / its mean over the training rows).
        penalties: those to choose from, as multiples of the rows' total variance (in the kernel's space).
            If no species has two trees, the middle one is used.
        balance: divides each species' score by its share of the rows to this power. At 0, species with many
            photos are favoured; at 1, those with few.
        balance_trees: weighs each row by its tree's number of rows to minus this power. At 0 every photo
            counts the same, and at 1 every tree.
        discriminant: measure against the spread within species, as linear discriminant analysis does, instead
            of the total spread. Species that look alike then lend each other evidence, which helps where
            they are many and have few trees each.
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
        validator=deep_iterable(and_(ge(1e-4), le(1e6)), and_(min_len(1), max_len(50))),
    )
    balance: float = attrs.field(default=0.0, validator=[ge(0), le(1)])
    balance_trees: float = attrs.field(default=0.5, validator=[ge(0), le(1)])
    discriminant: bool = False

    def check_rows(self, count: int) -> None:
        if self.kernel == "rbf" and count > MOST_KERNEL_ROWS:
            raise DataError(
                f"Kernel ridge compares all pairs of training rows, and {count:,} is past its limit of "
                f'{MOST_KERNEL_ROWS:,}. Set the classifier\'s kernel to "linear", which takes any number.'
            )

    def fit(self, training: Labelled) -> State:
        return self.fit_with_held_out(training)[0]

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        vectors, labels = np.asarray(training.vectors, dtype=np.float32), training.labels
        self.check_rows(len(labels))
        targets = Targets(labels, self._row_weights(training))
        mean = targets.mean(vectors)
        if self.kernel == "linear":
            coefficients, offsets, held_out = self._tune(
                linear_path(vectors, mean, targets, training.pool.map), training
            )
            state = quantized(coefficients)
            return {**state, "offsets": offsets - times_quantized(mean[None], state)[0]}, held_out
        centred = vectors - mean
        distance = 2 * float(targets.mean(np.einsum("ij,ij->i", centred, centred)))
        state = {
            "mean": mean,
            "vectors": centred,
            "gamma": np.array(self.gamma / max(distance, 1e-30), np.float32),
        }
        kernel = _rbf(centred, state)
        means = targets.mean(kernel)
        kernel -= means
        kernel -= (means - targets.mean(means))[:, None]
        coefficients, offsets, held_out = self._tune(dual_path(kernel, targets), training)
        return {**state, "coefficients": coefficients, "offsets": offsets - means @ coefficients}, held_out

    def score(self, vectors: Array, state: State) -> Array:
        vectors = np.asarray(vectors, dtype=np.float32)
        if self.kernel == "linear":
            return times_quantized(vectors, state) + state["offsets"]
        kernels = (_rbf(vectors[rows] - state["mean"], state) for rows in row_blocks(len(vectors)))
        return np.concatenate([kernel @ state["coefficients"] for kernel in kernels]) + state["offsets"]

    def graph(self, vectors: Tensor, state: State) -> Tensor:
        if self.kernel != "linear":
            raise NotImplementedError("only its linear kernel can")
        return vectors @ unquantized(state) + state["offsets"]

    def _row_weights(self, training: Labelled) -> Array:
        _, tree, sizes = np.unique(training.trees, return_inverse=True, return_counts=True)
        weights = training.weights * sizes[tree].astype(np.float32) ** -self.balance_trees
        return weights / weights.mean()

    def _tune(self, path: RidgePath, training: Labelled) -> tuple[Array, Array, Array]:
        """At the best penalty: the coefficients, the mean row's scores, and those of rows left out."""
        labels = training.labels
        gains = (path.targets.shares * training.species_count) ** -self.balance
        variance = max(float(path.eigenvalues.sum()) / len(labels), 1e-20)
        penalties = [penalty * variance for penalty in sorted(self.penalties)]
        best, lowest = penalties[len(penalties) // 2], (np.inf, np.inf)
        held_out = np.full((len(labels), training.species_count), np.nan, dtype=np.float32)
        trees, known = _trees_to_leave_out(training)
        if trees:
            rows = np.concatenate(trees)
            truth = labels[rows, None] == np.arange(training.species_count)
            scored = training.original[rows] & known[truth]
            for penalty, fitted in zip(
                penalties, path.left_out(trees, penalties, self.discriminant), strict=True
            ):
                scores = np.where(known, fitted * gains, -np.inf)[scored]
                ranks = (scores >= scores[truth[scored], None]).sum(axis=1)
                # The reciprocal rank is steadier than top-1; squared error decides where all ranks are right.
                loss = -float((1 / ranks).mean()), float(np.square(fitted - truth)[scored].mean())
                if loss < lowest:
                    best, lowest, held_out[rows[scored]] = penalty, loss, scores
        coefficients, offsets = path.solve(best, self.discriminant)
        return coefficients * gains, offsets * gains, held_out


def _trees_to_leave_out(training: Labelled) -> tuple[list[Array], Array]:
    """The rows of each such tree or source, and for each of those rows which species the others have."""
    order = np.argsort(training.groups, kind="stable")
    trees = np.split(order, np.flatnonzero(np.diff(training.groups[order])) + 1)
    sizes = np.bincount(training.labels)
    chosen, known, room = [], [], _MOST_TUNING_ROWS
    for at in np.random.default_rng(training.seed).permutation(len(trees)):
        rows = trees[at]
        if len(rows) > room or training.groups[rows[0]] < 0:
            continue
        elsewhere = sizes > np.bincount(training.labels[rows], minlength=len(sizes))
        if elsewhere.sum() > 1 and (elsewhere[training.labels[rows]] & training.original[rows]).any():
            chosen.append(rows)
            known += [elsewhere] * len(rows)
            room -= len(rows)
    return chosen, np.array(known)


def _rbf(centred: Array, state: State) -> Array:
    others = state["vectors"]
    kernel = centred @ others.T
    kernel -= 0.5 * np.einsum("ij,ij->i", others, others)
    kernel -= 0.5 * np.einsum("ij,ij->i", centred, centred)[:, None]
    kernel *= 2 * state["gamma"]
    return np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
