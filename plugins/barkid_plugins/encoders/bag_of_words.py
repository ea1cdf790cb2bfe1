import attrs
from attrs.validators import ge, le

from barkid import Array, Encoder, LocalSet, State, Stream
from barkid_plugins.encoders._kmeans import fit_words
from barkid_plugins.encoders._votes import vote_shares


@attrs.frozen(kw_only=True)
class BagOfWords(Encoder):
    """The share of a photo's local vectors that lie nearest to each word. With no vectors, all are 0.

    Args:
        words: the size of the k-means vocabulary.
        per_photo: the most vectors of one photo that k-means is given.
        photos: the most photos that k-means draws on.
    """

    citation = (
        "Csurka, Dance, Fan, Willamowski and Bray (2004). Visual categorization with bags of keypoints."
    )

    takes = ("set",)
    gives = "vector"

    words: int = attrs.field(default=100, validator=[ge(1), le(16_384)])
    per_photo: int = attrs.field(default=100, validator=[ge(1), le(1000)])
    photos: int = attrs.field(default=5000, validator=[ge(1), le(50_000)])

    def fit(self, training: Stream) -> State:
        return {
            "words": fit_words(training.sample(self.per_photo, self.photos)[0], self.words, training.seed)
        }

    def encode(self, feature: LocalSet, state: State) -> Array:
        return vote_shares(feature.values, state["words"])
