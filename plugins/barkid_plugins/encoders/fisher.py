import attrs
import cv2
import numpy as np
from attrs.validators import ge, gt, le

from barkid import Array, Encoder, Feature, LocalSet, State, Stream, Vectors
from barkid_plugins.encoders._kmeans import fit_words, nearest_word
from barkid_plugins.encoders.normalize import Normalize

_ITERATIONS = 15  # more do not classify better
_POINTS_AT_ONCE = 3000  # keeps the intermediate arrays in the processor's cache
_LOG_RANGE = 30  # posteriors further below the highest lead to subnormal floats, which are slow


@attrs.frozen(kw_only=True)
class Fisher(Encoder):
    """Sum up a local set by how it departs from a mixture of Gaussians, in means and in spreads.

    The result has 2 × words × length values and unit length. The Gaussians are diagonal, so put `pca` first.

    Args:
        words: the number of Gaussians.
        power: each value is raised to it, keeping its sign. Below 1, it damps patterns that repeat.
    """

    takes = ("set",)
    gives = "vector"
    citation = (
        "Perronnin, Sánchez, Mensink 2010, Improving the Fisher kernel for large-scale image classification"
    )

    words: int = attrs.field(default=64, validator=[ge(1), le(1024)])
    power: float = attrs.field(default=0.5, validator=[gt(0), le(1)])

    def fit(self, training: Stream) -> State:
        samples, _ = training.sample(per_photo=100, photos=400)
        means = fit_words(samples, self.words, training.seed)
        weights, variances = np.full(self.words, 1 / self.words), np.ones_like(means)
        if len(samples) > self.words:
            spread = float(np.square(samples - means[nearest_word(samples, means)]).mean())
            floor = 1e-3 * float(samples.var(axis=0).mean()) + 1e-6 * float(np.square(samples).max()) + 1e-12
            weights, means, variances = fit_mixture(samples, means, spread + floor, floor)
        # A Gaussian that next to no sample fell in would otherwise dominate the photos that do reach it.
        weights = np.maximum(weights, 0.01 / self.words)
        state = {"weights": weights, "means": means, "variances": variances}
        return {name: values.astype(np.float32) for name, values in state.items()}

    def encode(self, feature: LocalSet, state: State) -> Feature:
        weights, means, variances = state["weights"][:, None], state["means"], state["variances"]
        mass, first, second = _moments(feature.values, weights, means, variances)
        of_means = (first - mass * means) / np.sqrt(variances * weights)
        of_spreads = ((second - 2 * means * first + mass * means**2) / variances - mass) / np.sqrt(
            2 * weights
        )
        gradients = Vectors(np.concatenate([of_means, of_spreads]).reshape(1, -1))
        return Normalize(power=self.power).encode(gradients, {})


def fit_mixture(samples: Array, means: Array, variance: float, floor: float) -> tuple[Array, Array, Array]:
    """Weights, means and variances by expectation-maximisation, for which encoding's sums are all it takes."""
    weights: Array = np.full((len(means), 1), 1 / len(means), np.float32)
    variances = np.full_like(means, variance)
    for _ in range(_ITERATIONS):
        mass, first, second = _moments(samples, weights, means, variances)
        weights, means = mass / len(samples), first / mass
        variances = np.maximum(second / mass - means**2, 0) + floor
    return weights[:, 0], means, variances


def _moments(points: Array, weights: Array, means: Array, variances: Array) -> tuple[Array, Array, Array]:
    """For each Gaussian, the sums of 1, x and x² over the points, weighted by their posteriors."""
    length = means.shape[1]
    constant = np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
    # A Gaussian's log-density is linear in (1, x, x²): one product gives the posteriors, and one the sums.
    coefficients = np.concatenate([constant, means / variances, -0.5 / variances], axis=1)
    sums = np.zeros_like(coefficients)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        batch = points[start : start + _POINTS_AT_ONCE]
        powers = np.empty((2 * length + 1, len(batch)), dtype=np.float32)
        powers[0] = 1
        cv2.transpose(batch, powers[1 : length + 1])
        np.square(powers[1 : length + 1], out=powers[length + 1 :])
        posteriors = coefficients @ powers
        posteriors -= posteriors.max(axis=0) - _LOG_RANGE
        cv2.exp(cv2.threshold(posteriors, 0, 0, cv2.THRESH_TOZERO, posteriors)[1], posteriors)
        posteriors *= 1 / (np.ones(len(means), np.float32) @ posteriors)
        sums += posteriors @ powers.T
    return sums[:, :1], sums[:, 1 : length + 1], sums[:, length + 1 :]
