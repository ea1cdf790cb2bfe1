import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Encoder, LocalSet, State, Stream
from barkid_plugins.encoders._kmeans import fit_words
from barkid_plugins.encoders._votes import vote_shares, votes


@attrs.frozen(kw_only=True)
class Dbow(Encoder):
    """Discriminant bag of words: a vocabulary for each species, with each word weighted by how well it tells.

    It gives `words` values a species: the share of the photo's vectors nearest to a word, times the word's
    weight. So a photo's cost grows with the number of species; with hundreds, `fisher` is far quicker.

    Reconstructed: the paper's formula for the weight is garbled. Its text means the share of the word's
    training votes that come from its own species. A word with no votes gets 0.

    Args:
        words: words a species. A species with fewer vectors than that has spare words, which stay at 0.
        photos: k-means is given at most so many photos of a species. All photos vote.
    """

    citation = (
        "Murtaza, Saba, Yousaf and Viriri (2020). "
        "Plant species identification using discriminant bag of words (DBoW). VISAPP."
    )

    takes = ("set",)
    gives = "vector"
    supervised = True

    words: int = attrs.field(default=128, validator=[ge(1), le(1024)])
    photos: int = attrs.field(default=100, validator=[ge(1), le(2000)])

    def fit(self, training: Stream) -> State:
        shuffled = np.random.default_rng(training.seed).permutation(len(training))
        species = np.unique(training.labels)
        words = np.vstack(
            [self._vocabulary(training, shuffled[training.labels[shuffled] == s]) for s in species]
        )
        owners = np.repeat(species, self.words)
        own, total = np.zeros((2, len(words)))
        for row, counts in enumerate(training.map(lambda _, feature: votes(feature.values, words))):
            own += counts * (owners == training.labels[row])
            total += counts
        return {"words": words, "weights": own / np.maximum(total, 1)}

    def _vocabulary(self, training: Stream, rows: Array) -> Array:
        sets = training.map(lambda _, feature: feature.values, rows[: self.photos].tolist())
        return fit_words(np.vstack(list(sets)), self.words, training.seed)

    def encode(self, feature: LocalSet, state: State) -> Array:
        return vote_shares(feature.values, state["words"]) * state["weights"]
