"""What dense descriptors share: a picture at several scales, cells pooled from it, and windows of cells."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from barkid import Array, LocalSet, Mask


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


def rescaled(pixels: Array, mask: Mask, scales: Sequence[float]) -> Iterator[tuple[Array, Mask]]:
    """The picture and its mask at each scale."""
    height, width = mask.shape
    for scale in scales:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if size == (width, height):
            yield pixels, mask
            continue
        level = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        yield level, cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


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


def windows(cells: Array, mask: Mask, cell: int, span: int, step: int) -> LocalSet:
    """Squares of `span` pooled cells a side, `step` cells apart, whose centres are in the mask."""
    squares = sliding_window_view(cells, (span, span), axis=(0, 1))[::step, ::step].transpose(0, 1, 3, 4, 2)
    y, x = (
        side % cell // 2 + cell * (step * np.arange(count) + (span + 1) / 2)
        for side, count in zip(mask.shape, squares.shape[:2], strict=True)
    )
    inside = mask[y.astype(int)][:, x.astype(int)]
    rows, columns = np.nonzero(inside)
    values = squares.copy() if inside.all() else squares[inside]
    positions = np.stack([x[columns] / mask.shape[1], y[rows] / mask.shape[0]], axis=1)
    return LocalSet(values.reshape(len(rows), span * span * cells.shape[2]), positions)


def united(sets: Sequence[LocalSet], length: int) -> LocalSet:
    """All the points of any number of sets."""
    if len(sets) == 1:
        return sets[0]
    return LocalSet(
        np.concatenate([np.zeros((0, length), np.float32), *(each.values for each in sets)]),
        np.concatenate([np.zeros((0, 2), np.float32), *(each.positions for each in sets)]),
    )
