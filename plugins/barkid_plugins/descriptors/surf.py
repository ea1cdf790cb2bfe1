from importlib.util import find_spec
from typing import Self

import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Descriptor, Form, Image, LocalSet, Mask, PluginError
from barkid_plugins.descriptors._keypoints import at_pixels
from barkid_plugins.descriptors._on_black import grey_on_black

# mahotas skips a point whose window leaves the image, which on a narrow leaf is nearly every point.
_DETECTOR_REACH = 16
_DESCRIPTOR_REACH_A_SCALE = 17


@attrs.frozen(kw_only=True)
class Surf(Descriptor):
    """SURF from mahotas: 64 values a keypoint. It needs the extra `surf`; `kaze` needs none.

    Pixels outside the mask are black, and the photo's edge is repeated so that points near it count.

    Args:
        points: keep at most so many of the strongest. A plain photo may have none.
        threshold: the smallest determinant of the Hessian that makes a keypoint, on grey levels of 0 to 255.
    """

    citation = "Bay, Ess, Tuytelaars and Van Gool (2008). Speeded-up robust features (SURF). CVIU 110."

    points: int = attrs.field(default=256, validator=[ge(1), le(20_000)])
    threshold: float = attrs.field(default=0.1, validator=[ge(0.001), le(10_000)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def light(self) -> bool:
        return True

    def pinned(self) -> Self:
        if find_spec("mahotas") is None:
            raise PluginError(
                "The descriptor 'surf' needs mahotas: pip install '.[surf]' in barkid's folder. "
                "Or use the descriptor 'kaze', as the recipe murtaza2020-kaze does, which needs no extra."
            )
        return self

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        from mahotas.features import surf

        grey = grey_on_black(image, mask)
        # A row is y, x, scale, strength and sign, strongest first. Describing adds the angle and the values.
        found = surf.interest_points(
            np.pad(grey, _DETECTOR_REACH, "edge"), nr_scales=4, threshold=self.threshold
        )
        found[:, :2] -= _DETECTOR_REACH
        found = found[((found[:, :2] >= 0) & (found[:, :2] < grey.shape)).all(axis=1)][: self.points]
        margin = round(_DESCRIPTOR_REACH_A_SCALE * found[:, 2].max(initial=0))
        found[:, :2] += margin
        rows = surf.descriptors(np.pad(grey, margin, "edge"), found)
        return at_pixels(rows[:, 6:], rows[:, 1] - margin, rows[:, 0] - margin, grey)
