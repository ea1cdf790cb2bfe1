import attrs
import cv2
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors import _grid
from barkid_plugins.descriptors._cells import Grid, trimmed


@attrs.frozen(kw_only=True)
class LocalColour(Descriptor):
    """The mean and the spread of L, a and b in each cell of small windows on a regular grid.

    L counts from mid-grey. Points are kept where their centre is in the mask.

    Args:
        scales: the factors by which the picture is resized.
        cell: the side of a cell, in pixels of each resized picture.
        span: the side of a window, in cells. A point has 6 × span² values.
        step: the distance between points, in cells.
        even_exposure: first scale the picture to a mean of mid-grey, so that exposure does not count.
    """

    citation = "Clinchant, Csurka, Perronnin, Renders 2007, XRCE's participation to ImagEval"

    scales: tuple[float, ...] = attrs.field(default=(1.0, 0.5), validator=_grid.valid_scales)
    cell: int = attrs.field(default=4, validator=[ge(2), le(64)])
    span: int = attrs.field(default=2, validator=[ge(1), le(8)])
    step: int = attrs.field(default=1, validator=[ge(1), le(16)])
    even_exposure: bool = False

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        pixels = _grid.filled(image, mask)
        if self.even_exposure:
            pixels = cv2.convertScaleAbs(pixels, alpha=_grid.MID_GREY / max(1, sum(cv2.mean(pixels)) / 3))
        scaled = _grid.rescaled(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), mask, self.scales)
        levels = [level for level in scaled if min(level[1].shape) >= (self.span + 1) * self.cell]
        if not levels:
            return _grid.united([], 6 * self.span**2)
        grid = Grid([inside for _, inside in levels], self.cell, self.span, self.step)
        cells = grid.pooled(([*trimmed(lab, self.cell).transpose(2, 0, 1)] for lab, _ in levels), _moments, 6)
        cells[3:] = np.sqrt(np.maximum(cells[3:] - cells[:3] ** 2, 0))
        cells[::3] *= 100 / 255  # OpenCV stretches L to fill a byte
        return LocalSet(grid.windows(cv2.transpose(cells), grid.offsets(), grid.levels), grid.positions)


def _moments(lab: Array, planes: Array) -> None:
    np.square(np.subtract(lab, _grid.MID_GREY, out=planes[:3]), out=planes[3:])
