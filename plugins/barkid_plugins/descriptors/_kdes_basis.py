"""Kernel PCA over a product grid, without building its kernel matrix.

A Gaussian kernel on a grid is the Kronecker product of one small kernel for each axis, so its eigenvectors
are products of theirs, called terms here. Centring mixes only the terms that are even along every axis.
"""

from collections.abc import Sequence
from functools import cache, reduce

import attrs
import numpy as np

from barkid import Array

_NUDGE = 1e-7


@attrs.frozen
class Axis:
    """`count` evenly spaced basis points from `low` to 1, under the kernel exp(−γ (a − b)²)."""

    count: int
    gamma: float
    low: float = 0.0

    @property
    def points(self) -> Array:
        return np.linspace(self.low, 1, self.count)

    def likeness(self, values: Array) -> Array:
        """The kernel between each basis point and each value: (count, values), in the values' precision."""
        exponents = np.subtract.outer(self.points.astype(values.dtype), values)
        exponents *= exponents
        exponents *= -self.gamma
        return np.exp(exponents, out=exponents)

    def project(self, values: Array) -> Array:
        """`likeness`, along each of the axis's eigenvectors."""
        return spectrum(self)[1].T.astype(values.dtype) @ self.likeness(values)


@attrs.frozen(eq=False)
class Basis:
    """The top eigenvalues, and their eigenvectors as the columns of `mixture`, which has a row for each term.

    `terms` numbers those terms as `numpy.ravel_multi_index` does, over the axes' eigenvectors.
    """

    eigenvalues: Array
    terms: Array
    mixture: Array


@cache
def spectrum(axis: Axis) -> tuple[Array, Array]:
    """The axis's eigenvalues, largest first, and eigenvectors, which are by turns even and odd."""
    return _eigen(axis.likeness(axis.points))


@cache
def centred_basis(axes: Sequence[Axis], components: int) -> Basis:
    """The top eigenvectors of the doubly centred kernel on the grid of `axes`, alike on every machine."""
    # Like axes make eigenvalues repeat, and LAPACK may then return any rotation of their eigenvectors.
    # A slightly different power for each axis splits the ties far beyond rounding, so nothing is left to it.
    values = reduce(np.kron, (spectrum(axis)[0] ** (1 + _NUDGE / 2**at) for at, axis in enumerate(axes)))
    even = np.flatnonzero(reduce(np.kron, (1 - np.arange(axis.count) % 2 for axis in axes)))
    constant = reduce(np.kron, (spectrum(axis)[1].sum(axis=0) / axis.count**0.5 for axis in axes))[even]
    centring = np.eye(len(even)) - np.outer(constant, constant)
    values[even], mixed = _eigen(centring * values[even] @ centring)

    top = np.argsort(-values)[:components]
    terms = np.union1d(top, even)
    mixing = np.eye(len(terms))
    mixing[np.ix_(*[np.searchsorted(terms, even)] * 2)] = mixed
    return Basis(values[top], terms, mixing[:, np.searchsorted(terms, top)])


def _eigen(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    # Signs are LAPACK's to choose too. They are fixed against a direction that shares none of the symmetries.
    vectors *= np.sign(np.cos(np.arange(len(matrix))) @ vectors)
    return values[::-1], vectors[:, ::-1]
