"""Figures from predictions."""

from collections.abc import Sequence
from statistics import fmean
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
    for a species that the model does not know. `group` numbers the tree."""

    photo: Photo
    group: int
    rank: int | None
    in_shortlist: bool
    result: Result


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


@attrs.frozen
class Difference:
    """A lead in top-1, with its 95% interval from resampling trees, the same ones for both sides."""

    lead: float
    interval: tuple[float, float]

    @property
    def beyond_noise(self) -> bool:
        return not self.interval[0] <= 0 <= self.interval[1]


def measure(predictions: Sequence[Prediction], *, calibrated: bool, seed: int = 0) -> Metrics:
    ranks = np.array([each.rank or np.inf for each in predictions])
    right = ranks == 1
    groups = np.array([each.group for each in predictions])
    species = np.unique([str(each.photo.species) for each in predictions], return_inverse=True)[1]
    metrics = Metrics(
        n_test=len({each.photo for each in predictions}),
        n_trees=len(np.unique(groups)),
        top_k=tuple(float((ranks <= k).mean()) for k in range(1, TOP_K + 1)),
        balanced=float((np.bincount(species, right) / np.bincount(species)).mean()),
        interval=_accuracy_interval(right, groups, seed),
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


def _accuracy_interval(right: Array, groups: Array, seed: int) -> tuple[float, float]:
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


def difference(first: Sequence[Prediction], second: Sequence[Prediction], seed: int = 0) -> Difference | None:
    """How far the first's top-1 is above the second's on the photos that both answered; None if there are none."""
    right: list[dict[Photo, list[bool]]] = [{}, {}]
    for of_photo, predictions in zip(right, (first, second), strict=True):
        for each in predictions:
            of_photo.setdefault(each.photo, []).append(each.rank == 1)
    groups = {each.photo: each.group for each in first if each.photo in right[1]}
    if not groups:
        return None
    leads = np.array([fmean(right[0][photo]) - fmean(right[1][photo]) for photo in groups])
    return Difference(float(leads.mean()), tree_interval(leads, np.array(list(groups.values())), seed))
