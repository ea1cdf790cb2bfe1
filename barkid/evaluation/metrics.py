"""Figures from predictions."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.pipeline.results import Result

TOP_K = 10
_RESAMPLES = 2000
_CALIBRATION_BINS = 10


@attrs.frozen(eq=False)
class Prediction:
    """The answer for a photo, or for the tree of which `photo` is the first. `rank` counts from 1, and is None
    for a species that the model does not know. `group` numbers the tree. `fold` counts from 1 in each repeat,
    and `left_out` is the value of a column, such as a source, that the fold has to itself."""

    photo: Photo
    group: int
    rank: int | None
    in_shortlist: bool
    result: Result
    fold: int = 1
    left_out: str | None = None


@attrs.frozen(kw_only=True)
class Metrics:
    """Fractions, whatever the status. `interval` is top-1's 95% interval, from resampling trees.

    `balanced` is the mean of the species' top-1. The last four are None without calibration.
    """

    n_test: int
    n_trees: int
    top_k: tuple[float, ...]
    balanced: float
    interval: tuple[float, float]
    calibration_error: float | None = None
    shortlist_coverage: float | None = None
    shortlist_length: float | None = None
    unknown: float | None = None

    @property
    def top1(self) -> float:
        return self.top_k[0]

    @property
    def top5(self) -> float:
        return self.top_k[4]

    def to_dict(self) -> dict[str, Any]:
        fields = attrs.asdict(self) | {"interval": list(self.interval)}
        return {f"top{k}": value for k, value in enumerate(fields.pop("top_k"), 1)} | fields


def measure(predictions: Sequence[Prediction], *, calibrated: bool, seed: int = 0) -> Metrics:
    ranks = np.array([each.rank or np.inf for each in predictions])
    right = ranks == 1
    species = np.unique([str(each.photo.species) for each in predictions], return_inverse=True)[1]
    metrics = Metrics(
        n_test=len({each.photo for each in predictions}),
        n_trees=len({each.group for each in predictions}),
        top_k=tuple(float((ranks <= k).mean()) for k in range(1, TOP_K + 1)),
        balanced=float((np.bincount(species, right) / np.bincount(species)).mean()),
        interval=top1_interval(predictions, seed),
    )
    if not calibrated:
        return metrics
    confidences = np.array([each.result.candidates[0].confidence for each in predictions])
    return attrs.evolve(
        metrics,
        calibration_error=calibration_error(confidences, right),
        shortlist_coverage=float(np.mean([each.in_shortlist for each in predictions])),
        shortlist_length=float(np.mean([len(each.result.shortlist) for each in predictions])),
        unknown=float(np.mean([each.result.status == "unknown" for each in predictions])),
    )


def top1_interval(predictions: Sequence[Prediction], seed: int) -> tuple[float, float]:
    right = np.array([each.rank == 1 for each in predictions])
    groups = np.array([each.group for each in predictions])
    if right.any() and not right.all():
        return tree_interval(right, groups, seed)
    # Resampling cannot doubt a clean sweep, so this is the exact binomial interval for so many trees.
    bound = 0.025 ** (1 / len(np.unique(groups)))
    return (bound, 1.0) if right.all() else (0.0, 1 - bound)


def tree_interval(values: Array, groups: Array, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of the mean of `values`. Whole trees are resampled, as their photos err together."""
    trees = np.unique(groups, return_inverse=True)[1]
    sums, counts = np.bincount(trees, values), np.bincount(trees)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / counts[draw].sum() for draw in draws], [0.025, 0.975])
    return float(low), float(high)


def reliability(confidences: Array, right: Array) -> tuple[Array, Array, Array]:
    """For each tenth of the confidence scale that has answers: their mean confidence, accuracy and number."""
    bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    bins = np.unique(bins, return_inverse=True)[1]
    counts = np.bincount(bins)
    return np.bincount(bins, confidences) / counts, np.bincount(bins, right) / counts, counts


def calibration_error(confidences: Array, right: Array) -> float:
    """The expected calibration error."""
    claimed, achieved, counts = reliability(confidences, right)
    return float(np.average(np.abs(claimed - achieved), weights=counts))
