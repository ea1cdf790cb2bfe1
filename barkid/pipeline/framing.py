"""Crop and resize a picture to what a branch's descriptor is to see."""

import math
from collections.abc import Callable

import attrs
import cv2
import numpy as np

from barkid.contracts.features import Array, Image, Mask
from barkid.recipes.recipe import Branch, View

SMALLEST_WORKING_SIDE = 500
"""A little under an eighth of a 12-megapixel photo, which is the quickest scale to decode a JPEG at."""

EMPTY_MASK_SHARE = 0.002
BLANK_SPREAD = 1.5
MAX_ASPECT = 16


@attrs.frozen(eq=False)
class Frame:
    """What a descriptor sees. `empty_mask` tells that the mask held nothing, so the whole photo stands in."""

    image: Image
    mask: Mask
    empty_mask: bool = False
    blank: bool = False


def working_side(branch: Branch) -> int:
    """The long side to decode at. There are few, so that branches and recipes share one decoding."""
    loses_pixels = branch.resize in ("square", "area") or (branch.segmenter and branch.segmenter.crop)
    needed = branch.size * (2 if loses_pixels else 1)
    return SMALLEST_WORKING_SIDE * 2 ** max(0, math.ceil(math.log2(needed / SMALLEST_WORKING_SIDE)))


def frame(pixels: Image, mask: Mask | None, visible: Mask | None, branch: Branch) -> Frame:
    """Apply the mask's crop and the branch's size. `visible` marks the pixels that are not transparent."""
    shown = np.ones(pixels.shape[:2], dtype=bool) if visible is None else visible
    kept = shown if mask is None else mask & shown
    empty = mask is not None and np.count_nonzero(kept) <= EMPTY_MASK_SHARE * np.count_nonzero(shown)
    if empty:
        kept = shown
    blank = bool(
        cv2.meanStdDev(pixels, mask=None if visible is None else visible.view(np.uint8))[1].max()
        < BLANK_SPREAD
    )
    if branch.segmenter and branch.segmenter.crop and kept.any():
        x, y, width, height = cv2.boundingRect(kept.view(np.uint8))
        pixels, kept = pixels[y : y + height, x : x + width], kept[y : y + height, x : x + width]
    shape = _target_shape(kept.shape[0], kept.shape[1], branch)
    return Frame(_resize(pixels, shape), resize_mask(kept, shape), bool(empty), blank)


def _target_shape(height: int, width: int, branch: Branch) -> tuple[int, int]:
    if branch.resize == "square":
        return branch.size, branch.size
    scale = branch.size / max(height, width)
    if branch.resize == "shrink":
        scale = min(scale, 1)
    elif branch.resize == "area":
        scale = min(branch.size / math.sqrt(height * width), scale * math.sqrt(MAX_ASPECT))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _resize(pixels: Array, shape: tuple[int, int]) -> Array:
    # Shrinking and enlarging need different filters, and squashing can ask for both.
    smaller = min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])
    for step, method in ((smaller, cv2.INTER_AREA), (shape, cv2.INTER_LINEAR)):
        if step != pixels.shape[:2]:
            pixels = cv2.resize(pixels, step[::-1], interpolation=method)
    return np.ascontiguousarray(pixels)


def resize_mask(mask: Mask, shape: tuple[int, int]) -> Mask:
    if mask.all():
        return np.ones(shape, dtype=bool)
    return _resize(mask.astype(np.uint8) * 255, shape) > 127


def _part(top: float, left: float) -> Callable[[Array], Array]:
    """Three quarters of the height and width, from this far along the room that is left."""

    def cut(pixels: Array) -> Array:
        spare_rows, spare_columns = pixels.shape[0] // 4, pixels.shape[1] // 4
        y, x = round(top * spare_rows), round(left * spare_columns)
        part = pixels[y : y + pixels.shape[0] - spare_rows, x : x + pixels.shape[1] - spare_columns]
        return _resize(part, (pixels.shape[0], pixels.shape[1]))

    return cut


_VIEWS: dict[View, Callable[[Array], Array]] = {
    "mirror": np.fliplr,
    "flip": np.flipud,
    "turn-90": np.rot90,
    "turn-180": lambda pixels: np.rot90(pixels, 2),
    "turn-270": lambda pixels: np.rot90(pixels, 3),
    "zoom": _part(0.5, 0.5),
    "top": _part(0, 0.5),
    "bottom": _part(1, 0.5),
    "left": _part(0.5, 0),
    "right": _part(0.5, 1),
}


def augmented(original: Frame, view: View) -> Frame:
    """Another view of the same frame, to train on."""
    change = _VIEWS[view]
    mask = np.ascontiguousarray(change(original.mask.astype(np.uint8) * 255) > 127)
    return attrs.evolve(original, image=np.ascontiguousarray(change(original.image)), mask=mask)
