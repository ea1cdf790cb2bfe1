"""What dense descriptors share: a picture filled in round its mask, and at several scales."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from barkid import Array, LocalSet, Mask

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


def as_square(image: Array, mask: Mask, side: int) -> Array:
    """What is in the mask, squashed to a square. Each row is stretched to the full width, which sets a slanting
    trunk upright and leaves no edge of the mask to be taken for part of the picture."""
    pixels = filled(image, mask)
    if mask.any() and not mask.all():
        rows = np.flatnonzero(mask.any(axis=1))
        first, last = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
        columns = np.linspace(first, last, int(np.mean(last - first)) + 1, axis=1).round().astype(int)
        pixels = pixels.reshape(mask.size, *pixels.shape[2:]).take(
            rows[:, None] * mask.shape[1] + columns, axis=0
        )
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
    octaves, whole = [pixels], mask.all()
    for scale in scales:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        # Halving is quick, and what is left is too small a step for interpolation to skip pixels.
        halvings = max(0, min(int(-math.log2(scale)), int(math.log2(min(height, width)))))
        while len(octaves) <= halvings:
            octaves.append(cv2.resize(octaves[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        level = octaves[halvings]
        yield (
            level if level.shape[1::-1] == size else cv2.resize(level, size),
            np.ones(size[::-1], dtype=bool)
            if whole
            else cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool),
        )


def united(sets: Sequence[LocalSet], length: int) -> LocalSet:
    """All the points of any number of sets."""
    return LocalSet(
        np.concatenate([np.zeros((0, length), np.float32), *(each.values for each in sets)]),
        np.concatenate([np.zeros((0, 2), np.float32), *(each.positions for each in sets)]),
    )
