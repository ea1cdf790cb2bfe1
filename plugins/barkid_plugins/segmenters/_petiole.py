"""Cut the stalk off a leaf's mask."""

import cv2
import numpy as np

from barkid import Array, Mask
from barkid_plugins.segmenters._masks import regions


def _depth(mask: Mask) -> Array:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def without_petiole(leaf: Mask) -> Mask:
    """The leaf less its longest thin dead end. The stalks between leaflets, teeth and tips stay."""
    x, y, width, height = cv2.boundingRect(leaf.view(np.uint8))
    if not width:
        return leaf
    box = np.s_[y : y + height, x : x + width]
    blade = leaf.copy()
    blade[box] &= ~_petiole(np.pad(leaf[box], 1))[1:-1, 1:-1]
    return blade


def _petiole(leaf: Mask) -> Mask:
    depth = _depth(leaf)
    radius = min(0.45 * depth.max(), 1.5 + 0.02 * max(leaf.shape))
    reach = (_depth(depth <= radius) - radius) * leaf  # how far beyond the parts that are not thin
    labels, _ = regions(reach > 1)
    farthest = reach.argmax()
    if reach.flat[farthest] <= max(radius, 1):
        return np.zeros_like(leaf)
    stalk: Mask = labels == labels.flat[farthest]
    rest = leaf & ~stalk
    _, areas = regions(rest)
    if np.count_nonzero(areas > 0.02 * areas.sum()) > 1:
        # It holds leaflets together, so only what sticks out beyond them goes.
        hull = np.zeros(leaf.shape, dtype=np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(rest.view(np.uint8))), 1)
        stalk &= hull == 0
    return stalk
