import attrs
import cv2
from attrs.validators import ge, le

from barkid import Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors._keypoints import strongest
from barkid_plugins.descriptors._on_black import grey_on_black


@attrs.frozen(kw_only=True)
class Sift(Descriptor):
    """OpenCV's SIFT at its own keypoints: 128 values each. Pixels outside the mask are black.

    Args:
        points: keep at most so many of the strongest. A plain photo may have none.
        layers: scales in an octave.
        contrast: the weakest extremum that makes a keypoint.
        sigma: the blur of the first scale.
    """

    citation = "Lowe (2004). Distinctive image features from scale-invariant keypoints. IJCV 60."

    points: int = attrs.field(default=1000, validator=[ge(1), le(20_000)])
    layers: int = attrs.field(default=3, validator=[ge(1), le(8)])
    contrast: float = attrs.field(default=0.04, validator=[ge(0), le(1)])
    sigma: float = attrs.field(default=1.6, validator=[ge(0.5), le(8)])

    @property
    def gives(self) -> Form:
        return "set"

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        detector = cv2.SIFT.create(self.points, self.layers, self.contrast, sigma=self.sigma)
        return strongest(detector, grey_on_black(image, mask), self.points)
