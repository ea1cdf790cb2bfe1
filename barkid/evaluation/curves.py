"""Learning curves: top-1 against the number of training trees a species."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import attrs
import numpy as np

from barkid.evaluation.comparing import Difference, difference
from barkid.evaluation.metrics import Prediction, top1_interval
from barkid.pipeline.grouped import GroupedPhotos


@attrs.frozen
class Gain:
    """What a point adds to the one before, which has half its trees, for the `species` that had enough for it."""

    species: int
    before: float
    difference: Difference

    @property
    def after(self) -> float:
        return self.before + self.difference.lead


@attrs.frozen
class Point:
    """Top-1 with at most `trees` training trees of each species, which gave them `mean_trees` on average."""

    trees: int
    mean_trees: float
    top1: float
    interval: tuple[float, float]
    gain: Gain | None

    def to_dict(self) -> dict[str, Any]:
        fields = attrs.asdict(self) | {"interval": list(self.interval)}
        if gain := self.gain:
            figures = {"difference": gain.difference.lead, "interval": list(gain.difference.interval)}
            fields["gain"] = {"species": gain.species, "before": gain.before, **figures}
        return fields


@attrs.frozen(eq=False)
class FoldCurve:
    """One fold's answers with 1, 2, 4, … training trees a species, the last with all.

    `trees` counts those of each species and organ.
    """

    trees: Counter[tuple[str | None, str | None]]
    answers: Sequence[Sequence[Prediction]]

    @classmethod
    def of(
        cls,
        training: GroupedPhotos,
        with_all: Sequence[Prediction],
        answer: Callable[[GroupedPhotos], Sequence[Prediction]],
        seed: int,
    ) -> FoldCurve:
        """`answer` trains on some photos and scores the fold. Each step keeps the trees of the step before."""
        order = np.random.default_rng(seed).permutation(training.groups.max() + 1)[training.groups]
        kinds = [(photo.species, photo.organ) for photo in training.photos]
        places: dict[tuple[str | None, str | None], dict[int, int]] = defaultdict(dict)
        for row in np.argsort(order):
            places[kinds[row]].setdefault(order[row], len(places[kinds[row]]))
        place = np.array([places[kind][tree] for kind, tree in zip(kinds, order, strict=True)])
        steps = range(int(place.max()).bit_length())
        fewer = [answer(training.take(np.flatnonzero(place < 2**step))) for step in steps]
        return cls(Counter({kind: len(trees) for kind, trees in places.items()}), [*fewer, with_all])

    def at(self, step: int, least: int = 0) -> list[Prediction]:
        """The answers with 2**step trees, for the species that have `least` or more."""
        answers = self.answers[min(step, len(self.answers) - 1)]
        return [each for each in answers if self.trees[each.photo.species, each.photo.organ] >= least]


def learning_curve(folds: Sequence[FoldCurve], seed: int) -> tuple[Point, ...]:
    counts = [count for fold in folds for count in fold.trees.values()]
    points = []
    for step in range(max((len(fold.answers) for fold in folds), default=0)):
        answers, trees = [each for fold in folds for each in fold.at(step)], min(2**step, max(counts))
        mean_trees = fmean(min(count, trees) for count in counts)
        gain = _gain(folds, step, seed) if step else None
        points.append(Point(trees, mean_trees, _top1(answers), top1_interval(answers, seed), gain))
    return tuple(points)


def _gain(folds: Sequence[FoldCurve], step: int, seed: int) -> Gain | None:
    before, after = ([each for fold in folds for each in fold.at(at, 2**step)] for at in (step - 1, step))
    if not (gap := difference(after, before, seed)):
        return None
    return Gain(len({each.photo.species for each in after}), _top1(before), gap)


def _top1(answers: Sequence[Prediction]) -> float:
    return fmean(each.rank == 1 for each in answers)
