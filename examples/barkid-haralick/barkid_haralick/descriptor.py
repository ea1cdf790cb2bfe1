import attrs
import numpy as np
from skimage.feature import graycomatrix, graycoprops

import barkid

ANGLES = np.radians([0, 45, 90, 135])
PROPERTIES = ("contrast", "homogeneity", "energy", "correlation")


@attrs.frozen(kw_only=True)
class Haralick(barkid.Descriptor):
    """Statistics of how grey levels occur side by side.

    Args:
        distances: how far apart the two pixels of a pair are.
        levels: how many grey levels are told apart.
    """

    citation = "Haralick, Shanmugam and Dinstein 1973, Textural Features for Image Classification"

    distances: tuple[int, ...] = (1, 3, 7)
    levels: int = attrs.field(default=32, validator=[attrs.validators.ge(2), attrs.validators.le(255)])

    def describe(self, image, mask):
        grey = image.mean(axis=2) * self.levels / 256
        grey[~mask] = self.levels  # a level of their own, whose pairs are dropped below
        pairs = graycomatrix(grey.astype(np.uint8), self.distances, ANGLES, self.levels + 1, symmetric=True)
        return {name: graycoprops(pairs[:-1, :-1], name).ravel() for name in PROPERTIES}
