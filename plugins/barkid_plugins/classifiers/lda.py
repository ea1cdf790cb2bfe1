import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Classifier, Labelled, State, Tensor
from barkid_plugins.classifiers._ridge_path import row_blocks

_LONGEST_TO_GROW = 2048


@attrs.frozen(kw_only=True)
class Lda(Classifier):
    """The species whose mean is at the least angle to the photo, with the spread within species evened out.

    This is linear discriminant analysis, scored by angle instead of distance. By default a species with one
    tree has the same chance as one with many, which suits a pretrained network's features. It keeps a weight for
    each feature and species, however many photos it learned from. With up to 2,048 features it also keeps the
    means and the scatter, so that a model can be grown.

    Args:
        shrinkage: added to the scatter within species in every direction, as a multiple of one row's share
            of its trace.
        between_trees: stretches each tree's offset from its species by this much in that scatter. Above 1,
            what differs from tree to tree is played down more than what differs from photo to photo.
        few_trees: multiplies a species' scores by √(n / (n + this)), as the mean of few trees is less sure.
            Each of its trees adds the square root of its number of rows to n.
    """

    citation = "Dehak et al. 2011, Front-end factor analysis for speaker verification"

    shrinkage: float = attrs.field(default=2.0, validator=[ge(0.01), le(1e4)])
    between_trees: float = attrs.field(default=3.0, validator=[ge(0), le(100)])
    few_trees: float = attrs.field(default=0.0, validator=[ge(0), le(100)])

    def fit(self, training: Labelled) -> State:
        return self._solved(self._statistics(training, _nothing(training)))

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        def refit_and_score(rows: Array, scored: Array) -> Array:
            return self.score(training.vectors[scored], self.fit(training.subset(rows)[0]))

        # Sources are few and large, so that leaving out several at once would understate the model.
        return self.fit(training), training.held_out(refit_and_score, 5 if training.sources is None else 20)

    def summarize(self, training: Labelled) -> State:
        if training.vectors.shape[1] > _LONGEST_TO_GROW:
            return {}
        found = self._statistics(training, _nothing(training))
        # A triangle with the same scatter as all the offsets. Rounding it cannot make that scatter negative.
        factor = np.asarray(np.linalg.qr(found["offsets"], mode="r"))
        unit = np.float32(np.abs(factor).max() or 1)
        return {**found, "offsets": (factor / unit).astype(np.float16), "unit": np.array(unit)}

    def grow(self, summary: State, former: Array, added: Labelled) -> State:
        kept = former >= 0
        earlier = {
            **summary,
            "means": summary["means"][former] * kept[:, None],
            "totals": summary["totals"][former] * kept,
            "offsets": summary["offsets"].astype(np.float32) * summary["unit"],
        }
        return self._solved(self._statistics(added, earlier))

    def score(self, vectors: Array, state: State) -> Array:
        return (np.asarray(vectors, dtype=np.float32) - state["centre"]) @ state["weights"]

    def graph(self, vectors: Tensor, state: State) -> Tensor:
        return (vectors - state["centre"]) @ state["weights"]

    def _statistics(self, training: Labelled, earlier: State) -> State:
        """Each species' mean and total weight, the rows' offsets from those means, their count and their centre."""
        vectors, labels = np.asarray(training.vectors, dtype=np.float32), training.labels
        _, trees = np.unique(np.column_stack([training.trees, labels]), axis=0, return_inverse=True)
        sizes = np.bincount(trees)
        # Photos of one tree are alike, so many of them count for less than as many trees.
        weights = training.weights * sizes[trees] ** -0.5
        totals = earlier["totals"] + np.bincount(labels, weights, len(earlier["totals"]))
        means = earlier["means"] * (earlier["totals"] / totals)[:, None].astype(np.float32)
        means += _sums(vectors, labels, weights / totals[labels], len(totals))
        offsets = np.empty((len(labels) + len(earlier["offsets"]), vectors.shape[1]), dtype=np.float32)
        own, offsets[len(labels) :] = offsets[: len(labels)], earlier["offsets"]
        np.subtract(vectors, means[labels], out=own)
        of_trees = (self.between_trees - 1) * _sums(own, trees, 1 / sizes[trees], len(sizes))
        for rows in row_blocks(len(own)):
            own[rows] = (own[rows] + of_trees[trees[rows]]) * np.sqrt(training.weights[rows, None])
        count = earlier["count"] + training.weights.sum(dtype=np.float64)
        centre = (
            earlier["count"] * earlier["centre"] + _sums(vectors, 0 * labels, training.weights, 1)[0]
        ) / count
        return {
            "means": means,
            "totals": totals,
            "offsets": offsets,
            "count": np.array(count),
            "centre": centre.astype(np.float32),
        }

    def _solved(self, statistics: State) -> State:
        means, offsets = statistics["means"] - statistics["centre"], statistics["offsets"]
        spread = np.einsum("ij,ij->", offsets, offsets, dtype=np.float64) / statistics["count"]
        # With one photo a species there is no scatter, and the means give the scale.
        floor = 1e-4 * np.square(means, dtype=np.float64).sum(axis=1).mean()
        scale = np.float32(np.sqrt(self.shrinkage * max(spread, floor)) or 1)
        offsets /= scale
        weights = _whitened(means.T / scale, offsets)
        lengths = np.sqrt(np.maximum(np.einsum("ij,ji->j", weights, means / scale), 1e-12))
        lengths *= np.sqrt(1 + self.few_trees / statistics["totals"])
        return {"centre": statistics["centre"], "weights": weights / lengths / scale}


def _nothing(training: Labelled) -> State:
    """The statistics of no rows."""
    means = np.zeros((training.species_count, training.vectors.shape[1]), dtype=np.float32)
    return {
        "means": means,
        "totals": np.zeros(len(means)),
        "offsets": means[:0],
        "count": np.array(0.0),
        "centre": means[0],
    }


def _sums(vectors: Array, groups: Array, weights: Array, count: int) -> Array:
    from scipy.sparse import csr_array

    places = groups, np.arange(len(groups))
    return csr_array((weights.astype(np.float32), places), shape=(count, len(groups))) @ vectors


def _whitened(columns: Array, offsets: Array) -> Array:
    """(I + offsetsᵀ offsets)⁻¹ columns, through whichever side of `offsets` is shorter."""
    from scipy.linalg import lu_factor, lu_solve

    def solve(products: Array, right: Array) -> Array:
        products[np.diag_indices_from(products)] += 1
        return lu_solve(lu_factor(products.T, overwrite_a=True), right)

    if len(offsets) >= len(columns):
        return solve(offsets.T @ offsets, columns)
    return columns - offsets.T @ solve(offsets @ offsets.T, offsets @ columns)
