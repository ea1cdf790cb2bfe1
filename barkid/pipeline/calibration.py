"""Turn scores into confidences and shortlists that mean what they say."""

import attrs
import numpy as np

from barkid.contracts.features import Array

COVERAGE = 0.9

FEWEST_TO_CALIBRATE = 10
"""With fewer out-of-fold answers, each is skewed by its own absence from training, and none bounds a shortlist."""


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

    def log_confidences(self, scores: Array) -> Array:
        return log_softmax(np.asarray(scores, dtype=np.float64) / self.temperature)


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def guess_calibration(scores: Array) -> Calibration:
    """For want of out-of-fold scores: a temperature at which the usual lead makes for modest confidence."""
    return Calibration(temperature=_usual_lead(scores))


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
