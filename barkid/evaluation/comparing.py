"""Whether one recipe's lead over another is more than noise."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.evaluation.metrics import Prediction

LEVEL = 0.05

_FLIPS = 20_000
_FLIPS_A_PAIR, _MOST_FLIPS = 200, 200_000  # a correction for many pairs looks further into the tail
_CELLS_AT_ONCE = 2**21
_DECIMALS = 10  # so that equal means tie, in whatever order they were summed


@attrs.frozen
class Difference:
    """A lead in top-1, its 95% interval, and the two-sided p-value of there being none."""

    lead: float
    interval: tuple[float, float]
    p: float

    @property
    def beyond_noise(self) -> bool:
        return self.p < LEVEL

    def __neg__(self) -> Difference:
        return Difference(0 - self.lead, (0 - self.interval[1], 0 - self.interval[0]), self.p)


@attrs.frozen
class Comparison:
    """The first recipe's top-1 less the second's. `difference` is None if they answered no photo in common."""

    recipes: tuple[str, str]
    difference: Difference | None

    def leader_first(self) -> Comparison:
        if self.difference and self.difference.lead < 0:
            return Comparison(self.recipes[::-1], -self.difference)
        return self

    def to_dict(self) -> dict[str, Any]:
        gap = self.difference
        return {
            "recipes": list(self.recipes),
            "difference": gap.lead if gap else None,
            "interval": list(gap.interval) if gap else None,
            "p": gap.p if gap else None,
        }


def difference(
    first: Sequence[Prediction], second: Sequence[Prediction], seed: int = 0, pairs: int = 1
) -> Difference | None:
    """`paired_test` on the photos that both answered; None if there are none. Repeats are averaged."""
    right: list[dict[Photo, list[bool]]] = [{}, {}]
    for of_photo, predictions in zip(right, (first, second), strict=True):
        for each in predictions:
            of_photo.setdefault(each.photo, []).append(each.rank == 1)
    groups = {each.photo: each.group for each in first if each.photo in right[1]}
    if not groups:
        return None
    leads = np.array([fmean(right[0][photo]) - fmean(right[1][photo]) for photo in groups])
    return paired_test(leads, np.array(list(groups.values())), seed, pairs)


def paired_test(leads: Array, groups: Array, seed: int = 0, pairs: int = 1) -> Difference:
    """A sign-flip permutation test of the mean of `leads`, in which each tree flips as a whole.

    Ties count half (the mid-p value), or a few trees would make it too cautious. The interval holds the leads
    that the test does not reject. Both are corrected for there being so many `pairs`, as by Bonferroni.
    """
    trees = np.unique(groups, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(trees, leads), np.bincount(trees)])
    count = min(max(_FLIPS, _FLIPS_A_PAIR * pairs), _MOST_FLIPS)
    flipped = np.concatenate([flips @ totals for flips in _flips(len(totals), count, seed)])
    # A flip is more extreme than the data for just those leads that lie between the mean of the flipped trees
    # and the mean of the rest. Flipping none or all ties for any lead.
    sides = np.stack([flipped, totals.sum(axis=0) - flipped])
    sides = sides[:, (sides[:, :, 1] > 0).all(axis=0)]
    low, high = np.sort(np.round(sides[:, :, 0] / sides[:, :, 1], _DECIMALS), axis=0)
    always_tied = len(flipped) - len(low)
    beyond = np.count_nonzero((low < 0) & (high > 0)) + np.count_nonzero((low <= 0) & (high >= 0))
    lead = float(np.mean(leads))
    p = (beyond + always_tied) / 2 / len(flipped) if round(lead, _DECIMALS) else 1.0
    tail = int(np.ceil(LEVEL / pairs * len(flipped) - always_tied / 2)) - 1
    interval = (-1.0, 1.0) if tail < 0 else (float(np.sort(low)[tail]), float(np.sort(high)[-1 - tail]))
    return Difference(lead, interval, min(1.0, float(p) * pairs))


def _flips(trees: int, count: int, seed: int) -> Iterator[Array]:
    """Rows of 0 and 1: all that there are, or else the data's own and a random sample."""
    if trees < count.bit_length():
        yield np.arange(2**trees)[:, None] >> np.arange(trees) & 1
        return
    yield np.zeros((1, trees))
    random, step = np.random.default_rng(seed), max(1, _CELLS_AT_ONCE // trees)
    for start in range(1, count, step):
        packed = random.integers(256, size=(min(step, count - start), -(-trees // 8)), dtype=np.uint8)
        yield np.unpackbits(packed, axis=1, count=trees)
