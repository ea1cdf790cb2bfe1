from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np

from barkid import Array, Encoder, State, Vectors
from barkid_plugins.encoders.normalize import Normalize

Statistic = Literal["mean", "variance", "entropy", "min", "max", "median", "kurtosis"]


@attrs.frozen(kw_only=True)
class LateStatistics(Encoder):
    """Replace each named block, a histogram, with a few statistics of its values.

    A block of one or two values is kept whole. The statistics differ in scale: `standardize` them next.

    Args:
        statistics: which to take, in order. Entropy is in bits, and kurtosis is the excess over a Gaussian's.
        norm: the length of each histogram to make 1 first. The paper gives none, so this is reconstructed: it
            finds the mean useful, and under "l1" the mean is a constant.
    """

    citation = "Ratajczak, Bertrand, Crispim-Junior and Tougne 2019, Efficient Bark Recognition in the Wild"

    statistics: tuple[Statistic, ...] = attrs.field(
        default=("mean", "variance", "entropy", "min", "max", "median", "kurtosis")
    )
    norm: Literal["l1", "l2", "none"] = "l2"

    @statistics.validator
    def _check_statistics(self, _attribute: object, names: tuple[str, ...]) -> None:
        if not names or len(set(names)) < len(names):
            raise ValueError(f"'statistics' must name one or more statistics, each once: {list(names)}")

    def encode(self, feature: Vectors, state: State) -> Vectors:
        blocks = feature.split().items()
        return Vectors.from_blocks({name: self._summarise(block) for name, block in blocks})

    def _summarise(self, histograms: Array) -> Array:
        if histograms.shape[1] <= 2:
            return histograms
        values = Normalize(norm=self.norm).encode(Vectors(histograms), {}).values.astype(np.float64)
        return np.stack([_STATISTICS[name](values, axis=1) for name in self.statistics], axis=1)


def _entropy(values: Array, axis: int) -> Array:
    totals = np.abs(values).sum(axis=axis, keepdims=True)
    shares = np.abs(values) / np.where(totals > 0, totals, 1)
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=axis)


def _kurtosis(values: Array, axis: int) -> Array:
    """0 for a flat histogram, which has none."""
    squares = (values - values.mean(axis=axis, keepdims=True)) ** 2
    variance = squares.mean(axis=axis)
    return (
        np.divide(
            (squares**2).mean(axis=axis), variance**2, out=np.full_like(variance, 3), where=variance > 0
        )
        - 3
    )


_STATISTICS: dict[Statistic, Callable[..., Array]] = {
    "mean": np.mean,
    "variance": np.var,
    "entropy": _entropy,
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "kurtosis": _kurtosis,
}
