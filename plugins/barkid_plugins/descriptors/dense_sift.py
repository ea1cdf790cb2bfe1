import attrs
import cv2
import numpy as np
from attrs.validators import ge, gt, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors import _grid
from barkid_plugins.descriptors._cells import Grid, trimmed

_DIRECTIONS = 8
_TURNS = np.arange(_DIRECTIONS)
_HEADINGS = np.stack([np.cos(_TURNS * np.pi / 4), np.sin(_TURNS * np.pi / 4)]).astype(np.float32)
# They bring grey and the two colours to about the size of a gradient.
_CONTRAST_WEIGHTS = np.diag([0.4, 2.0, 2.0])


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
        scaled = _grid.rescaled(pixels, mask, self.scales)
        levels = [level for level in scaled if min(level[1].shape) >= (self.span + 1) * self.cell]
        if not levels:
            return _grid.united([], self._depth * self.span**2)
        grid = Grid([inside for _, inside in levels], self.cell, self.span, self.step)
        cells = np.sqrt(grid.pooled((self._channels(level) for level, _ in levels), _expand, self._depth))
        if self.reflect:
            roots = _reflected_windows(grid, cells, self.span)
        else:
            roots = grid.windows(cv2.transpose(cells), grid.offsets(), grid.levels)
        roots *= 1 / np.sqrt(np.einsum("ij,ij->i", roots, roots) + self.floor * self.span**2)[:, None]
        return LocalSet(roots, grid.positions)

    @property
    def _depth(self) -> int:
        return _DIRECTIONS + 2 * len(_CONTRAST_WEIGHTS) * self.colour

    def _channels(self, pixels: Array) -> list[Array]:
        """The gradient across and down, and then any contrasts."""
        pixels = trimmed(pixels, self.cell)
        if not self.colour:
            return [*_gradients(pixels)]
        contrasts = cv2.transform(pixels - cv2.blur(pixels, (3 * self.cell | 1,) * 2), _CONTRAST_WEIGHTS)
        return [*_gradients(pixels[..., 0]), *contrasts.transpose(2, 0, 1)]


def fill_directions(grey: Array, planes: Array) -> None:
    """The eight direction planes of a whole picture."""
    _expand(_gradients(grey), planes)


def _gradients(grey: Array) -> Array:
    """Central differences across and down, which are 0 on the edge that they would cross."""
    gradients = np.zeros((2, *grey.shape), dtype=np.float32)
    np.subtract(grey[:, 2:], grey[:, :-2], out=gradients[0, :, 1:-1])
    np.subtract(grey[2:], grey[:-2], out=gradients[1, 1:-1])
    gradients *= 0.5
    return gradients


def _expand(channels: Array, planes: Array) -> None:
    """Each gradient as a sum of the two nearest of eight directions, clockwise from the right; then each
    contrast as how far it is above 0, and how far below.

    That is close to sharing a gradient out by angle, and needs no trigonometry.
    """
    above = cv2.threshold(channels.reshape(len(channels), -1), 0, 0, cv2.THRESH_TOZERO)[1]
    above = above.reshape(channels.shape)
    sides, diagonals = planes[:_DIRECTIONS:2], planes[1:_DIRECTIONS:2]
    sides[:2], planes[_DIRECTIONS::2] = above[:2], above[2:]
    np.subtract(above[:2], channels[:2], out=sides[2:])
    np.subtract(above[2:], channels[2:], out=planes[_DIRECTIONS + 1 :: 2])
    np.minimum(sides[:-1], sides[1:], out=diagonals[:-1])
    np.minimum(sides[-1], sides[0], out=diagonals[-1])
    sides -= diagonals
    sides[1:] -= diagonals[:-1]
    sides[0] -= diagonals[-1]
    diagonals *= np.float32(np.sqrt(2))


def _reflected_windows(grid: Grid, cells: Array, span: int) -> Array:
    """Stack the cells' four reflections, and read each window where its gradients point right and down."""
    same = np.arange(len(cells))
    mirror, flip = same.copy(), same.copy()
    mirror[:_DIRECTIONS], flip[:_DIRECTIONS] = (4 - _TURNS) % _DIRECTIONS, -_TURNS % _DIRECTIONS
    four = cv2.transpose(cells[np.stack([same, mirror, flip, mirror[flip]], axis=1)].reshape(len(cells), -1))
    headings = cv2.transpose(_HEADINGS @ cells[:_DIRECTIONS])
    for level in grid.maps(headings):
        level[:] = cv2.boxFilter(level, -1, (span, span), anchor=(0, 0))
    mirrored, flipped = (headings.take(grid.firsts, axis=0) < 0).T
    upright = grid.offsets()
    offsets = np.stack([upright, upright[..., ::-1], upright[:, ::-1], upright[:, ::-1, ::-1]], axis=1)
    offsets += grid.size * np.arange(4)[:, None, None]
    return grid.windows(four, offsets, 4 * grid.levels + mirrored + 2 * flipped)
