"""What an evaluation gives back."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations
from typing import Any

import attrs

from barkid.data.records import Photo
from barkid.evaluation.clef import ClefScore
from barkid.evaluation.comparing import Comparison, difference
from barkid.evaluation.curves import Point
from barkid.evaluation.metrics import Metrics, Prediction
from barkid.recipes.recipe import Recipe
from barkid.taxa.lookup import Taxa


@attrs.frozen
class Cost:
    """Of the first fold's model, whose size is None if it cannot be saved.

    `seconds_a_photo` is CPU time from the decoded photo to its scores; with several organs, their mean.
    """

    model_bytes: int | None
    seconds_a_photo: float


@attrs.frozen(eq=False)
class LeftOut:
    """The figures on one data set or source, if any of its photos could be scored; and those that could not."""

    per_photo: Metrics | None
    not_scored: tuple[Photo, ...] = attrs.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        figures = self.per_photo.to_dict() if self.per_photo else {"n_test": 0}
        return figures | {"not_scored": _counted(self.not_scored)}


def _counted(photos: Sequence[Photo]) -> dict[str, int]:
    return {"photos": len(photos), "species": len({photo.species for photo in photos})}


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """One recipe's or model's figures. `features` is the length of its vectors.

    `per_tree` is None without tree ids, and `clef` (the score S, by image type) is empty without authors.
    Where data sets or sources are left out, `not_scored` are the photos whose species their fold did not know.
    `training_trees` counts each species' trees that any fold trained on, and is empty for a saved model.
    `known_as` has a saved model's own name for each of the data's species.
    """

    name: str
    recipe: Recipe
    features: int
    per_photo: Metrics
    per_organ: Mapping[str, Metrics]
    per_tree: Metrics | None
    left_out: Mapping[str, LeftOut]
    clef: tuple[ClefScore, ...]
    cost: Cost | None
    curve: tuple[Point, ...]
    predictions: tuple[Prediction, ...] = attrs.field(repr=False)
    tree_predictions: tuple[Prediction, ...] = attrs.field(repr=False)
    not_scored: tuple[Photo, ...] = attrs.field(repr=False)
    training_trees: Mapping[str, int] = attrs.field(repr=False)
    known_as: Mapping[str, str] = attrs.field(repr=False)
    taxa: Taxa = attrs.field(repr=False)

    @property
    def levels(self) -> Mapping[str, Metrics]:
        """The figures per photo; per photo of each organ, where there are several; and per tree."""
        found = {"photo": self.per_photo}
        if len(self.per_organ) > 1:
            found |= {f"{organ} photo": metrics for organ, metrics in self.per_organ.items()}
        return found | ({"tree": self.per_tree} if self.per_tree else {})

    def to_dict(self) -> dict[str, Any]:
        left_out = {name: each.to_dict() for name, each in self.left_out.items()}
        return {
            "recipe": self.name,
            "features": self.features,
            **self.per_photo.to_dict(),
            "per_organ": {organ: metrics.to_dict() for organ, metrics in self.per_organ.items()},
            "per_tree": self.per_tree and self.per_tree.to_dict(),
            **({"clef": [attrs.asdict(each) for each in self.clef]} if self.clef else {}),
            **(attrs.asdict(self.cost) if self.cost else {}),
            **({"left_out": left_out} if left_out else {}),
            **({"not_scored": _counted(self.not_scored)} if left_out or self.not_scored else {}),
            **({"curve": [point.to_dict() for point in self.curve]} if self.curve else {}),
        }


@attrs.frozen(eq=False, kw_only=True)
class Evaluation:
    """Scores on the same folds. `shared_with_training` counts the scored photos whose tree was trained on.

    `trees` counts each species' trees, whether trained on or scored, and `data` names the data sets.
    `leaky` is None where it cannot be told, as for a saved model that kept no record of its photos.
    """

    results: tuple[Score, ...]
    protocol: str
    leaky: bool | None
    shared_with_training: int
    seed: int
    notes: tuple[str, ...]
    trees: Mapping[str, int] = attrs.field(repr=False)
    data: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        """The results' names, with their places added to those that are alike."""
        names = Counter(score.name for score in self.results)
        return [
            f"{score.name} ({place})" if names[score.name] > 1 else score.name
            for place, score in enumerate(self.results, 1)
        ]

    @property
    def taxa(self) -> Taxa:
        """With the names that saved models bring."""
        return reduce(operator.or_, (score.taxa for score in self.results))

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        """Every two results in their order, tested by tree and corrected for the number of pairs."""
        pairs = list(combinations(zip(self.labels, self.results, strict=True), 2))
        return tuple(
            Comparison((one, other), difference(first.predictions, second.predictions, self.seed, len(pairs)))
            for (one, first), (other, second) in pairs
        )

    def to_dict(self) -> dict[str, Any]:
        """What `barkid evaluate --format json` prints."""
        return {
            "results": [score.to_dict() for score in self.results],
            "comparisons": [each.to_dict() for each in self.comparisons],
            "protocol": self.protocol,
            "leaky": self.leaky,
            "shared_with_training": self.shared_with_training,
            "seed": self.seed,
            "notes": list(self.notes),
        }
