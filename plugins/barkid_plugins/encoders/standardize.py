from collections.abc import Mapping

import attrs
import numpy as np

from barkid import Encoder, Feature, State, Stream, Tensor


@attrs.frozen(kw_only=True)
class Standardize(Encoder):
    """Give each value a mean of 0 and a standard deviation of 1 over the training photos.

    A value that is constant in training is only centred.
    """

    takes = ("vector", "set")

    def fit(self, training: Stream) -> State:
        values, _ = training.sample(per_photo=200, photos=500)
        if len(values) == 0:
            values = np.zeros((1, values.shape[1]), dtype=np.float32)
        mean, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        # A spread at the level of float32 rounding is noise, and must not be blown up.
        constant = spread <= 1e-6 * np.abs(mean)
        return {"mean": mean.astype(np.float32), "spread": np.where(constant, 1, spread).astype(np.float32)}

    def encode(self, feature: Feature, state: State) -> Feature:
        return feature.with_values((feature.values - state["mean"]) / state["spread"])

    def graph(self, vectors: Tensor, blocks: Mapping[str, int], state: State) -> Tensor:
        return (vectors - state["mean"]) / state["spread"]
