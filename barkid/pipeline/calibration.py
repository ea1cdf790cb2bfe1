"""Turn scores into confidences and shortlists that mean what they say."""

from typing import Literal

import attrs
import numpy as np

from barkid.contracts.components import Classifier
from barkid.contracts.features import Array, State
from barkid.contracts.learning import Labelled
from barkid.pipeline.checked import checked_state
from barkid.pipeline.verdict import OpenSet
from barkid.recipes.registry import blaming

COVERAGE = 0.9

FEWEST_TO_CALIBRATE = 10
"""With fewer out-of-fold answers, each is skewed by its own absence from training, and none bounds a shortlist."""

_SMALLEST_PROBABILITY = 1e-6
_ROWS_TO_GUESS_FROM = 16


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
        cls, classifier: Classifier, training: Labelled, *, calibrated: bool, held_out: Array | None = None
    ) -> tuple["CalibratedClassifier", Array]:
        """Also gives its out-of-fold log-confidences, with NaN in rows that were never held out.

        `held_out` stands in for the classifier's own out-of-fold scores, where its vectors have seen the labels.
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
        finite = np.isfinite(scores)
        usable = finite[np.arange(shape[0]), training.labels] & (finite.sum(axis=1) > 1) & training.original
        confidences = np.full(shape, np.nan, dtype=np.float32)
        if usable.sum() >= FEWEST_TO_CALIBRATE:
            calibration = calibrate(scores[usable], training.labels[usable])
            confidences[usable] = calibration.log_confidences(scores[usable])
        else:  # a guess: the temperature at which the usual lead makes for modest confidence
            calibration = Calibration(_usual_lead(fitted.scores(training.vectors[:_ROWS_TO_GUESS_FROM])))
        return attrs.evolve(fitted, calibration=calibration), confidences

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


def _additive(classifier: Classifier, scores: Array) -> Array:
    if classifier.scores != "probability":
        return scores
    return np.where(np.isfinite(scores), np.log(np.maximum(scores, _SMALLEST_PROBABILITY)), scores)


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
    of_truth = np.sort(np.exp(log_softmax(scores / temperature)[rows, labels]))
    may_miss = int((len(labels) + 1) * (1 - COVERAGE) + 1e-9)  # split conformal prediction
    threshold = float(of_truth[may_miss - 1]) if may_miss else 0.0
    return Calibration(temperature, threshold, len(labels), float((scores.argmax(axis=1) == labels).mean()))


def _usual_lead(scores: Array) -> float:
    best = np.sort(scores, axis=1)[:, -2:]
    leads = best[:, 1] - best[:, 0]
    return float(np.median(leads[leads > 0])) if (leads > 0).any() else 1.0
