from collections.abc import Mapping

import attrs
import numpy as np
from attrs.validators import gt, le

from barkid import Array, State
from barkid_plugins.fusions.product import Product


@attrs.frozen(kw_only=True)
class Confusion(Product):
    """Temper each organ by its cross-validated confusion matrix, then take the `product`.

    An organ's confidence in a species is shared among the species that it really was when the organ gave
    that answer, so one that is named too often counts for less. The paper proposes this as further work and
    gives no formula: this one is reconstructed.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
        doubt: as in `product`.
        trust: right answers credited to each species beforehand, so that a few mistakes change little.
    """

    citation = "Bertrand, Cerutti and Tougne 2017, VISAPP, section 4"

    trust: float = attrs.field(default=200.0, validator=[gt(0), le(1e6)])

    def fit(self, parts: Mapping[str, Array], labels: Array) -> State:
        # The weights are learned before tempering, which would flatter the rows that it was counted on.
        matrices = [self._truth_given_answer(logs, labels) for logs in parts.values()]
        return {**super().fit(parts, labels), "truth_given_answer": np.array(matrices, dtype=np.float32)}

    def join(self, parts: Mapping[str, Array], state: State) -> Array:
        tempered = {
            organ: np.log(np.exp(logs, dtype=np.float64) @ matrix + np.finfo(np.float64).tiny)
            for (organ, logs), matrix in zip(parts.items(), state["truth_given_answer"], strict=True)
        }
        return super().join(tempered, state)

    def _truth_given_answer(self, logs: Array, labels: Array) -> Array:
        species = logs.shape[1]
        answers = logs == logs.max(axis=1, keepdims=True)
        counts = np.zeros((species, species))
        np.add.at(counts, labels, answers / answers.sum(axis=1, keepdims=True))
        # A species with no rows had no chance to be right, so its wrong answers are not held against it.
        counts *= np.isin(np.arange(species), labels)
        counts += self.trust * np.eye(species)
        return (counts / counts.sum(axis=0)).T
