from collections.abc import Mapping

import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Encoder, Feature, State, Stream, Tensor
from barkid_plugins._quantizing import quantized, times_quantized, unquantized

_MOST_ROWS = 60_000
_LONGEST_FOR_COVARIANCE = 1000


@attrs.frozen(kw_only=True)
class Pca(Encoder):
    """Keep the directions in which the training vectors vary most.

    Args:
        components: how many to keep, at most the vectors' length. Those that too few training vectors
            cannot give are 0.
        whiten: divide each direction by its standard deviation to this power: 0 leaves it, 1 evens them out.
    """

    takes = ("vector", "set")
    citation = "Pearson 1901, On lines and planes of closest fit to systems of points in space"

    components: int = attrs.field(default=64, validator=[ge(1), le(8192)])
    whiten: float = attrs.field(default=0.0, validator=[ge(0), le(1)])

    def fit(self, training: Stream) -> State:
        from sklearn.decomposition import PCA

        values, _ = training.sample(per_photo=200, photos=200)
        if len(values) > _MOST_ROWS:
            values = values[np.random.default_rng(training.seed).permutation(len(values))[:_MOST_ROWS]]
        rows, length = values.shape
        axes = np.zeros((length, min(self.components, length)), dtype=np.float32)
        mean = np.zeros(length, dtype=np.float32)
        if rows > 1 and (values != values[0]).any():
            count = min(axes.shape[1], rows - 1)
            if length <= _LONGEST_FOR_COVARIANCE:
                pca = PCA(count, svd_solver="covariance_eigh").fit(values.astype(np.float64))
            else:
                pca = PCA(count, svd_solver="randomized", iterated_power=3, random_state=training.seed).fit(
                    values
                )
            # Whitening must not blow up directions that hold only rounding errors.
            variances = np.maximum(pca.explained_variance_, 1e-8 * pca.explained_variance_[0])
            axes[:, :count], mean[:] = pca.components_.T / variances ** (self.whiten / 2), pca.mean_
        state = quantized(axes)
        return {**state, "offsets": times_quantized(mean[None], state)[0]}

    def encode(self, feature: Feature, state: State) -> Feature:
        projected = times_quantized(feature.values, state)
        projected -= state["offsets"]
        return feature.with_values(projected)

    def graph(self, vectors: Tensor, blocks: Mapping[str, int], state: State) -> Tensor:
        return vectors @ unquantized(state) - state["offsets"]
