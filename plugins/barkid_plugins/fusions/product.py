from collections.abc import Mapping

import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, State, Tensor
from barkid_plugins.fusions._scores import ScoreFusion, stacked_graph


@attrs.frozen(kw_only=True)
class Product(ScoreFusion):
    """Multiply the organs' confidences, each raised to its weight.

    It treats the organs as independent witnesses, so any one of them can all but rule a species out.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
        doubt: the share of each organ's confidence that is first spread evenly over the species, in case
            its photo misleads. It makes the joined confidences truer. The paper's formula has 0.
    """

    citation = "Bertrand, Cerutti and Tougne 2017, VISAPP, equation 5"

    doubt: float = attrs.field(default=0.05, validator=[ge(0), le(0.9)])

    def _votes(self, logs: Array) -> Array:
        if not self.doubt:
            return logs
        return np.logaddexp(logs + np.log1p(-self.doubt), np.log(self.doubt / logs.shape[1]))

    def _pool(self, votes: Array, weights: Array) -> Array:
        return votes @ weights

    def graph(self, parts: Mapping[str, Tensor], state: State) -> Tensor:
        logs = stacked_graph(parts)
        if self.doubt:
            evenly = self.doubt / logs.op("Shape", start=1, end=2).astype(np.float32)
            logs = (logs.op("Exp") * (1 - self.doubt) + evenly).op("Log")
        return (logs * state["weights"]).op("ReduceSum", [2], keepdims=0)
