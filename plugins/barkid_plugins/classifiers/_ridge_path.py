"""Ridge regression onto species, with a free intercept, for every penalty from one eigendecomposition."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from barkid import Array

_BLOCK = 2048


@attrs.frozen(eq=False)
class RidgePath:
    """The centred problem along its principal axes, where a penalty only rescales each axis.

    `coordinates(rows)` places training rows on those axes, and `moments` is the product of all rows'
    coordinates with the centred targets. `solution(penalty)` has a column for each species: a weight for
    each training row in the dual form, and for each feature in the primal.
    """

    eigenvalues: Array
    moments: Array
    coordinates: Callable[[Array], Array]
    solution: Callable[[float], Array]


def dual_path(centred_kernel: Array, labels: Array) -> RidgePath:
    """From the products of all pairs of rows, which it overwrites."""
    eigenvalues, axes = _decomposed(centred_kernel)
    projected, roots = axes.T @ centred_targets(labels, np.arange(len(labels))), np.sqrt(eigenvalues)

    def solution(penalty: float) -> Array:
        weights = axes @ (projected / (eigenvalues + penalty)[:, None])
        return weights - weights.mean(axis=0)  # they sum to 0 but for rounding, which an offset would magnify

    return RidgePath(eigenvalues, roots[:, None] * projected, lambda rows: axes[rows] * roots, solution)


def linear_path(vectors: Array, mean: Array, labels: Array) -> RidgePath:
    """In whichever form is smaller. Its solution always has a weight for each feature."""
    count, length = vectors.shape
    products = np.zeros((min(count, length),) * 2, dtype=np.float32)
    if count < length:

        def columns() -> Iterator[Array]:
            return (vectors[:, at : at + _BLOCK] - mean[at : at + _BLOCK] for at in range(0, length, _BLOCK))

        for block in columns():
            products += block @ block.T
        dual = dual_path(products, labels)

        def solution(penalty: float) -> Array:
            of_rows = dual.solution(penalty)
            return np.concatenate([block.T @ of_rows for block in columns()])

        return attrs.evolve(dual, solution=solution)
    with_targets = np.zeros((length, labels.max() + 1), dtype=np.float32)
    for rows in row_blocks(count):
        block = vectors[rows] - mean
        products += block.T @ block
        with_targets += block.T @ centred_targets(labels, rows)
    eigenvalues, axes = _decomposed(products)
    moments = axes.T @ with_targets
    return RidgePath(
        eigenvalues,
        moments,
        lambda rows: (vectors[rows] - mean) @ axes,
        lambda penalty: axes @ (moments / (eigenvalues + penalty)[:, None]),
    )


def left_out(path: RidgePath, labels: Array, trees: list[Array], penalties: Array) -> Iterator[Array]:
    """For each penalty, what a refit without each tree would predict for that tree's rows, tree after tree.

    With H the hat matrix, a tree's residuals after the refit are (I − H[tree, tree])⁻¹ times those before.
    """
    rows = np.concatenate(trees)
    coordinates, targets = path.coordinates(rows), centred_targets(labels, rows)
    sizes = np.array([len(tree) for tree in trees])
    starts = np.cumsum(sizes) - sizes
    # Trees of one size are solved as one stack.
    stacks = [starts[sizes == size, None] + np.arange(size) for size in np.unique(sizes)]
    for penalty in penalties.tolist():
        damping = 1 / np.sqrt(path.eigenvalues + penalty)
        damped = coordinates * damping
        residuals = targets - damped @ (path.moments * damping[:, None])
        for stack in stacks:
            own = damped[stack]
            kept = np.eye(stack.shape[1]) - own @ own.transpose(0, 2, 1) - 1 / len(labels)
            residuals[stack] = np.linalg.solve(kept, residuals[stack])
        yield targets - residuals


def centred_targets(labels: Array, rows: Array) -> Array:
    """1 for each row's species and 0 for the others, less the species' share of all rows."""
    targets = np.tile(-(np.bincount(labels) / len(labels)).astype(np.float32), (len(rows), 1))
    targets[np.arange(len(rows)), labels[rows]] += 1
    return targets


def row_blocks(count: int) -> list[Array]:
    """Row numbers, few enough at a time that a copy of their vectors is small."""
    return np.split(np.arange(count), range(_BLOCK, count, _BLOCK))


def _decomposed(symmetric: Array) -> tuple[Array, Array]:
    from scipy.linalg import eigh

    # The transpose is in Fortran order, so LAPACK works in place.
    eigenvalues, axes = eigh(symmetric.T, overwrite_a=True, check_finite=False, driver="evd")
    return np.maximum(eigenvalues, 0), axes
