"""What the local binary patterns share: rings of neighbours, and the pixels that have a whole one.

The kernels see an image as one long row, where a neighbour lies at a fixed offset. They take it a run at a
time and set one bit of every code in each pass, which is a loop that the compiler vectorises. Codes that wrap
round the image's edge, or touch a pixel outside the mask, are not counted.
"""

from typing import Any

import cv2
import numpy as np

from barkid import Array, Mask

RUN = 2048
"""Pixels at a time: few enough for the buffers to stay in the fastest cache."""

_ANGLES = np.arange(8) * np.pi / 4
RING = np.stack([-np.sin(_ANGLES), np.cos(_ANGLES)], axis=1).round(15)
"""The row and column of eight neighbours at a radius of 1, anticlockwise from the right."""


def check_radii(_instance: Any, _attribute: Any, radii: tuple[int, ...]) -> None:
    if not radii or len(set(radii)) < len(radii) or not all(1 <= radius <= 32 for radius in radii):
        raise ValueError(f"'radii' must be one or more different numbers from 1 to 32: {list(radii)}")


def interior(mask: Mask, reach: int) -> Array:
    """For each pixel in turn, 1 if all within `reach` of it lie inside the image and the mask, else 0."""
    if mask.all():
        inside = np.zeros(mask.shape, dtype=np.uint8)
        inside[reach:-reach, reach:-reach] = 1
        return inside.ravel()
    square = np.ones((2 * reach + 1, 2 * reach + 1), dtype=np.uint8)
    return cv2.erode(mask.astype(np.uint8), square, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)).ravel()


def shares(counts: Array) -> Array:
    """Histograms that sum to 1 along the last axis, or to 0 where nothing was counted."""
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
