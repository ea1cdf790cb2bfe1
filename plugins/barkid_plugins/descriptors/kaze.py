from typing import Any, Self

import attrs
import cv2
from attrs.validators import ge, gt, le

from barkid import Descriptor, Form, Image, LocalSet, Mask, PluginError
from barkid_plugins.descriptors._keypoints import strongest
from barkid_plugins.descriptors._on_black import grey_on_black


@attrs.frozen(kw_only=True)
class Kaze(Descriptor):
    """OpenCV's KAZE: 64 values a keypoint, much like `surf`, with no extra to install.

    Pixels outside the mask are black.

    Args:
        points: keep at most so many of the strongest. A plain photo may have none.
        threshold: the weakest response that makes a keypoint. OpenCV's 0.001 finds few on a leaf.
    """

    citation = "Alcantarilla, Bartoli and Davison (2012). KAZE features. ECCV."

    points: int = attrs.field(default=256, validator=[ge(1), le(20_000)])
    threshold: float = attrs.field(default=0.0001, validator=[gt(0), le(1)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def light(self) -> bool:
        return True

    def pinned(self) -> Self:
        _opencv_kaze()
        return self

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        kaze = _opencv_kaze().create(threshold=self.threshold)
        return strongest(kaze, grey_on_black(image, mask), self.points)


def _opencv_kaze() -> Any:
    # OpenCV 5 moved KAZE out of the main module.
    if kaze := getattr(cv2, "KAZE", None) or getattr(getattr(cv2, "xfeatures2d", None), "KAZE", None):
        return kaze
    raise PluginError(
        "This OpenCV has no KAZE. Install opencv-contrib-python-headless in its place, or use 'sift'."
    )
