"""What an evaluation gives back."""

from collections.abc import Mapping
from typing import Any

import attrs

from barkid.evaluation.clef import ClefScore
from barkid.evaluation.metrics import Metrics, Prediction
from barkid.recipes.recipe import Recipe


@attrs.frozen
class Cost:
    """Of the first fold's model, whose size is None if it cannot be saved.

    `seconds_a_photo` is CPU time from the decoded photo to its scores; with several organs, their mean.
    """

    model_bytes: int | None
    seconds_a_photo: float


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """One recipe's or model's figures. `features` is the length of its vectors.

    `per_tree` is None without tree ids, and `clef` (the score S, by image type) is empty without authors.
    """

    name: str
    recipe: Recipe
    features: int
    per_photo: Metrics
    per_organ: Mapping[str, Metrics]
    per_tree: Metrics | None
    clef: tuple[ClefScore, ...]
    cost: Cost | None
    predictions: tuple[Prediction, ...] = attrs.field(repr=False)
    tree_predictions: tuple[Prediction, ...] = attrs.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "recipe": self.name,
            "features": self.features,
            **self.per_photo.to_dict(),
            "per_organ": {organ: metrics.to_dict() for organ, metrics in self.per_organ.items()},
            "per_tree": self.per_tree and self.per_tree.to_dict(),
            **({"clef": [attrs.asdict(each) for each in self.clef]} if self.clef else {}),
            **(attrs.asdict(self.cost) if self.cost else {}),
        }


@attrs.frozen(eq=False, kw_only=True)
class Evaluation:
    """Scores on the same folds. `shared_with_training` counts the scored photos whose tree was trained on.

    `trees` counts each species' trees, whether trained on or scored.
    """

    results: tuple[Score, ...]
    protocol: str
    leaky: bool
    shared_with_training: int
    seed: int
    notes: tuple[str, ...]
    trees: Mapping[str, int] = attrs.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `barkid evaluate --format json` prints."""
        facts = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("trees"))
        return facts | {"results": [score.to_dict() for score in self.results], "notes": list(self.notes)}
