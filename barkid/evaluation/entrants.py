"""A recipe or a saved model in an evaluation: its answers fold by fold, and then its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import attrs

from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.evaluation.clef import score_predictions
from barkid.evaluation.costs import feature_count, measure_cost
from barkid.evaluation.curves import FoldCurve, learning_curve
from barkid.evaluation.metrics import TOP_K, Metrics, Prediction, measure
from barkid.evaluation.scores import Cost, LeftOut, Score
from barkid.evaluation.splits import Fold
from barkid.model import Model
from barkid.pipeline.aggregation import UNCALIBRATED
from barkid.pipeline.grouped import GroupedPhotos
from barkid.pipeline.prediction import PhotoPrediction
from barkid.recipes.recipe import Recipe
from barkid.runtime.context import RunContext
from barkid.taxa.labels import match_labels
from barkid.taxa.lookup import Taxa
from barkid.training import fit_model, prepare

_PHOTOS_AT_ONCE = 512


@attrs.frozen(kw_only=True)
class Wanted:
    """What to measure beside the rankings. With `known_only`, photos of species that a model lacks are set aside."""

    calibration: bool
    costs: bool
    curve: bool
    known_only: bool


@attrs.define(eq=False)
class Entrant:
    """`photos` are those that it takes."""

    name: str
    recipe: Recipe
    photos: set[Photo]
    saved: Model | None
    wanted: Wanted
    known_as: Mapping[str, str]
    _predictions: list[Prediction] = attrs.field(init=False, factory=list)
    _tree_predictions: list[Prediction] = attrs.field(init=False, factory=list)
    _not_scored: list[Prediction] = attrs.field(init=False, factory=list)
    _training_trees: set[tuple[str, int]] = attrs.field(init=False, factory=set)
    _curves: list[FoldCurve] = attrs.field(init=False, factory=list)
    _features: int = attrs.field(init=False, default=0)
    _cost: Cost | None = attrs.field(init=False, default=None)

    @classmethod
    def of(
        cls, name: str, recipe: Recipe, photos: Sequence[Photo], saved: Model | None, wanted: Wanted
    ) -> Entrant:
        ready, taken = prepare(recipe, photos)
        labels = (str(photo.species) for photo in taken)
        known_as = match_labels(labels, saved.species, saved.taxa).mapping if saved else {}
        return cls(name, ready, set(taken), saved, wanted, known_as)

    def afresh(self) -> Entrant:
        """Without any answers."""
        return attrs.evolve(self)

    @property
    def calibrated(self) -> bool:
        return self.wanted.calibration or self.saved is not None

    def run(self, fold: Fold, grouped: GroupedPhotos, context: RunContext) -> None:
        test = self._share_of(grouped, fold.scored)
        if not test.photos:
            return
        training = self._share_of(grouped, () if self.saved else fold.learn)
        if not self.saved and not training.photos:
            advice = "Mark some as train, or pass --ignore-split."
            advice = f"Only {fold.left_out} has photos for it." if fold.left_out else advice
            raise DataError(f"No photo is left to train {self.name} on. {advice}")
        model = self.saved or fit_model(self.recipe, training, context, calibrated=self.calibrated)
        answers, of_trees = self._answer(model, test, fold, context)
        self._not_scored += [each for each in answers if not self._counts(each)]
        self._predictions += (scored := list(filter(self._counts, answers)))
        self._tree_predictions += filter(self._counts, of_trees)
        self._training_trees.update(
            (str(photo.species), group) for photo, group in zip(training.photos, training.groups, strict=True)
        )
        if not self._features:
            self._features = feature_count(model, test.photos[0], context)
            self._cost = measure_cost(model, test.photos, context) if self.wanted.costs else None

        def with_fewer(trees: GroupedPhotos) -> list[Prediction]:
            smaller = fit_model(self.recipe, trees, context, calibrated=False)
            return list(filter(self._counts, self._answer(smaller, test, fold, context)[0]))

        if self.wanted.curve and not self.saved:
            self._curves.append(FoldCurve.of(training, scored, with_fewer, context.seed + fold.number))

    def _share_of(self, grouped: GroupedPhotos, rows: Iterable[int]) -> GroupedPhotos:
        return grouped.take([row for row in rows if grouped.photos[row] in self.photos])

    def _counts(self, prediction: Prediction) -> bool:
        return prediction.rank is not None or not self.wanted.known_only

    def _answer(
        self, model: Model, test: GroupedPhotos, fold: Fold, context: RunContext
    ) -> tuple[list[Prediction], list[Prediction]]:
        """For each photo, and for each tree that has an id."""
        organs = model.trained_on.organs
        predicted: list[PhotoPrediction] = []
        for start in range(0, len(test.photos), _PHOTOS_AT_ONCE):
            predicted += model.predict(test.photos[start : start + _PHOTOS_AT_ONCE], context)

        def answer(rows: Sequence[int]) -> Prediction:
            photo, group = test.photos[rows[0]], int(test.groups[rows[0]])
            whole = model.aggregate([predicted[row] for row in rows], top_k=len(model.species))
            truth = self.known_as.get(str(photo.species), photo.species)
            if (
                self.wanted.known_only
                and organs
                and {test.photos[row].organ for row in rows}.isdisjoint({None, *organs})
            ):
                truth = None
            ranked = [each.species for each in whole.candidates]
            result = attrs.evolve(
                whole,
                candidates=whole.candidates[:TOP_K],
                by_organ={key: candidates[:TOP_K] for key, candidates in whole.by_organ.items()},
                notes=tuple(note for note in whole.notes if self.calibrated or note != UNCALIBRATED),
            )
            rank = ranked.index(truth) + 1 if truth in ranked else None
            return Prediction(
                photo, group, rank, truth in result.shortlist, result, fold.number, fold.left_out
            )

        trees: dict[tuple[str | None, str], list[int]] = defaultdict(list)
        for row, photo in enumerate(test.photos):
            if photo.tree:
                trees[photo.species, photo.tree].append(row)
        return [answer([row]) for row in range(len(predicted))], list(map(answer, trees.values()))

    def score(self, seed: int) -> Score:
        def figures(predictions: Sequence[Prediction]) -> Metrics:
            return measure(predictions, calibrated=self.calibrated, seed=seed)

        predictions, trees = self._predictions, self._tree_predictions
        if not predictions and self._not_scored:
            raise DataError(
                f"{self.name} cannot be scored: no photo that was left out is of a species that it had learned. "
                "Check that the data sets spell their species alike, or split by tree."
            )
        if not predictions:
            raise DataError(f"None of the test photos is of an organ that {self.name} takes.")
        organs = sorted({each.photo.organ for each in predictions if each.photo.organ})
        left_out = {}
        for name in sorted({each.left_out for each in (*predictions, *self._not_scored) if each.left_out}):
            own = [each for each in predictions if each.left_out == name]
            aside = [each.photo for each in self._not_scored if each.left_out == name]
            left_out[name] = LeftOut(figures(own) if own else None, tuple(aside))
        return Score(
            name=self.name,
            recipe=self.recipe,
            features=self._features,
            per_photo=figures(predictions),
            per_organ={
                organ: figures([each for each in predictions if each.photo.organ == organ])
                for organ in organs
            },
            per_tree=figures(trees) if trees else None,
            left_out=left_out if self.wanted.known_only else {},
            clef=score_predictions(predictions) if predictions[0].photo.author else (),
            cost=self._cost,
            curve=learning_curve(self._curves, seed),
            predictions=tuple(predictions),
            tree_predictions=tuple(trees),
            not_scored=tuple(dict.fromkeys(each.photo for each in self._not_scored)),
            training_trees=Counter(species for species, _ in self._training_trees),
            known_as=self.known_as,
            taxa=self.saved.taxa if self.saved else Taxa(),
        )
