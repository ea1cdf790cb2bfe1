"""A small summary of a photo, by which duplicates and bursts are found."""

import attrs
import cv2

from barkid.contracts.features import Array
from barkid.photos.loader import Picture

LIKENESS_VERSION = 1
"""Part of the cache key. Raise it when `likeness` changes."""


@attrs.frozen(eq=False)
class Fingerprint:
    digest: str
    likeness: Array
    taken: float | None


def likeness(picture: Picture) -> Array:
    return cv2.resize(picture.pixels, (8, 8), interpolation=cv2.INTER_AREA).ravel()
