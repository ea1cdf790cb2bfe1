import attrs
import cv2
import numpy as np

from barkid import Image, Mask, Segmenter
from barkid_plugins.segmenters._ranges import Range, inside, range_within


@attrs.frozen(kw_only=True)
class HsvRange(Segmenter):
    """The pixels whose hue, saturation and value lie in three ranges. By default, the green ones.

    Args:
        hue: from and to, in degrees: red is 0, green 120 and blue 240. [330, 30] wraps round through red.
        saturation: lowest and highest, from 0 (grey) to 1.
        value: lowest and highest, from 0 (black) to 1.
    """

    citation = "Smith (1978), Color gamut transform pairs, SIGGRAPH"

    hue: Range = attrs.field(default=(50.0, 170.0), validator=range_within(0, 360, wraps=True))
    saturation: Range = attrs.field(default=(0.15, 1.0), validator=range_within(0, 1))
    value: Range = attrs.field(default=(0.1, 1.0), validator=range_within(0, 1))

    def segment(self, image: Image) -> Mask:
        hue, saturation, value = cv2.split(cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2HSV))
        return inside(hue, self.hue) & inside(saturation, self.saturation) & inside(value, self.value)
