"""What the fusions of ranks share."""

from typing import ClassVar

import attrs
import numpy as np

from barkid import Array
from barkid_plugins.fusions._scores import ScoreFusion

_TIE_BREAK = 0.01  # of one place in the ranking


@attrs.frozen(kw_only=True)
class RankFusion(ScoreFusion):
    """Orders the species by a weighted power mean of their ranks."""

    _exponent: ClassVar[int]

    def _votes(self, logs: Array) -> Array:
        return np.stack([np.apply_along_axis(_ranks, 1, logs) if len(logs) else logs, logs])

    def _pool(self, votes: Array, weights: Array) -> Array:
        ranks, logs = votes
        shares = weights / weights.sum()
        mean_rank = (ranks**self._exponent @ shares) ** self._exponent
        # Ranks tie often (first and second against second and first), and then the confidences decide.
        mean_rank -= _TIE_BREAK / (1 + np.abs(logs @ shares))
        # The chance of being right falls about as a power of the rank, hence the logarithm.
        return -np.log(mean_rank)


def _ranks(scores: Array) -> Array:
    """1 for the highest. Equal scores share the mean of their places."""
    ordered = np.sort(-scores)
    return (ordered.searchsorted(-scores, "left") + ordered.searchsorted(-scores, "right") + 1) / 2
