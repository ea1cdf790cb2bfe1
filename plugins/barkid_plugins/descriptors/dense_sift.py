import attrs
import cv2
import numpy as np
from attrs.validators import ge, gt, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors._grid import filled, pooled, rescaled, trimmed, united, valid_scales, windows

_SPAN = 4
_DIRECTIONS = 8


@attrs.frozen(kw_only=True)
class DenseSift(Descriptor):
    """RootSIFT on a regular grid at several scales: 4 × 4 cells of 8 gradient directions at each point.

    Neighbouring points share their cells, so the window is flat instead of Gaussian, and values are not
    clipped. Points are upright, and kept where their centre is in the mask.

    Args:
        scales: the factors by which the picture is resized.
        cell: the side of a cell, in pixels of each resized picture.
        step: the distance between points, in cells.
        blur: the σ of a Gaussian blur at each scale, in pixels, or 0.
        floor: a gradient, in grey levels a pixel, that is added to each point's mean gradient before
            dividing by it. It keeps the noise of flat areas from looking like texture.
    """

    citation = (
        "Lowe 2004, Distinctive image features from scale-invariant keypoints; "
        "Arandjelović, Zisserman 2012, Three things everyone should know to improve object retrieval"
    )

    scales: tuple[float, ...] = attrs.field(default=(1.0, 0.71, 0.5, 0.35), validator=valid_scales)
    cell: int = attrs.field(default=4, validator=[ge(2), le(64)])
    step: int = attrs.field(default=1, validator=[ge(1), le(16)])
    blur: float = attrs.field(default=0.0, validator=[ge(0), le(16)])
    floor: float = attrs.field(default=0.25, validator=[gt(0), le(255)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        grey = filled(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask).astype(np.float32)
        sets = [
            self._describe_level(level, inside)
            for level, inside in rescaled(grey, mask, self.scales)
            if min(inside.shape) >= (_SPAN + 1) * self.cell
        ]
        return united(sets, _SPAN * _SPAN * _DIRECTIONS)

    def _describe_level(self, grey: Array, mask: Mask) -> LocalSet:
        if self.blur:
            grey = cv2.GaussianBlur(grey, (0, 0), self.blur)
        cells = pooled(_direction_planes(trimmed(grey, self.cell)), self.cell)
        points = windows(np.sqrt(cells), mask, self.cell, _SPAN, self.step)
        roots = points.values
        roots *= 1 / np.sqrt(np.einsum("ij,ij->i", roots, roots) + self.floor * _SPAN**2)[:, None]
        return points


def _direction_planes(grey: Array) -> Array:
    """Each gradient as a sum of the two nearest of eight directions, clockwise from the right.

    That is close to sharing it out by angle, and needs no trigonometry.
    """
    x, y = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    planes = np.empty((_DIRECTIONS, *grey.shape), dtype=np.float32)
    sides = [cv2.threshold(side, 0, 0, cv2.THRESH_TOZERO)[1] for side in (x, y, -x, -y)]
    diagonals = planes[1::2]
    for turn in range(4):
        np.minimum(sides[turn], sides[(turn + 1) % 4], out=diagonals[turn])
    for turn in range(4):
        np.subtract(sides[turn], diagonals[turn], out=planes[2 * turn])
        planes[2 * turn] -= diagonals[turn - 1]
    diagonals *= np.float32(np.sqrt(2))
    return planes
