import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array
from barkid_plugins.fusions._scores import ScoreFusion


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
