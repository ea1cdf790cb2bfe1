"""Cut the thing in the middle of a photo out of a cluttered background."""

import cv2
import numpy as np

from barkid import Array, Image, Mask
from barkid_plugins.segmenters._masks import regions, shrunk, stretched

_SIDE = 96
_GAUSSIANS = 5
_COLOUR_NOISE = 200


def central_object(image: Image) -> Mask:
    """GrabCut, with the middle as the object and the rim as the background. Empty if nothing stands out."""
    nothing = np.zeros(image.shape[:2], dtype=bool)
    small = shrunk(image, _SIDE)
    height, width = small.shape[:2]
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    radius = np.hypot(x, y)
    marks = np.where(radius < 0.65, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    seed = radius < 0.18
    marks[seed] = cv2.GC_FGD
    marks[np.maximum(abs(x), abs(y)) == 1] = cv2.GC_BGD
    inside = marks % 2 == 1
    if not seed.any() or np.count_nonzero(inside) < _GAUSSIANS:
        return nothing
    cv2.grabCut(small, marks, (0, 0, 0, 0), _mixture(small[~inside]), _mixture(small[inside]), 1, cv2.GC_EVAL)
    labels, _ = regions(marks % 2 == 1)
    central = labels == labels[height // 2, width // 2]
    if np.count_nonzero(central) < 1.8 * np.count_nonzero(seed):
        return nothing
    labels, areas = regions(_sharpened(image, small, central))
    return (labels > 0) & (labels == areas.argmax())


def _sharpened(image: Image, small: Image, coarse: Mask) -> Mask:
    """The coarse mask at full size. A pixel near its edge joins the side whose colour it is nearer to."""
    inside, outside = (_nearby_colour(small, side) for side in (coarse, ~coarse))
    towards = (inside - outside) / (np.square(inside - outside).sum(axis=2, keepdims=True) + _COLOUR_NOISE)
    halfway = (towards * (inside + outside) / 2).sum(axis=2)
    pixels = cv2.GaussianBlur(image, (0, 0), 0.7)
    lean = np.einsum("ijk,ijk->ij", stretched(towards, image.shape), pixels) - stretched(halfway, image.shape)
    nearness = stretched(cv2.GaussianBlur(coarse.astype(np.float32), (0, 0), 1.2), image.shape)
    return nearness + lean.clip(-0.45, 0.45) > 0.5


def _nearby_colour(image: Image, region: Mask) -> Array:
    core = cv2.erode(region.astype(np.float32), np.ones((3, 3), np.uint8))
    sums, weights = (cv2.GaussianBlur(values, (0, 0), 1.6) for values in (image * core[..., None], core))
    return sums / (weights[..., None] + 1e-4)


def _mixture(colours: Array) -> Array:
    """A first colour model, laid out as OpenCV's: weights, means, covariances.

    GrabCut would make its own by k-means, from a random generator whose state depends on the thread's past.
    """
    bands = np.array_split(colours[np.argsort(colours.sum(axis=1), kind="stable")], _GAUSSIANS)
    means = [band.mean(axis=0) for band in bands]
    covariances = [np.cov(band.T, bias=True) + np.eye(3) for band in bands]
    return np.concatenate([np.full(_GAUSSIANS, 1 / _GAUSSIANS), means, covariances], axis=None)[None]
