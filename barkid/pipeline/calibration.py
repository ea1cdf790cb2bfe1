"""Turn scores into confidences and shortlists that mean what they say."""

from typing import Literal

import attrs
import numpy as np

from barkid.contracts.components import Classifier
from barkid.contracts.features import Array, State
from barkid.contracts.learning import Labelled
from barkid.pipeline.checked import checked_state
from barkid.pipeline.sources import evenly
from barkid.pipeline.verdict import OpenSet
from barkid.recipes.registry import blaming

COVERAGE = 0.9

FEWEST_TO_CALIBRATE = 10
"""With fewer out-of-fold answers, each is skewed by its own absence from training, and none bounds a shortlist."""

SMALLEST_PROBABILITY = 1e-6
_ROWS_TO_GUESS_FROM = 16
_MOST_ROWS_FOR_OPEN_SET = 5000
_FEW_SPECIES, _SPECIES_REFITS = 10, 4


@attrs.frozen
class Calibration:
    """Confidences are softmax(scores / temperature). The shortlist has those at or above `threshold`.

    `photos` counts the out-of-fold answers behind both, and `accuracy` is their top-1. With none, the
    confidences are a guess and the shortlist holds every species.
    """

    temperature: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))
    threshold: float = 0.0
    photos: int = 0
    accuracy: float | None = None
    left_out: Literal["trees", "sources"] = "trees"
    open_set: OpenSet = attrs.field(factory=OpenSet)

    def leaving_out(self, training: Labelled) -> Calibration:
        return attrs.evolve(self, left_out="trees" if training.sources is None else "sources")

    def tempered(self, scores: Array) -> Array:
        return np.asarray(scores, dtype=np.float64) / self.temperature

    def log_confidences(self, scores: Array) -> Array:
        return log_softmax(self.tempered(scores))


@attrs.frozen(eq=False)
class CalibratedClassifier:
    classifier: Classifier
    state: State
    species_count: int
    calibration: Calibration = attrs.field(factory=Calibration)

    @classmethod
    def fit(
        cls,
        classifier: Classifier,
        training: Labelled,
        *,
        calibrated: bool,
        held_out: Array | None = None,
        species: tuple[str, ...] = (),
    ) -> tuple[CalibratedClassifier, Array]:
        """Also gives its out-of-fold scores, with NaN in rows that were never held out.

        `held_out` stands in for the classifier's own out-of-fold scores, where its vectors have seen the labels.
        Given the `species`, it also learns what a photo of any other looks like.
        """
        shape = (len(training.labels), training.species_count)
        scores = np.full(shape, np.nan, dtype=np.float32) if held_out is None else held_out
        with blaming(classifier):
            if calibrated and held_out is None:
                state, scores = classifier.fit_with_held_out(training)
                if scores.shape != shape:
                    raise ValueError(f"it gave out-of-fold scores of shape {scores.shape}, not {shape}")
                scores = _additive(classifier, scores)
            else:
                state = classifier.fit(training)
            fitted = cls(classifier, checked_state(state), training.species_count)
        usable = evenly(
            scorable(scores, training.labels) & training.original, training.sources, training.seed
        )
        if usable.sum() < FEWEST_TO_CALIBRATE:
            # A guess: the temperature at which the usual lead makes for modest confidence.
            calibration = Calibration(_usual_lead(fitted.scores(training.vectors[:_ROWS_TO_GUESS_FROM])))
            return attrs.evolve(fitted, calibration=calibration), np.full(shape, np.nan, dtype=np.float32)
        calibration = calibrate(scores[usable], training.labels[usable])
        fitted = attrs.evolve(fitted, calibration=calibration.leaving_out(training))
        if species:
            lacked = _without_each_species(classifier, training) if held_out is None else None
            fitted = fitted.with_open_set(scores[usable], training.labels[usable], species, lacked)
        return fitted, np.where(usable[:, None], scores, np.nan)

    def with_open_set(
        self,
        scores: Array,
        labels: Array,
        species: tuple[str, ...],
        lacked: tuple[Array, Array] | None = None,
    ) -> CalibratedClassifier:
        """From out-of-fold scores. With its own species struck out, each row stands for one that is `lacked`."""
        rows = slice(None, None, -(-len(labels) // _MOST_ROWS_FOR_OPEN_SET))
        if len(species) < 3:
            return self
        if lacked is None:
            struck = np.where(labels[rows, None] == np.arange(len(species)), -np.inf, scores[rows])
            # The rest of a set of probabilities would give the gap away.
            lacked = struck if self.classifier.scores == "margin" else log_softmax(struck), labels[rows]
        tempered = self.calibration.tempered
        open_set = OpenSet.fit(tempered(scores[rows]), tempered(lacked[0]), lacked[1], species)
        return attrs.evolve(self, calibration=attrs.evolve(self.calibration, open_set=open_set))

    def scores(self, vectors: Array) -> Array:
        """The classifier's scores, on a scale on which they can be calibrated."""
        with blaming(self.classifier):
            scores = np.asarray(self.classifier.score(vectors, self.state))
            if (
                scores.shape != (expected := (len(vectors), self.species_count))
                or not np.isfinite(scores).all()
            ):
                raise ValueError(f"it must give finite scores of shape {expected}, and gave {scores.shape}")
        return _additive(self.classifier, scores)

    def log_confidences(self, vectors: Array) -> Array:
        return self.calibration.log_confidences(self.scores(vectors))


def scorable(scores: Array, labels: Array) -> Array:
    """The rows that were held out, of a fold that knew their species and another."""
    finite = np.isfinite(scores)
    return finite[np.arange(len(labels)), labels] & (finite.sum(axis=1) > 1)


def _without_each_species(classifier: Classifier, training: Labelled) -> tuple[Array, Array] | None:
    """Scores and labels of rows whose species was left out of the fit.

    Only for a few species, each of which is scored by its difference from the rest: striking one out of the
    scores would then make strangers look far easier to tell than they are.
    """
    if not 3 <= training.species_count <= _FEW_SPECIES:
        return None
    chosen = np.random.default_rng(training.seed).permutation(training.species_count)[:_SPECIES_REFITS]
    scores = np.full((len(training.labels), training.species_count), -np.inf)
    for label in chosen:
        own = training.labels == label
        others, columns = training.subset(np.flatnonzero(~own))
        with blaming(classifier):
            refitted = CalibratedClassifier(classifier, classifier.fit(others), len(columns))
        scores[np.ix_(own, columns)] = refitted.scores(training.vectors[own])
    rows = np.isin(training.labels, chosen) & training.original
    return (scores[rows], training.labels[rows]) if rows.any() else None


def _additive(classifier: Classifier, scores: Array) -> Array:
    if classifier.scores != "probability":
        return scores
    return np.where(np.isfinite(scores), np.log(np.maximum(scores, SMALLEST_PROBABILITY)), scores)


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def calibrate(scores: Array, labels: Array) -> Calibration:
    """Fit on one or more rows of out-of-fold scores, with -inf for species that a fold did not know."""
    from scipy.optimize import minimize_scalar

    scores = scores.astype(np.float64)
    rows = np.arange(len(labels))
    wrong = scores.copy()
    wrong[rows, labels] = -np.inf
    rivals = wrong.argmax(axis=1)
    # As in Platt's scaling, n right answers earn a confidence of (n + 1) / (n + 2), not of 1.
    doubt = 1 / (len(labels) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(scores / np.exp(log_temperature))
        return float(-((1 - doubt) * logs[rows, labels] + doubt * logs[rows, rivals]).mean())

    middle = np.log(_usual_lead(scores))
    temperature = float(np.exp(minimize_scalar(loss, bounds=(middle - 9, middle + 9), method="bounded").x))
    threshold = shortlist_threshold(log_softmax(scores / temperature), labels)
    return Calibration(temperature, threshold, len(labels), float((scores.argmax(axis=1) == labels).mean()))


def shortlist_threshold(logs: Array, labels: Array) -> float:
    """By split conformal prediction, from out-of-fold log-confidences."""
    of_truth = np.sort(np.exp(logs[np.arange(len(labels)), labels]))
    may_miss = int((len(labels) + 1) * (1 - COVERAGE) + 1e-9)
    return float(of_truth[may_miss - 1]) if may_miss else 0.0


def _usual_lead(scores: Array) -> float:
    best = np.sort(scores, axis=1)[:, -2:]
    leads = best[:, 1] - best[:, 0]
    return float(np.median(leads[leads > 0])) if (leads > 0).any() else 1.0
