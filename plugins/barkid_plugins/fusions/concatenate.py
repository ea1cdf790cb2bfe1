from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from barkid import Array, Fusion, State, Tensor
from barkid_plugins.fusions._weights import check_weights, non_negative


@attrs.frozen(kw_only=True)
class Concatenate(Fusion):
    """Put the parts' vectors end to end, each multiplied by its weight.

    Args:
        weights: a weight for each branch or organ, by name; 1 where none is given.
        balance: first scale each part to a total variance of 1, so that long parts do not drown short ones.
        tune: double or halve a branch's weight, up to three times, where that clearly helps to name training
            trees that are left out. Organs keep their weights.
    """

    joins = "features"

    weights: Mapping[str, float] = attrs.field(factory=dict, validator=non_negative)
    balance: bool = False
    tune: bool = False

    def check_parts(self, names: Sequence[str]) -> None:
        check_weights(self.weights, names)

    def fit(self, parts: Mapping[str, Array], labels: Array) -> State:
        scales = np.array([self.weights.get(name, 1.0) for name in parts])
        if self.balance:
            spreads = np.sqrt([values.var(axis=0).sum() for values in parts.values()])
            scales /= np.where(spreads > 0, spreads, 1)
        return {"scales": scales.astype(np.float32)}

    def fit_with_trees(self, parts: Mapping[str, Array], labels: Array, trees: Array) -> State:
        state = self.fit(parts, labels)
        if not self.tune or len(parts) < 2:
            return state
        from barkid_plugins.fusions._tuning import tuned_scales

        return {"scales": tuned_scales(list(parts.values()), state["scales"], labels, trees)}

    def join(self, parts: Mapping[str, Array], state: State) -> Array:
        joined = np.hstack(list(parts.values()))
        joined *= np.repeat(state["scales"], [values.shape[1] for values in parts.values()])
        return joined

    def graph(self, parts: Mapping[str, Tensor], state: State) -> Tensor:
        return Tensor.join(part * scale for part, scale in zip(parts.values(), state["scales"], strict=True))
