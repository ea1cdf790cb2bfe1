import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Classifier, Labelled, State
from barkid_plugins.classifiers._ridge_path import row_blocks


@attrs.frozen(kw_only=True)
class Lda(Classifier):
    """The species whose mean is at the least angle to the photo, with the spread within species evened out.

    This is linear discriminant analysis, scored by angle instead of distance. A species with one tree has
    the same chance as one with many, which suits a pretrained network's features. It keeps a weight for each
    feature and species, however many photos it learned from.

    Args:
        shrinkage: added to the scatter within species in every direction, as a multiple of one row's share
            of its trace.
        between_trees: stretches each tree's offset from its species by this much in that scatter. Above 1,
            what differs from tree to tree is played down more than what differs from photo to photo.
    """

    citation = "Dehak et al. 2011, Front-end factor analysis for speaker verification"

    shrinkage: float = attrs.field(default=2.0, validator=[ge(0.01), le(1e4)])
    between_trees: float = attrs.field(default=3.0, validator=[ge(0), le(100)])

    def fit(self, training: Labelled) -> State:
        vectors, labels = np.asarray(training.vectors, dtype=np.float32), training.labels
        _, trees = np.unique(training.trees * training.species_count + labels, return_inverse=True)
        # Photos of one tree are alike, so many of them count for less than as many trees.
        means = _means(vectors, labels, np.bincount(trees)[trees] ** -0.5)
        offsets = vectors - means[labels]
        of_trees = (self.between_trees - 1) * _means(offsets, trees, np.ones(len(trees)))
        for rows in row_blocks(len(offsets)):
            offsets[rows] += of_trees[trees[rows]]
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        means -= centre
        spread = np.einsum("ij,ij->", offsets, offsets, dtype=np.float64) / len(offsets)
        # With one photo a species there is no scatter, and the means give the scale.
        floor = 1e-4 * np.square(means, dtype=np.float64).sum(axis=1).mean()
        scale = np.float32(np.sqrt(self.shrinkage * max(spread, floor)) or 1)
        offsets /= scale
        weights = _whitened(means.T / scale, offsets)
        lengths = np.sqrt(np.maximum(np.einsum("ij,ji->j", weights, means / scale), 1e-12))
        return {"centre": centre, "weights": weights / lengths / scale}

    def score(self, vectors: Array, state: State) -> Array:
        return (np.asarray(vectors, dtype=np.float32) - state["centre"]) @ state["weights"]


def _means(vectors: Array, groups: Array, weights: Array) -> Array:
    from scipy.sparse import csr_array

    shares = (weights / np.bincount(groups, weights)[groups]).astype(np.float32)
    return csr_array((shares, (groups, np.arange(len(groups))))) @ vectors


def _whitened(columns: Array, offsets: Array) -> Array:
    """(I + offsetsᵀ offsets)⁻¹ columns, through whichever side of `offsets` is shorter."""
    from scipy.linalg import lu_factor, lu_solve

    def solve(products: Array, right: Array) -> Array:
        products[np.diag_indices_from(products)] += 1
        return lu_solve(lu_factor(products.T, overwrite_a=True), right)

    if len(offsets) >= len(columns):
        return solve(offsets.T @ offsets, columns)
    return columns - offsets.T @ solve(offsets @ offsets.T, offsets @ columns)
