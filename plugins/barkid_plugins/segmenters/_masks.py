"""Operations on masks that several segmenters share."""

import cv2
import numpy as np

from barkid import Array, Mask


def shrunk(pixels: Array, side: int) -> Array:
    """The image with its long side at most `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def stretched(values: Array, shape: tuple[int, ...]) -> Array:
    """The values interpolated to this height and width."""
    return cv2.resize(values, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def regions(mask: Mask) -> tuple[Array, Array]:
    """The number of each pixel's connected region (0 outside the mask), and each region's area (0 for 0)."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    return labels, areas


def bounding_box(mask: Mask) -> Mask:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.zeros_like(mask)
    box[y : y + height, x : x + width] = True
    return box
