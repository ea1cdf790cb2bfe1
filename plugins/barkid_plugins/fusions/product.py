import attrs

from barkid import Array
from barkid_plugins.fusions._scores import ScoreFusion


@attrs.frozen(kw_only=True)
class Product(ScoreFusion):
    """Multiply the organs' confidences, each raised to its weight.

    It treats the organs as independent witnesses, so any one of them can rule a species out.

    Args:
        weights: a weight for each organ, by name (1 where none is given), or "learned": fitted to
            cross-validated answers, and kept near equal where those are few.
    """

    citation = "Bertrand, Cerutti and Tougne 2017, VISAPP, equation 5"

    def _pool(self, votes: Array, weights: Array) -> Array:
        return votes @ weights
