import attrs
import cv2
import numpy as np
from attrs.validators import ge, gt, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors import _grid

_DIRECTIONS = 8
_TURNS = np.arange(_DIRECTIONS)
_HEADINGS = np.stack([np.cos(_TURNS * np.pi / 4), np.sin(_TURNS * np.pi / 4)], axis=1).astype(np.float32)
_CONTRAST_WEIGHTS = (0.4, 2.0, 2.0)  # they bring grey and the two colours to about the size of a gradient


@attrs.frozen(kw_only=True)
class DenseSift(Descriptor):
    """RootSIFT on a regular grid at several scales: 4 × 4 cells of 8 gradient directions at each point.

    Neighbouring points share their cells, so the window is flat instead of Gaussian, and values are not
    clipped. Points are upright, and kept where their centre is in the mask.

    Args:
        scales: the factors by which the picture is resized.
        cell: the side of a cell, in pixels of each resized picture.
        step: the distance between points, in cells.
        span: the side of a point's window, in cells.
        reflect: mirror each window so that its gradients add up to the right and downwards. The set is then
            the same for a mirrored or upside-down photo, and the side that light falls from matters less.
        colour: add six values a cell: how much lighter, darker, redder, greener, yellower and bluer its
            pixels are than their surroundings. This is barkid's own addition.
        floor: a gradient, in grey levels a pixel, that is added to each point's mean gradient before
            dividing by it. It keeps the noise of flat areas from looking like texture.
    """

    citation = (
        "Lowe 2004, Distinctive image features from scale-invariant keypoints; "
        "Arandjelović, Zisserman 2012, Three things everyone should know to improve object retrieval; "
        "Xie, Wang, Lin, Zhang, Tian 2015, RIDE: reversal invariant descriptor enhancement"
    )

    scales: tuple[float, ...] = attrs.field(default=(1.0, 0.71, 0.5, 0.35), validator=_grid.valid_scales)
    cell: int = attrs.field(default=4, validator=[ge(2), le(64)])
    step: int = attrs.field(default=1, validator=[ge(1), le(16)])
    span: int = attrs.field(default=4, validator=[ge(1), le(8)])
    reflect: bool = False
    colour: bool = False
    floor: float = attrs.field(default=0.25, validator=[gt(0), le(255)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        if self.colour:
            pixels = _grid.opponent_colours(_grid.filled(image, mask))
        else:
            pixels = _grid.filled(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask).astype(np.float32)
        levels = [
            self._describe_level(level, inside)
            for level, inside in _grid.rescaled(pixels, mask, self.scales)
            if min(inside.shape) >= (self.span + 1) * self.cell
        ]
        points = _grid.windows(levels, self.span, self._depth)
        roots = points.values
        roots *= 1 / np.sqrt(np.vecdot(roots, roots) + self.floor * self.span**2)[:, None]
        return points

    @property
    def _depth(self) -> int:
        return _DIRECTIONS + 2 * len(_CONTRAST_WEIGHTS) * self.colour

    def _describe_level(self, pixels: Array, mask: Mask) -> _grid.Level:
        channels = cv2.split(_grid.trimmed(pixels, self.cell))
        x, y = _gradients(channels[0])
        surroundings = (3 * self.cell | 1,) * 2
        contrasts = [
            cv2.addWeighted(channel, weight, cv2.blur(channel, surroundings), -weight, 0)
            for channel, weight in zip(channels, _CONTRAST_WEIGHTS, strict=False)
            if self.colour
        ]

        def planes_of(band: slice) -> Array:
            planes = np.empty((self._depth, *x[band].shape), dtype=np.float32)
            _share_out(x[band], y[band], planes[:_DIRECTIONS])
            for at, contrast in enumerate(contrasts):
                planes[_DIRECTIONS + 2 * at], planes[_DIRECTIONS + 2 * at + 1] = _either_sign(contrast[band])
            return planes

        cells = np.sqrt(_grid.pooled(planes_of, x.shape, self._depth, self.cell))
        level = _grid.Level.on_grid(cells, mask, self.cell, self.span, self.step)
        return _reflected(level, self.span) if self.reflect else level


def fill_directions(grey: Array, planes: Array) -> None:
    """The eight direction planes of a whole picture."""
    x, y = _gradients(grey)
    _share_out(x, y, planes)


def _gradients(grey: Array) -> list[Array]:
    return [cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]


def _share_out(x: Array, y: Array, planes: Array) -> None:
    """Each gradient as a sum of the two nearest of eight directions, clockwise from the right.

    That is close to sharing it out by angle, and needs no trigonometry.
    """
    (right, left), (down, up) = _either_sign(x), _either_sign(y)
    sides, diagonals = [right, down, left, up], planes[1::2]
    for turn in range(4):
        np.minimum(sides[turn], sides[(turn + 1) % 4], out=diagonals[turn])
    for turn in range(4):
        np.subtract(sides[turn], diagonals[turn], out=planes[2 * turn])
        planes[2 * turn] -= diagonals[turn - 1]
    diagonals *= np.float32(np.sqrt(2))


def _either_sign(values: Array) -> tuple[Array, Array]:
    """How far each value is above 0, and how far below."""
    above = cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO)[1]
    return above, above - values


def _reflected(level: _grid.Level, span: int) -> _grid.Level:
    """Stack the cells' four reflections, and read each window where its gradients point right and down."""
    cells, rows, columns = level.cells, level.rows, level.columns
    height, width, depth = cells.shape
    mirror, flip = np.arange(depth), np.arange(depth)
    mirror[:_DIRECTIONS], flip[:_DIRECTIONS] = (4 - _TURNS) % _DIRECTIONS, -_TURNS % _DIRECTIONS
    four = np.concatenate(
        [cells, cells[:, ::-1, mirror], cells[::-1, :, flip], cells[::-1, ::-1, mirror[flip]]]
    )
    sums = cv2.boxFilter(cells[..., :_DIRECTIONS] @ _HEADINGS, -1, (span, span), anchor=(0, 0))
    mirrored, flipped = (sums[rows, columns] < 0).T
    rows = np.where(flipped, height - span - rows, rows) + height * (mirrored + 2 * flipped)
    return _grid.Level(four, rows, np.where(mirrored, width - span - columns, columns), level.positions)
