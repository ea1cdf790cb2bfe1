"""A classifier together with its calibration."""

import attrs
import numpy as np

from barkid.contracts.components import Classifier
from barkid.contracts.features import Array, State
from barkid.contracts.learning import Labelled
from barkid.pipeline.bench import Bench
from barkid.pipeline.calibration import FEWEST_TO_CALIBRATE, Calibration, calibrate, guess_calibration
from barkid.pipeline.describing import checked_state

_SMALLEST_PROBABILITY = 1e-6
_ROWS_TO_GUESS_FROM = 16


@attrs.frozen(eq=False)
class Scorer:
    classifier: Classifier
    state: State
    species_count: int
    calibration: Calibration = attrs.field(factory=Calibration)

    def scores(self, vectors: Array, bench: Bench) -> Array:
        """The classifier's scores, on a scale on which they can be calibrated."""
        with bench.registry.blaming(self.classifier):
            scores = np.asarray(self.classifier.score(vectors, self.state))
            if scores.shape != (len(vectors), self.species_count) or not np.isfinite(scores).all():
                expected = (len(vectors), self.species_count)
                raise ValueError(f"it must give finite scores of shape {expected}, and gave {scores.shape}")
        return _additive(self.classifier, scores)

    def log_confidences(self, vectors: Array, bench: Bench) -> Array:
        return self.calibration.log_confidences(self.scores(vectors, bench))


def fit_scorer(
    classifier: Classifier,
    training: Labelled,
    bench: Bench,
    *,
    calibrated: bool,
    held_out: Array | None = None,
) -> tuple[Scorer, Array]:
    """The scorer, and its out-of-fold log-confidences (NaN in rows that were never held out).

    `held_out` stands in for the classifier's own out-of-fold scores, where its vectors have seen the labels.
    """
    shape = (len(training.labels), training.species_count)
    scores = np.full(shape, np.nan, dtype=np.float32) if held_out is None else held_out
    with bench.registry.blaming(classifier):
        if calibrated and held_out is None:
            state, scores = classifier.fit_with_held_out(training)
            if scores.shape != shape:
                raise ValueError(f"it gave out-of-fold scores of shape {scores.shape}, not {shape}")
            scores = _additive(classifier, scores)
        else:
            state = classifier.fit(training)
        scorer = Scorer(classifier, checked_state(state), training.species_count)
    finite = np.isfinite(scores)
    usable = finite[np.arange(shape[0]), training.labels] & (finite.sum(axis=1) > 1) & training.original
    confidences = np.full(shape, np.nan, dtype=np.float32)
    if usable.sum() >= FEWEST_TO_CALIBRATE:
        calibration = calibrate(scores[usable], training.labels[usable])
        confidences[usable] = calibration.log_confidences(scores[usable])
    else:
        calibration = guess_calibration(scorer.scores(training.vectors[:_ROWS_TO_GUESS_FROM], bench))
    return attrs.evolve(scorer, calibration=calibration), confidences


def _additive(classifier: Classifier, scores: Array) -> Array:
    if classifier.scores != "probability":
        return scores
    return np.where(np.isfinite(scores), np.log(np.maximum(scores, _SMALLEST_PROBABILITY)), scores)
