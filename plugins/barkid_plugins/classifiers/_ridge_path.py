"""Ridge regression onto species, with a free intercept, for every penalty from one eigendecomposition."""

from collections.abc import Callable, Iterator
from functools import cached_property

import attrs
import numpy as np

from barkid import Array
from barkid_plugins.classifiers._machines import Map

_BLOCK, _STRIP = 2048, 512
_SHRINKAGE = 0.05


@attrs.frozen(eq=False)
class Targets:
    """Each row's species, and its weight. The weights add up to the number of rows."""

    labels: Array
    weights: Array

    @cached_property
    def roots(self) -> Array:
        """A column by which to multiply centred rows, to make the weighted problem a plain one."""
        return np.sqrt(self.weights)[:, None]

    @cached_property
    def shares(self) -> Array:
        return (np.bincount(self.labels, self.weights) / len(self.labels)).astype(np.float32)

    def mean(self, values: Array) -> Array:
        """The weighted mean of the rows."""
        sums = [self.weights[rows] @ values[rows] for rows in row_blocks(len(values))]
        return np.asarray(np.sum(sums, axis=0, dtype=np.float64) / len(values), dtype=np.float32)

    def centred(self, rows: Array | slice) -> Array:
        """1 for each row's species and 0 for the others, less the species' share, times the row's root."""
        own = self.labels[rows, None] == np.arange(len(self.shares))
        return (own - self.shares) * self.roots[rows]


@attrs.frozen(eq=False)
class RidgePath:
    """The centred problem along its principal axes, where a penalty only rescales each axis.

    `coordinates(rows)` places training rows on those axes, and `moments` is the product of all rows'
    coordinates with the centred targets. `solution(penalty)` has a column for each species: a coefficient for
    each training row in the dual form, and for each feature in the primal.
    """

    targets: Targets
    eigenvalues: Array
    moments: Array
    coordinates: Callable[[Array], Array]
    solution: Callable[[float], Array]

    def solve(self, penalty: float, discriminant: bool) -> tuple[Array, Array]:
        """The coefficients, and the scores of the mean row."""
        solution = self.solution(penalty)
        if not discriminant:
            return solution, self.targets.shares
        precision = self._precision(penalty)
        return solution @ (precision / precision.diagonal()).astype(np.float32), np.zeros_like(
            self.targets.shares
        )

    def left_out(self, trees: list[Array], penalties: list[float], discriminant: bool) -> Iterator[Array]:
        """For each penalty, the scores that a refit without each tree gives to its rows, tree after tree.

        With H the hat matrix, a tree's residuals after the refit are (I − H[tree, tree])⁻¹ times those before.
        """
        rows = np.concatenate(trees)
        coordinates, wanted = self.coordinates(rows), self.targets.centred(rows)
        of_intercept = self.targets.roots[rows] / np.float32(np.sqrt(len(self.targets.labels)))
        sizes = np.array([len(tree) for tree in trees])
        starts = np.cumsum(sizes) - sizes
        # Trees of one size are solved as one stack.
        stacks = [starts[sizes == size, None] + np.arange(size) for size in np.unique(sizes)]
        for penalty in penalties:
            damping = 1 / np.sqrt(self.eigenvalues + penalty)
            damped = coordinates * damping
            residuals = wanted - damped @ (self.moments * damping[:, None])
            precision = self._precision(penalty) if discriminant else None
            scores = np.empty_like(wanted)
            for stack in stacks:
                own = damped[stack]
                kept = np.eye(stack.shape[1]) - own @ own.mT - of_intercept[stack] @ of_intercept[stack].mT
                fitted = (wanted[stack] - np.linalg.solve(kept, residuals[stack])) / self.targets.roots[
                    rows[stack]
                ]
                if precision is None:
                    scores[stack] = fitted + self.targets.shares
                else:
                    scores[stack] = _discriminated(fitted, residuals[stack], kept, precision)
            yield scores

    def _precision(self, penalty: float) -> Array:
        """The inverse of the residuals' scatter among species, which turns ridge into a linear discriminant."""
        shares, moments = self.targets.shares.astype(np.float64), self.moments.astype(np.float64)
        scatter = len(self.targets.labels) * (np.diag(shares) - np.outer(shares, shares))
        scatter -= moments.T @ (moments / (self.eigenvalues + penalty)[:, None])
        # Each row's residuals add up to 0, so the scatter is singular until that direction is filled in.
        prior = _SHRINKAGE * np.eye(len(shares)) + 1 / len(shares)
        return np.linalg.inv(scatter + max(scatter.diagonal().mean(), 1e-4) * prior)


def _discriminated(fitted: Array, residuals: Array, kept: Array, precision: Array) -> Array:
    """For a stack of trees, each one's scores under the precision without it (by Woodbury's identity)."""
    through = np.tensordot(residuals, precision, 1)
    change = np.linalg.solve(kept - through @ residuals.mT, through)
    diagonal = precision.diagonal() + (through * change).sum(axis=1, keepdims=True)
    return (np.tensordot(fitted, precision, 1) + fitted @ through.mT @ change) / diagonal


def dual_path(centred_kernel: Array, targets: Targets) -> RidgePath:
    """From the products of all pairs of rows, which it overwrites."""
    centred_kernel *= targets.roots
    centred_kernel *= targets.roots.T
    eigenvalues, axes = _decomposed(centred_kernel)
    projected, lengths = axes.T @ targets.centred(slice(None)), np.sqrt(eigenvalues)

    def solution(penalty: float) -> Array:
        of_rows = axes @ (projected / (eigenvalues + penalty)[:, None]) * targets.roots
        return of_rows - of_rows.mean(axis=0)  # they sum to 0 but for rounding, which an offset would magnify

    return RidgePath(
        targets, eigenvalues, lengths[:, None] * projected, lambda rows: axes[rows] * lengths, solution
    )


def linear_path(vectors: Array, mean: Array, targets: Targets, map_: Map) -> RidgePath:
    """In whichever form is smaller. Its solution always has a coefficient for each feature."""
    if len(vectors) < len(mean):
        return _from_rows(vectors, mean, targets, map_)
    return _from_features(vectors, mean, targets, map_)


def _add_products(products: Array, columns: Array, map_: Map) -> None:
    """Add those of all pairs of columns to the upper triangle, which is all that the decomposition reads."""

    def add(start: int) -> None:
        strip = slice(start, start + _STRIP)
        products[strip, start:] += columns[:, strip].T @ columns[:, start:]

    list(map_(add, range(0, len(products), _STRIP)))


def _from_rows(vectors: Array, mean: Array, targets: Targets, map_: Map) -> RidgePath:
    def centred_columns() -> Iterator[Array]:
        return (vectors[:, at : at + _BLOCK] - mean[at : at + _BLOCK] for at in range(0, len(mean), _BLOCK))

    products = np.zeros((len(vectors), len(vectors)), dtype=np.float32)
    for block in centred_columns():
        _add_products(products, block.T, map_)
    dual = dual_path(products, targets)

    def solution(penalty: float) -> Array:
        of_rows = dual.solution(penalty)
        return np.concatenate([block.T @ of_rows for block in centred_columns()])

    return attrs.evolve(dual, solution=solution)


def _from_features(vectors: Array, mean: Array, targets: Targets, map_: Map) -> RidgePath:
    def centred(rows: Array | slice) -> Array:
        return (vectors[rows] - mean) * targets.roots[rows]

    products = np.zeros((len(mean), len(mean)), dtype=np.float32)
    with_targets = np.zeros((len(mean), len(targets.shares)), dtype=np.float32)
    for rows in row_blocks(len(vectors)):
        block = centred(rows)
        _add_products(products, block, map_)
        with_targets += block.T @ targets.centred(rows)
    eigenvalues, axes = _decomposed(products)
    moments = axes.T @ with_targets

    def solution(penalty: float) -> Array:
        return axes @ (moments / (eigenvalues + penalty)[:, None])

    return RidgePath(targets, eigenvalues, moments, lambda rows: centred(rows) @ axes, solution)


def row_blocks(count: int) -> list[slice]:
    """Few enough rows at a time that a copy of their vectors is small."""
    return [slice(start, start + _BLOCK) for start in range(0, max(1, count), _BLOCK)]


def _decomposed(symmetric: Array) -> tuple[Array, Array]:
    from scipy.linalg import eigh

    # The transpose is in Fortran order, so LAPACK works in place.
    eigenvalues, axes = eigh(symmetric.T, overwrite_a=True, check_finite=False, driver="evd")
    return np.maximum(eigenvalues, 0), axes
