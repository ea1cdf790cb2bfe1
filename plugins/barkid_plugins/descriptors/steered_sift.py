import attrs
import cv2
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins.descriptors._grid import rescaled, united, valid_scales
from barkid_plugins.descriptors._on_black import grey_on_black
from barkid_plugins.descriptors.dense_sift import fill_directions

_SPAN, _DIRECTIONS = 4, 8
_LENGTH = _SPAN * _SPAN * _DIRECTIONS
_CELL = 2  # in samples of the direction planes, which lie two pixels apart
_REACH = 5  # of a turned window's farthest cell, likewise
_FLOOR = 4.0
_TURNS = 32
_GAINS = (1.0, 0.85, 0.5)
_BORDER, _HALO = 0.085, 0.03  # shares of the diameter: black round the region, and how much of it has points


def _layouts() -> tuple[Array, Array]:
    """For each turn, and then for its mirror image: the cells' offsets as x + iy, and how directions mix."""
    turns = np.tile(np.arange(_TURNS) / _TURNS, 2)
    sides = np.repeat([1, -1], _TURNS)
    y, x = (np.mgrid[:_SPAN, :_SPAN].reshape(2, -1) - (_SPAN - 1) / 2) * _CELL
    offsets = np.exp(2j * np.pi * turns)[:, None] * (x + 1j * sides[:, None] * y)
    directions = np.arange(_DIRECTIONS)
    wanted = (sides[:, None] * directions + turns[:, None] * _DIRECTIONS)[:, None, :]
    apart = (directions[:, None] - wanted) * 2 * np.pi / _DIRECTIONS
    # Unlike linear interpolation, a sum of low harmonics blurs the directions equally at every turn.
    mixing = 1 + 2 * np.cos(apart[..., None] * np.arange(1, len(_GAINS) + 1)) @ _GAINS
    return offsets.round(), (mixing / _DIRECTIONS).astype(np.float32)


_OFFSETS, _MIXING = _layouts()
_ANGLES = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
_HARMONICS = np.array([wave(n * _ANGLES) for n in (1, 2) for wave in (np.cos, np.sin)], np.float32).T


@attrs.frozen(kw_only=True)
class SteeredSift(Descriptor):
    """Dense RootSIFT that does not depend on the angle, the size or the handedness of the masked region.

    The region is put on black and resized, so that its outline is described along with its inside. Each
    window of 4 × 4 cells is turned to face its main gradient, and mirrored to have its stronger half first.

    Args:
        diameter: the region is resized until the smallest circle round it is this many pixels wide.
        scales: the factors by which it is then resized again. A cell is four pixels wide at each.
        step: the distance between points, in half cells.
    """

    citation = (
        "Lowe 2004, Distinctive image features from scale-invariant keypoints; "
        "Tola, Lepetit, Fua 2010, DAISY: an efficient dense descriptor applied to wide-baseline stereo"
    )

    diameter: int = attrs.field(default=280, validator=[ge(32), le(2000)])
    scales: tuple[float, ...] = attrs.field(default=(1.0, 0.71, 0.5, 0.35), validator=valid_scales)
    step: int = attrs.field(default=2, validator=[ge(1), le(32)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        if not mask.any():
            return united([], _LENGTH)
        grey, region, (origin, extent) = self._isolated(grey_on_black(image, mask), mask)
        levels = [level for level in rescaled(grey, region, self.scales) if min(level[1].shape) >= 4 * _CELL]
        points = united([_describe_level(*level, self.step) for level in levels], _LENGTH)
        positions = (origin + points.positions * extent) / mask.shape[::-1]
        return LocalSet(points.values, positions.clip(0, 1))

    def _isolated(self, grey: Array, mask: Mask) -> tuple[Array, Mask, tuple[Array, Array]]:
        """The region at its new size, where to put points, and the part of the photo that they show."""
        outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        corners = np.vstack(outlines)
        x, y, width, height = cv2.boundingRect(corners)
        scale = self.diameter / (2 * cv2.minEnclosingCircle(corners)[1] + 1)
        box = np.s_[y : y + height, x : x + width]
        grey, region = next(rescaled(grey[box].astype(np.float32), mask[box].copy(), [scale]))
        # A photo that is used whole has no outline, and its frame must not pass for one.
        border = 0 if mask.all() else round(_BORDER * self.diameter)
        halo = np.ones((2 * round(_HALO * self.diameter) + 1,) * 2, np.uint8)
        region = cv2.dilate(np.pad(region, border).view(np.uint8), halo).view(bool)
        shown = np.array([x, y]) - border / scale, np.array([width, height]) + 2 * border / scale
        return np.pad(grey, border), region, shown


def _describe_level(grey: Array, region: Mask, step: int) -> LocalSet:
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    planes = np.empty((_DIRECTIONS, 2 * height, 2 * width), dtype=np.float32)
    fill_directions(grey[: 2 * height, : 2 * width], planes)
    planes = cv2.resize(planes.reshape(-1, 2 * width), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    cells = cv2.GaussianBlur(cv2.merge(list(planes.reshape(-1, height, width))), (5, 5), 0.44 * _CELL)
    chosen = np.zeros((height, width), dtype=bool)
    chosen[_CELL:-_CELL:step, _CELL:-_CELL:step] = True
    y, x = np.nonzero(chosen & region[: 2 * height : 2, : 2 * width : 2])

    roots = cv2.copyMakeBorder(np.sqrt(cells), _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REPLICATE)
    stride = roots.shape[1]
    offsets = (_OFFSETS.imag * stride + _OFFSETS.real).astype(np.intp)
    centres = ((y + _REACH) * stride + x + _REACH)[:, None]
    roots = roots.reshape(-1, _DIRECTIONS)
    layouts = _turns(cells, y, x)
    halves = (roots @ np.ones(_DIRECTIONS, np.float32)).take(centres + offsets[layouts])
    layouts += _TURNS * (halves @ np.repeat(np.array([1, -1], np.float32), _SPAN * _SPAN // 2) < 0)
    values = (roots.take(centres + offsets[layouts], axis=0) @ _MIXING[layouts]).reshape(-1, _LENGTH)
    values *= 1 / np.sqrt(np.einsum("ij,ij->i", values, values) + _FLOOR)[:, None]
    return LocalSet(values, np.stack([(x + 0.5) / width, (y + 0.5) / height], axis=1))


def _turns(cells: Array, y: Array, x: Array) -> Array:
    """The main direction at each point. Its axis comes from the doubled angles, on which a vein's two sides
    agree, and its sense from the mean gradient."""
    harmonics = (cells.reshape(-1, _DIRECTIONS) @ _HARMONICS).reshape(*cells.shape[:2], -1)
    along_x, along_y, doubled_x, doubled_y = cv2.GaussianBlur(harmonics, (0, 0), _CELL)[y, x].T
    angles = np.arctan2(doubled_y, doubled_x) / 2
    angles += np.pi * (along_x * np.cos(angles) + along_y * np.sin(angles) < 0)
    return np.rint(angles * (_TURNS / 2 / np.pi)).astype(np.intp) % _TURNS
