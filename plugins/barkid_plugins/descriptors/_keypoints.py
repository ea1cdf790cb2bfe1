"""What the keypoint descriptors share."""

import cv2
import numpy as np

from barkid import Array, LocalSet

_SMALLEST_SIDE = 8


def strongest(detector: cv2.Feature2D, grey: Array, count: int) -> LocalSet:
    """An OpenCV detector's `count` strongest points, strongest first."""
    found, values = detector.detectAndCompute(grey, None) if min(grey.shape) >= _SMALLEST_SIDE else ((), None)
    if values is None or not found:
        return LocalSet(np.empty((0, detector.descriptorSize())), np.empty((0, 2)))
    response, x, y, size, angle = np.array([(p.response, *p.pt, p.size, p.angle) for p in found]).T
    # OpenCV's order depends on its threads, so ties go by what the points are.
    kept = np.lexsort((angle, size, x, y, -response))[:count]
    return at_pixels(values[kept], x[kept], y[kept], grey)


def at_pixels(values: Array, x: Array, y: Array, grey: Array) -> LocalSet:
    return LocalSet(values, np.clip((np.column_stack([x, y]) + 0.5) / grey.shape[::-1], 0, 1))
