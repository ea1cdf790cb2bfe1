import attrs
import numpy as np
from attrs.validators import gt, le

from barkid import Array, Classifier, Labelled, State

_LEAST_VARIANCE = 1e-3  # of a feature's variance over all species
_TIE_BREAK = 1e-3


@attrs.frozen(kw_only=True)
class Gnn(Classifier):
    """Folia's Gaussian nearest neighbour: the species whose ellipsoid has the nearest surface.

    Features are standardised, and each species is a Gaussian with a diagonal covariance. With m the
    Mahalanobis distance, a photo is d = |photo - mean| × max(0, 1 - radius / m) from the surface, and scores
    -d². Inside several ellipsoids, the least m wins. It suits short vectors, such as those of `folia`.
    The covariance's form and the ellipsoid's size are reconstructed.

    Args:
        shrinkage: how many photos' worth of the pooled variance is mixed into each species' own.
        radius: the ellipsoid's size, in standard deviations.
    """

    citation = "Cerutti et al. 2013, as described by Bertrand, Cerutti and Tougne 2017, VISAPP, section 3.3"

    shrinkage: float = attrs.field(default=5.0, validator=[gt(0), le(1e6)])
    radius: float = attrs.field(default=1.0, validator=[gt(0), le(1000)])

    def fit(self, training: Labelled) -> State:
        centre = training.vectors.mean(axis=0, dtype=np.float64)
        spread = training.vectors.std(axis=0, dtype=np.float64)
        # A feature that never varied says nothing, whatever a later photo holds there.
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-7 * np.abs(centre))
        means, scatters = np.empty((2, training.species_count, len(centre)))
        for species in range(training.species_count):
            rows = (training.vectors[training.labels == species] - centre) * scale
            means[species], scatters[species] = rows.mean(axis=0), len(rows) * rows.var(axis=0)
        freedom = np.bincount(training.labels)[:, None] - 1
        pooled = scatters.sum(axis=0) / max(1, int(freedom.sum()))
        variances = (scatters + self.shrinkage * pooled) / (freedom + self.shrinkage)
        precisions = 1 / np.maximum(variances, _LEAST_VARIANCE)
        return {"centre": centre, "scale": scale, "means": means, "precisions": precisions}

    def score(self, vectors: Array, state: State) -> Array:
        rows, means = (vectors - state["centre"]) * state["scale"], state["means"]
        straight = _distances(rows, means, np.ones_like(means))
        in_radii = _distances(rows, means, state["precisions"]) / self.radius
        to_surface = straight * (1 - 1 / np.maximum(in_radii, 1))
        return -np.square(to_surface) - _TIE_BREAK * np.minimum(in_radii, 1)


def _distances(rows: Array, means: Array, weights: Array) -> Array:
    squares = rows**2 @ weights.T - 2 * rows @ (weights * means).T + (weights * means**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0))
