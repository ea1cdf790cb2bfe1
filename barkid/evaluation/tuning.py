"""Search recipes and parameter values by cross-validation on the training rows."""

import math
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, Literal

import attrs

from barkid.data.reading import Data, read_data
from barkid.errors import RecipeError
from barkid.evaluation.comparing import difference
from barkid.evaluation.running import evaluate
from barkid.evaluation.scores import Cost, Score
from barkid.evaluation.splits import Protocol
from barkid.files import StrPath, replacing
from barkid.recipes.parsing import RecipeSource, listed, load_recipe, load_recipes
from barkid.recipes.recipe import Recipe
from barkid.recipes.tables import inline_toml
from barkid.runtime.options import RunOptions
from barkid.training import to_score

MAX_CANDIDATES = 500

Preference = Literal["accuracy", "size", "speed"]


@attrs.frozen(eq=False)
class Trial:
    """One candidate. `ties_best` tells that it trails the most accurate by no more than noise."""

    score: Score
    cost: Cost
    ties_best: bool

    def to_dict(self) -> dict[str, Any]:
        return self.score.to_dict() | {"ties_best": self.ties_best}


@attrs.frozen(eq=False)
class Tuning:
    """The candidates, winner first."""

    trials: tuple[Trial, ...]
    protocol: str

    @property
    def winner(self) -> Recipe:
        return self.trials[0].score.recipe

    def save(self, path: StrPath) -> None:
        """Write the winner as a recipe file."""
        score = self.trials[0].score
        heading = (
            f"# The winner of {len(self.trials)} candidates: top-1 {score.per_photo.top1:.1%} in cross-validation.\n"
            "# Having been chosen by that figure, it will do a little worse on new trees.\n"
        )
        with replacing(path) as file:
            file.write((heading + attrs.evolve(self.winner, about=f"Tuned: {score.name}").to_toml()).encode())


def tune(
    data: Data,
    recipes: RecipeSource | Sequence[RecipeSource] = (),
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    overrides: Iterable[str] = (),
    folds: int = 4,
    repeats: int = 1,
    prefer: Preference = "accuracy",
    **options: Any,
) -> Tuning:
    """Try each recipe with each combination of the values in `grid`, whose keys are those of `--set`.

    `prefer` picks the most accurate, or else the smallest or quickest of those that tie with it.
    `options` are those of `train`, such as `seed` and `workers`.
    """
    dataset, overrides = read_data(data), listed(overrides)
    run: Any = {key: options[key] for key in options.keys() & RunOptions.__annotations__}
    bases, photos = to_score(load_recipes(recipes, overrides), dataset.photos, overrides, run)
    dataset = attrs.evolve(dataset, photos=photos)
    candidates = _candidates(bases, grid or {})
    with tempfile.TemporaryDirectory(prefix="barkid-tune-") as scratch:
        protocol = Protocol(folds=folds, repeats=repeats)
        evaluation = evaluate(
            dataset, candidates, protocol=protocol, calibrate=False, costs=True, scratch=scratch, **options
        )
    best = max(evaluation.results, key=lambda score: score.per_photo.top1)
    trials = []
    for score, candidate in zip(evaluation.results, candidates, strict=True):
        assert score.cost
        gap = difference(best.predictions, score.predictions, evaluation.seed)
        # The candidate as it was given: the evaluated one is narrowed to the organs that this data has.
        trials.append(
            Trial(attrs.evolve(score, recipe=candidate), score.cost, bool(gap and not gap.beyond_noise))
        )
    return Tuning(tuple(sorted(trials, key=lambda trial: _order(trial, prefer))), evaluation.protocol)


def _candidates(bases: Sequence[Recipe], grid: Mapping[str, Sequence[Any]]) -> list[Recipe]:
    count = len(bases) * math.prod(map(len, grid.values()))
    if not 0 < count <= MAX_CANDIDATES:
        raise RecipeError(
            f"That makes {count} candidates. Give each key a value, and at most {MAX_CANDIDATES} in all."
        )
    choices = [[f"{key}={inline_toml(value)}" for value in values] for key, values in grid.items()]
    return [
        load_recipe(base, chosen, name=" ".join([base.name, *chosen]))
        for base in bases
        for chosen in product(*choices)
    ]


def _order(trial: Trial, prefer: Preference) -> tuple[float, ...]:
    size, error = trial.cost.model_bytes or math.inf, -trial.score.per_photo.top1
    cost = {"accuracy": 0, "size": size, "speed": trial.cost.seconds_a_photo}[prefer]
    return (cost if trial.ties_best else math.inf, error, size)
