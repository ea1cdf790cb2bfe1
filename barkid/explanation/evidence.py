"""Where in a photo the evidence for an answer lies."""

from itertools import pairwise, product

import attrs
import cv2
import numpy as np

from barkid.contracts.features import Mask

Cell = tuple[slice, slice]

_GRID = 4
_SMALLEST_CELL = 0.01  # of what was looked at


@attrs.frozen
class Region:
    """`box` is left, top, right and bottom, as shares of the upright photo.

    `support` is how far the log-odds of the answer fall without the region. Below 0 it spoke against.
    """

    box: tuple[float, float, float, float]
    support: float

    @classmethod
    def of(cls, cell: Cell, mask: Mask, support: float) -> Region:
        (rows, columns), (height, width) = cell, mask.shape
        return cls(
            (columns.start / width, rows.start / height, columns.stop / width, rows.stop / height), support
        )


@attrs.frozen(eq=False)
class Evidence:
    """`area` is the part of the photo that speaks most, or None where none stands out."""

    regions: tuple[Region, ...] = ()
    area: Mask | None = None


def cells_over(mask: Mask) -> list[Cell]:
    """Those of a grid over the mask that hold a fair part of it."""
    x, y, across, down = cv2.boundingRect(mask.view(np.uint8))
    cells = product(_cuts(y, down), _cuts(x, across))
    return [cell for cell in cells if mask[cell].sum() >= _SMALLEST_CELL * mask.sum()]


def _cuts(start: int, length: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(start + length * step // _GRID for step in range(_GRID + 1))]


def place_of(area: Mask) -> str:
    """Where its largest piece lies, such as "top left"."""
    _, _, statistics, centres = cv2.connectedComponentsWithStats(area.view(np.uint8))
    x, y = centres[1 + statistics[1:, cv2.CC_STAT_AREA].argmax()] / area.shape[::-1]
    return f"{('top', '', 'bottom')[int(3 * y)]} {('left', '', 'right')[int(3 * x)]}".strip() or "centre"
