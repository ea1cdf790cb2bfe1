"""Tell a leaf from the plain background that it lies on."""

import cv2
import numpy as np

from barkid import Array, Image, Mask
from barkid_plugins.segmenters._masks import regions, stretched

_GRID = 48
_RIM = 2
_PAPER_TOLERANCE = 12.0
_PLAIN_SHARE = 0.6
_COLOUR_WEIGHT = 4.0
_FAINTEST_LEAF = 0.08


def find_paper(image: Image) -> Array | None:
    """The background's colour on a coarse grid, as if the leaf were not there; None if it is not plain.

    It is a quadratic surface, to follow uneven light. It is fitted to the rim and then to all that matches.
    """
    cells = cv2.resize(image, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    colours = cells.reshape(-1, 3).astype(np.float64)
    y, x = np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j].reshape(2, -1)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1)
    rim = np.maximum(abs(x), abs(y)) > 1 - 2 * _RIM / _GRID
    paper = np.broadcast_to(np.median(colours[rim], axis=0), colours.shape)
    for region, tolerance in ((rim, 4), (rim, 2), (True, 1), (True, 1)):
        matches = region & (np.abs(colours - paper).max(axis=1) < tolerance * _PAPER_TOLERANCE)
        known = terms[matches]
        paper = terms @ np.linalg.solve(
            known.T @ known + np.diag([1e-6, *[0.3] * 5]), known.T @ colours[matches]
        )
    if matches[rim].mean() < _PLAIN_SHARE:
        return None
    return paper.clip(0, 255).reshape(cells.shape).astype(np.float32)


def leaf_on_paper(image: Image, paper: Array) -> Mask:
    """The largest thing that is not paper, with any large pieces that have come apart from it."""
    unlike = _unlikeness(image, paper)
    threshold = _threshold(unlike)
    leaf = _main_pieces(unlike > threshold)
    return leaf | _glints(leaf, unlike > threshold / 2)


def _unlikeness(image: Image, paper: Array) -> Array:
    """How far each pixel is from the paper. A shadow changes only lightness, so colour counts for more."""
    # The floor and the offset keep the noise of black paper from looking like colour.
    change = (image - stretched(paper, image.shape)) / np.float32(max(np.median(paper.max(axis=2)), 100))
    direction = np.median(paper, axis=(0, 1)) + 10
    axes = np.linalg.svd(direction[None])[2] * np.array([[1], [_COLOUR_WEIGHT], [_COLOUR_WEIGHT]], np.float32)
    turned = cv2.transform(change, axes)
    return np.sqrt(cv2.transform(turned * turned, np.ones((1, 3), np.float32))).reshape(image.shape[:2])


def _threshold(unlike: Array) -> float:
    levels = cv2.convertScaleAbs(unlike, alpha=100)
    otsu = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] / 100
    return max(float(otsu), _FAINTEST_LEAF)


def _main_pieces(found: Mask) -> Mask:
    labels, areas = regions(found)
    rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    on_rim = np.bincount(rim, minlength=len(areas))
    # The table beyond the paper's edge lies along the rim; a leaf at most touches it.
    weights = areas / (1 + on_rim**2 / np.maximum(areas, 1))
    kept = (areas > 0.02 * areas[weights.argmax()]) & (on_rim == 0)
    kept[weights.argmax()] = areas.any()
    return np.asarray(kept.take(labels))


def _glints(leaf: Mask, not_paper: Mask) -> Mask:
    """The holes in the leaf through which no paper shows."""
    _, labels = cv2.connectedComponents(np.pad(~leaf, 1, constant_values=True).view(np.uint8), connectivity=4)
    outside, labels = labels[0, 0], labels[1:-1, 1:-1]
    holes = ~leaf & (labels != outside)
    numbers = labels[holes]
    holes[holes] = (np.bincount(numbers, weights=not_paper[holes] - 0.6) > 0)[numbers]
    return np.asarray(holes)
