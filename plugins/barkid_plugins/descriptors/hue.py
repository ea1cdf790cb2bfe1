import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask


@attrs.frozen(kw_only=True)
class Hue(Descriptor):
    """The share of pixels at each hue of HSV, from red round to red. A grey pixel counts as red.

    Args:
        bins: the number of values. It must divide 180 or 256, the two scales on which OpenCV measures hue.
    """

    citation = "Bertrand, Cerutti and Tougne 2017, Bark Recognition to Improve Leaf-based Classification"

    bins: int = attrs.field(default=180)

    @bins.validator
    def _check_bins(self, _attribute: object, bins: int) -> None:
        if bins < 2 or (180 % bins and 256 % bins):
            raise ValueError(f"'bins' must be 2 or more and divide 180 or 256, as 30, 64 and 90 do: {bins}")

    def describe(self, image: Image, mask: Mask) -> Array:
        scale, conversion = (256, cv2.COLOR_RGB2HSV_FULL) if 180 % self.bins else (180, cv2.COLOR_RGB2HSV)
        hsv = cv2.cvtColor(image, conversion)
        counts = cv2.calcHist([hsv], [0], mask.astype(np.uint8), [self.bins], [0, scale]).ravel()
        return counts / max(counts.sum(), 1)
