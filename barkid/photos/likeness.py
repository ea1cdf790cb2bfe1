"""A small summary of a photo, by which duplicates and bursts are found."""

from collections.abc import Sequence

import attrs
import cv2
import numpy as np

from barkid.contracts.features import Array
from barkid.photos.loader import Picture

LIKENESS_VERSION = 2
"""Part of the cache key. Raise it when `likeness` changes."""

_THUMBNAIL, _FREQUENCIES = 32, 24
_WEIGHTS = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES)))  # in photos, amplitude falls as 1 / frequency
_FAINTEST = 5
_COLOUR_BINS, _CHROMA = (4, 9, 9), (92, 164)
_PLAIN_STEP = 2

_FIELDS = np.dtype(
    [
        ("detail", np.int8, _WEIGHTS.shape),
        ("colours", np.uint8, (np.prod(_COLOUR_BINS),)),
        ("mean", np.uint8, (3,)),
        ("plain", np.bool_),
    ]
)


@attrs.frozen(eq=False)
class Fingerprint:
    """What is kept of each photo of a data set. `taken` is its capture time in seconds."""

    digest: str
    likeness: Array
    taken: float | None


def likeness(picture: Picture) -> Array:
    """The bytes of one record of `likenesses`."""
    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(np.float32)
    sample = cv2.resize(picture.pixels, (64, 64))
    record = _detail(thumbnail), _colours(sample), cv2.mean(sample)[:3], _has_plain_edge(thumbnail)
    return np.array([record], dtype=_FIELDS).view(np.uint8)


def likenesses(fingerprints: Sequence[Fingerprint]) -> Array:
    """A record for each photo.

    `detail` is the cosine transform of its thumbnail, `colours` the root of its colour histogram, `mean` its
    mean colour, and `plain` whether it is on a plain background.
    """
    return np.frombuffer(b"".join(each.likeness.tobytes() for each in fingerprints), dtype=_FIELDS)


def unit_rows(values: Array) -> Array:
    """Each item scaled to length 1, so that products are cosines. Zeros stay zeros."""
    floats = values.astype(np.float32)
    lengths = np.sqrt(np.square(floats).sum(axis=tuple(range(1, floats.ndim)), keepdims=True))
    return floats / np.maximum(lengths, 1)


def _detail(thumbnail: Array) -> Array:
    waves = cv2.dct(thumbnail)[:_FREQUENCIES, :_FREQUENCIES] * _WEIGHTS
    # Clipped, or a leaf's outline or a regular pattern would outweigh what tells two photos of it apart.
    typical = max(1.5 * _median_size(waves), _FAINTEST)
    return np.rint(127 * np.clip(waves / typical, -1, 1))


def _colours(sample: Array) -> Array:
    values = cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb)
    values[..., 1:] = values[..., 1:].clip(_CHROMA[0], _CHROMA[1] - 1)
    counts = cv2.calcHist([values], [0, 1, 2], None, _COLOUR_BINS, [0, 256, *_CHROMA, *_CHROMA]).ravel()
    return np.rint(255 * np.sqrt(counts / counts.sum()))


def _has_plain_edge(thumbnail: Array) -> bool:
    edges = np.array([thumbnail[0], thumbnail[-1], thumbnail[:, 0], thumbnail[:, -1]])
    return _median_size(edges[:, 1:] - edges[:, :-1]) <= _PLAIN_STEP


def _median_size(values: Array) -> float:
    """Of an even number of values. `np.median` spends ten times as long on so few."""
    sizes, half = np.sort(np.abs(values), axis=None), values.size // 2
    return float(sizes[half - 1] + sizes[half]) / 2
