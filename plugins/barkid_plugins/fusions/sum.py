from collections.abc import Mapping

import attrs
import numpy as np

from barkid import Array, State, Tensor
from barkid_plugins.fusions._scores import ScoreFusion, stacked_graph


@attrs.frozen(kw_only=True)
class Sum(ScoreFusion):
    """Take the weighted mean of the organs' confidences.

    No organ can rule a species out, so it bears a misleading photo better than `product`.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
    """

    citation = "Kittler, Hatef, Duin and Matas 1998, On combining classifiers"

    def _pool(self, votes: Array, weights: Array) -> Array:
        heard = weights > 0
        return np.logaddexp.reduce(votes[..., heard] + np.log(weights[heard] / weights.sum()), axis=-1)

    def graph(self, parts: Mapping[str, Tensor], state: State) -> Tensor:
        weights = state["weights"]
        heard = np.flatnonzero(weights > 0)
        votes = stacked_graph(parts).take(heard) + np.log(weights[heard] / weights.sum())
        return votes.op("ReduceLogSumExp", [2], keepdims=0)
