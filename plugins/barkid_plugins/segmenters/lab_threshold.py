from typing import Literal

import attrs
import cv2
import numpy as np

from barkid import Image, Mask, Segmenter
from barkid_plugins.segmenters._masks import bounding_box
from barkid_plugins.segmenters._ranges import Range, inside, range_within

# The paper's thresholds are strict, and a and b are measured in whole numbers.
_PRESETS: dict[str, tuple[Range, Range, Range]] = {
    "leaf": ((23.5, 100), (-128, 49), (1, 127)),
    "leaf-scan": ((0, 75), (-128, 49), (1, 127)),
    "flower": ((23.5, 100), (0, 127), (-49, 127)),
}
_GREY = 2


def _is_for_leaf_photos(segmenter: LabThreshold) -> bool:
    return segmenter.preset == "leaf"


@attrs.frozen(kw_only=True)
class LabThreshold(Segmenter):
    """The pixels whose CIELAB colour lies in three ranges. A grey photo gives an empty mask.

    The presets have the paper's limits on a and b. Its limit on lightness, L > 60 out of 100, drops most
    leaves and keeps white paper, so it is reconstructed: 60 out of 255 for photos, and L <= 75 for scans.

    Args:
        preset: "leaf" crops a photo to its green and yellow (a < 50, b > 0); "leaf-scan" masks a scan by
            the same colours; "flower" masks out green and sky (a > -1, b > -50).
        lightness: the lowest and highest L to keep, from 0 to 100, in place of the preset's.
        a: the same for a, from -128 (green) to 127 (red).
        b: the same for b, from -128 (blue) to 127 (yellow).
        box: keep the whole box round the pixels that pass. By default, only the preset "leaf" does.
        crop: cut the photo down to that box. By default, only the preset "leaf" does.
    """

    citation = (
        "Murtaza et al. (2020), Plant Species Identification using Discriminant Bag of Words (DBoW), VISAPP"
    )

    preset: Literal["leaf", "leaf-scan", "flower"] = "leaf-scan"
    lightness: Range | None = attrs.field(default=None, validator=range_within(0, 100))
    a: Range | None = attrs.field(default=None, validator=range_within(-128, 127))
    b: Range | None = attrs.field(default=None, validator=range_within(-128, 127))
    box: bool = attrs.Factory(_is_for_leaf_photos, takes_self=True)
    crop: bool = attrs.Factory(_is_for_leaf_photos, takes_self=True)

    def segment(self, image: Image) -> Mask:
        lightness, a, b = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Lab))
        channels = lightness / np.float32(2.55), a - np.int16(128), b - np.int16(128)
        if max(np.abs(channel).max() for channel in channels[1:]) <= _GREY:
            return np.zeros(image.shape[:2], dtype=bool)
        ranges = zip(channels, (self.lightness, self.a, self.b), _PRESETS[self.preset], strict=True)
        mask = np.logical_and.reduce([inside(values, own or preset) for values, own, preset in ranges])
        return bounding_box(mask) if self.box else mask
