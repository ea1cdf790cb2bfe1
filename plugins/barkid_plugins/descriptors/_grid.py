"""What dense descriptors share: a picture at several scales, cells pooled from it, and windows of cells."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import attrs
import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barkid import Array, LocalSet, Mask

MID_GREY = 128
_PIXELS_A_BAND = 14_000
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


def as_square(image: Array, mask: Mask, side: int) -> Array:
    """What is in the mask, squashed to a square. Each row is stretched to the full width, which sets a slanting
    trunk upright and leaves no edge of the mask to be taken for part of the picture."""
    pixels = filled(image, mask)
    if mask.any() and not mask.all():
        rows = np.flatnonzero(mask.any(axis=1))
        first, last = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
        columns = np.linspace(first, last, int(np.mean(last - first)) + 1, axis=1).round().astype(int)
        pixels = pixels[rows[:, None], columns]
    # Area averaging holds only where both sides shrink, and a thin trunk's long side would otherwise alias.
    smaller = cv2.resize(pixels, np.minimum(pixels.shape[1::-1], side).tolist(), interpolation=cv2.INTER_AREA)
    return cv2.resize(smaller, (side, side))


def opponent_colours(image: Array) -> Array:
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


def pooled(planes_of: Callable[[slice], Array], shape: tuple[int, ...], depth: int, cell: int) -> Array:
    """Means under a tent two cells wide, at every inner corner of the grid: (rows, columns, depth).

    `planes_of(band)` gives some rows of a trimmed picture as (depth, rows, width). Whole planes would
    not fit in the processor's cache.
    """
    rows, width = shape[0] // cell, shape[1]
    rising = (np.arange(cell, dtype=np.float32) + 0.5) / cell**2
    slopes = np.stack([rising, rising[::-1]])
    down = np.zeros((depth, rows + 1, width), dtype=np.float32)
    step = max(1, _PIXELS_A_BAND // (cell * width))
    for first in range(0, rows, step):
        last = min(rows, first + step)
        halves = slopes @ planes_of(slice(first * cell, last * cell)).reshape(depth, -1, cell, width)
        down[:, first + 1 : last + 1] = halves[:, :, 0]
        down[:, first:last] += halves[:, :, 1]
    halves = (slopes @ down.reshape(-1, cell).T).reshape(2, depth, rows + 1, width // cell)[:, :, 1:-1]
    return np.ascontiguousarray((halves[0, ..., :-1] + halves[1, ..., 1:]).transpose(1, 2, 0))


@attrs.frozen(eq=False)
class Level:
    """Pooled cells, and for each window the row and the column of its first cell, and its position."""

    cells: Array
    rows: Array
    columns: Array
    positions: Array

    @classmethod
    def on_grid(cls, cells: Array, mask: Mask, cell: int, span: int, step: int) -> Self:
        """Windows of `span` cells a side, `step` cells apart, whose centres are in the mask."""
        y, x = (
            side % cell // 2 + cell * (np.arange(0, side // cell - span, step) + (span + 1) / 2)
            for side in mask.shape
        )
        rows, columns = np.nonzero(mask[y.astype(int)][:, x.astype(int)])
        positions = np.stack([x[columns] / mask.shape[1], y[rows] / mask.shape[0]], axis=1)
        return cls(cells, rows * step, columns * step, positions)


def windows(levels: Sequence[Level], span: int, depth: int) -> LocalSet:
    """Every level's windows, each flattened, in one set."""
    if not levels:
        return united([], span * span * depth)
    starts, before = [], 0
    for level in levels:
        height, width, _ = level.cells.shape
        starts.append(np.add.outer(before + level.rows * width + level.columns, width * np.arange(span)))
        before += height * width
    runs = sliding_window_view(np.concatenate([level.cells.ravel() for level in levels]), span * depth)[
        ::depth
    ]
    values = runs[np.concatenate(starts)].reshape(-1, span * span * depth)
    return LocalSet(values, np.concatenate([level.positions for level in levels]))


def united(sets: Sequence[LocalSet], length: int) -> LocalSet:
    """All the points of any number of sets."""
    return LocalSet(
        np.concatenate([np.zeros((0, length), np.float32), *(each.values for each in sets)]),
        np.concatenate([np.zeros((0, 2), np.float32), *(each.positions for each in sets)]),
    )
