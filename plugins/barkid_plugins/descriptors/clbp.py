import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._bilinear import Circles, riu2
from barkid_plugins.descriptors._patterns import check_radii, shares


@attrs.frozen(kw_only=True)
class Clbp(Descriptor):
    """Completed local binary patterns: histograms of the centre, the signs and the magnitudes at each radius.

    The blocks are named like `r3-centre` (2 values: below the photo's mean grey, or not), `r3-sign` (LBP in
    its riu2 form, 10 values) and `r3-magnitude` (the same, of which neighbours differ from their centre by at
    least the photo's mean difference). Only neighbourhoods wholly in the mask count.

    Args:
        radii: the circles' radii, in pixels.
    """

    citation = "Guo, Zhang and Zhang 2010, A Completed Modeling of Local Binary Pattern Operator"

    radii: tuple[int, ...] = attrs.field(default=(1, 3, 5), validator=check_radii)

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        levels = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        grey = levels.astype(np.float32)
        mean = levels.sum(where=mask, dtype=np.int64) / max(int(np.count_nonzero(mask)), 1)
        bright = levels.ravel() >= int(np.ceil(mean))
        blocks = {}
        for radius in self.radii:
            circles = Circles(grey, mask, radius)
            signs, mean_difference = circles.signs()
            above = np.count_nonzero(bright & circles.counted)
            blocks[f"r{radius}-centre"] = shares(np.array([signs.sum() - above, above]))
            blocks[f"r{radius}-sign"] = shares(riu2(signs))
            blocks[f"r{radius}-magnitude"] = shares(riu2(circles.magnitudes(mean_difference)))
        return blocks
