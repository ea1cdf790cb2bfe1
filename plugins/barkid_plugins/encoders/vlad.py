import attrs
import numpy as np
from attrs.validators import ge, gt, le

from barkid import Encoder, Feature, LocalSet, State, Stream, Vectors
from barkid_plugins.encoders._kmeans import fit_words, nearest_word
from barkid_plugins.encoders.normalize import Normalize


@attrs.frozen(kw_only=True)
class Vlad(Encoder):
    """For each visual word, add up how the local vectors nearest to it differ from it.

    The result has words × length values and unit length.

    Args:
        words: the size of the vocabulary, which k-means learns.
        power: each value is raised to it, keeping its sign. Below 1, it damps patterns that repeat.
    """

    takes = ("set",)
    gives = "vector"
    citation = (
        "Jégou, Douze, Schmid, Pérez 2010, Aggregating local descriptors into a compact image representation"
    )

    words: int = attrs.field(default=64, validator=[ge(1), le(1024)])
    power: float = attrs.field(default=0.5, validator=[gt(0), le(1)])

    def fit(self, training: Stream) -> State:
        samples, _ = training.sample(per_photo=100, photos=400)
        return {"words": fit_words(samples, self.words, training.seed)}

    def encode(self, feature: LocalSet, state: State) -> Feature:
        words = state["words"]
        nearest = nearest_word(feature.values, words)
        members = (np.arange(len(words))[:, None] == nearest).astype(np.float32)
        residuals = members @ (feature.values - words[nearest])
        return Normalize(power=self.power).encode(Vectors(residuals.reshape(1, -1)), {})
