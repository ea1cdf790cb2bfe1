import attrs
import numpy as np
from attrs.validators import and_, deep_iterable, ge, gt, le, max_len, min_len

from barkid import Array, Encoder, LocalSet, State, Stream
from barkid_plugins.encoders._kmeans import fit_words

_RIDGE = 1e-6


@attrs.frozen(kw_only=True)
class Emk(Encoder):
    """Efficient match kernel over a spatial pyramid: `words` values a cell, 21,000 by default.

    Each cell keeps only the closest patch for each word, takes the mean of their Gaussian kernels with all
    the words, and whitens it along the eigenvectors of the words' own kernel matrix. An empty cell gives
    zeros. Follow it with `normalize`, at a power of 0.3 and no norm.

    Args:
        words: the size of the k-means vocabulary.
        gamma: the kernel is exp(−gamma × squared distance). 0.001 suits gradient `kdes`, and 0.01 the others.
        grids: cells a side at each level. A level is weighted by 1 over its number of cells.
        per_photo: the most patches of one photo that k-means is given.
        photos: the most photos that k-means draws on.
    """

    citation = "Bo and Sminchisescu (2009). Efficient match kernels between sets of features. NIPS."

    takes = ("set",)
    gives = "vector"

    words: int = attrs.field(default=1000, validator=[ge(1), le(4096)])
    gamma: float = attrs.field(default=0.001, validator=[gt(0), le(1000)])
    grids: tuple[int, ...] = attrs.field(
        default=(1, 2, 4), validator=[min_len(1), max_len(8), deep_iterable(and_(ge(1), le(8)))]
    )
    per_photo: int = attrs.field(default=50, validator=[ge(1), le(1000)])
    photos: int = attrs.field(default=1000, validator=[ge(1), le(20_000)])

    def fit(self, training: Stream) -> State:
        words = fit_words(training.sample(self.per_photo, self.photos)[0], self.words, training.seed)
        exact = words.astype(np.float64)
        values, vectors = np.linalg.eigh(np.exp(-self.gamma * _squared_distances(exact, exact)))
        # Any root of the inverse whitens, but the power that follows does far worse on the symmetric one.
        return {"words": words, "whitening": vectors / np.sqrt(values + _RIDGE)}

    def encode(self, feature: LocalSet, state: State) -> Array:
        distances = _squared_distances(feature.values, state["words"])
        nearest = distances.argmin(axis=1)
        closest_first = np.argsort(distances[np.arange(len(nearest)), nearest], kind="stable")
        shares = np.vstack(
            [self._shares(grid, feature.positions, nearest, closest_first) for grid in self.grids]
        )
        # The kernels are all near 1 and whitening magnifies their differences, so float32 holds them less 1.
        distances *= -self.gamma
        means = (shares @ np.expm1(distances, out=distances)).astype(np.float64) + shares.any(
            axis=1, keepdims=True
        )
        cells = np.square(self.grids)
        return (means @ state["whitening"] / np.repeat(cells, cells)[:, None]).ravel()

    def _shares(self, grid: int, positions: Array, nearest: Array, closest_first: Array) -> Array:
        """Each patch's share in each cell's mean, of shape (cells, patches)."""
        column, row = np.clip((positions * grid).astype(np.intp), 0, grid - 1).T
        cell = row * grid + column
        kept = closest_first[np.unique((cell * self.words + nearest)[closest_first], return_index=True)[1]]
        shares = np.zeros((grid * grid, len(cell)), dtype=np.float32)
        shares[cell[kept], kept] = 1 / np.bincount(cell[kept])[cell[kept]]
        return shares


def _squared_distances(values: Array, words: Array) -> Array:
    distances = values @ (-2 * words.T)
    distances += np.vecdot(values, values)[:, None]
    distances += np.vecdot(words, words)
    return np.maximum(distances, 0, out=distances)
