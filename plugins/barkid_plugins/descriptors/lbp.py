from typing import Literal

import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._bilinear import Circles, riu2
from barkid_plugins.descriptors._patterns import check_radii, shares


@attrs.frozen(kw_only=True)
class Lbp(Descriptor):
    """Local binary patterns: a histogram of which of eight neighbours are at least as bright as their centre.

    There is a block for each radius, named like `r3`. Neighbours are interpolated on a circle in the grey
    photo. Only neighbourhoods wholly in the mask count.

    Args:
        radii: the circles' radii, in pixels.
        mapping: "plain" counts all 256 codes. "riu2" has 10 counts, which stay the same as the photo turns.
    """

    citation = (
        "Ojala, Pietikäinen and Mäenpää 2002, Multiresolution Gray-Scale and Rotation Invariant Texture "
        "Classification with Local Binary Patterns"
    )

    radii: tuple[int, ...] = attrs.field(default=(1, 3, 5), validator=check_radii)
    mapping: Literal["plain", "riu2"] = "plain"

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        blocks = {}
        for radius in self.radii:
            counts, _ = Circles(grey, mask, radius).signs()
            blocks[f"r{radius}"] = shares(riu2(counts) if self.mapping == "riu2" else counts)
        return blocks
