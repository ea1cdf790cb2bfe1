"""What dense descriptors share: a picture at several scales, cells pooled from it, and windows of cells."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barkid import Array, Image, LocalSet, Mask

MID_GREY = 128
_OPPONENTS = np.array([[0.299, 0.587, 0.114], [0.5, -0.5, 0], [0.25, 0.25, -0.5]])


def valid_scales(_: Any, attribute: Any, scales: Sequence[float]) -> None:
    if not 1 <= len(scales) <= 16 or not all(0.01 <= scale <= 2 for scale in scales):
        raise ValueError(f"'{attribute.name}' must hold 1 to 16 factors from 0.01 to 2: {list(scales)}")


def filled(pixels: Array, mask: Mask) -> Array:
    """The pixels, with the mean of those in the mask in place of all others."""
    if mask.all():
        return pixels
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    result = np.empty_like(pixels)
    result[0] = cv2.mean(pixels, mask.view(np.uint8))[:channels]
    result[1:] = result[0]
    return cv2.copyTo(pixels, mask.view(np.uint8), result)


def opponent_colours(image: Image) -> Array:
    """Grey, red against green, and yellow against blue, scaled so that exposure does not count."""
    gain = MID_GREY / max(1.0, sum(cv2.mean(image)) / 3)
    return cv2.transform(image.astype(np.float32), gain * _OPPONENTS)


def rescaled(pixels: Array, mask: Mask, scales: Sequence[float]) -> Iterator[tuple[Array, Mask]]:
    """The picture and its mask at each scale."""
    height, width = mask.shape
    octaves = [pixels]
    for scale in scales:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        # Halving is quick, and what is left is too small a step for interpolation to skip pixels.
        halvings = max(0, min(int(-math.log2(scale)), int(math.log2(min(height, width)))))
        while len(octaves) <= halvings:
            octaves.append(cv2.resize(octaves[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        level = octaves[halvings]
        yield (
            level if level.shape[1::-1] == size else cv2.resize(level, size),
            cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool),
        )


def trimmed(pixels: Array, cell: int) -> Array:
    """The middle of a picture, a whole number of cells high and wide."""
    (rows, top), (columns, left) = divmod(pixels.shape[0], cell), divmod(pixels.shape[1], cell)
    return pixels[top // 2 : top // 2 + rows * cell, left // 2 : left // 2 + columns * cell]


def pooled(planes: Array, cell: int) -> Array:
    """Means under a tent two cells wide, at every inner corner of the grid: (rows, columns, planes).

    `planes` has shape (planes, height, width), trimmed to whole cells.
    """
    count, height, width = planes.shape
    rising = (np.arange(cell, dtype=np.float32) + 0.5) / cell**2
    slopes = np.stack([rising, rising[::-1]])
    halves = slopes @ planes.reshape(count, height // cell, cell, width)
    down = halves[:, :-1, 0] + halves[:, 1:, 1]
    halves = (slopes @ down.reshape(-1, cell).T).reshape(2, count, height // cell - 1, width // cell)
    return np.ascontiguousarray((halves[0, :, :, :-1] + halves[1, :, :, 1:]).transpose(1, 2, 0))


def grid_points(mask: Mask, cell: int, span: int, step: int) -> tuple[Array, Array, Array]:
    """Windows of `span` pooled cells, `step` cells apart, whose centres are in the mask.

    Gives the row and the column of each one's first cell, and its position as a `LocalSet` has it.
    """
    y, x = (
        side % cell // 2 + cell * (np.arange(0, side // cell - span, step) + (span + 1) / 2)
        for side in mask.shape
    )
    rows, columns = np.nonzero(mask[y.astype(int)][:, x.astype(int)])
    return (
        rows * step,
        columns * step,
        np.stack([x[columns] / mask.shape[1], y[rows] / mask.shape[0]], axis=1),
    )


def windows(cells: Array, rows: Array, columns: Array, span: int) -> Array:
    """The square of cells that starts at each row and column, flattened."""
    _, width, depth = cells.shape
    runs = sliding_window_view(cells.ravel(), span * depth)[::depth]
    starts = (rows * width + columns)[:, None] + width * np.arange(span)
    return runs[starts].reshape(len(rows), span * span * depth)


def united(sets: Sequence[LocalSet], length: int) -> LocalSet:
    """All the points of any number of sets."""
    if len(sets) == 1:
        return sets[0]
    return LocalSet(
        np.concatenate([np.zeros((0, length), np.float32), *(each.values for each in sets)]),
        np.concatenate([np.zeros((0, 2), np.float32), *(each.positions for each in sets)]),
    )
