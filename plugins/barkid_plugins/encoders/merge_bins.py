import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Encoder, State, Stream, Vectors


@attrs.frozen(kw_only=True)
class MergeBins(Encoder):
    """Shorten a circular histogram, such as hue, by merging the bins that the training photos use least.

    Again and again, the emptiest bin of the summed training histograms joins the emptier of its two
    neighbours. The last bin is a neighbour of the first. Each named block is a histogram of its own.

    Args:
        bins: how many bins to leave. A histogram with no more than this stays as it is.
    """

    citation = "Ratajczak, Bertrand, Crispim-Junior and Tougne 2019, Efficient Bark Recognition in the Wild"

    bins: int = attrs.field(default=30, validator=[ge(1), le(4096)])

    def fit(self, training: Stream) -> State:
        blocks = training.vectors().split().values()
        return {
            f"starts{at}": self._merge(block.sum(axis=0, dtype=np.float64)) for at, block in enumerate(blocks)
        }

    def _merge(self, totals: Array) -> Array:
        """The old bin at which each merged bin starts. The last may run on round the circle."""
        starts = np.arange(len(totals))
        while len(starts) > self.bins:
            emptiest = int(totals.argmin())
            before, after = emptiest - 1, (emptiest + 1) % len(totals)
            first, second = (before, emptiest) if totals[before] <= totals[after] else (emptiest, after)
            totals[first] += totals[second]
            starts, totals = np.delete(starts, second), np.delete(totals, second)
        return starts

    def encode(self, feature: Vectors, state: State) -> Vectors:
        blocks = {}
        for at, (name, block) in enumerate(feature.split().items()):
            starts = state[f"starts{at}"]
            blocks[name] = np.add.reduceat(np.roll(block, -starts[0], axis=1), starts - starts[0], axis=1)
        return Vectors.from_blocks(blocks)
