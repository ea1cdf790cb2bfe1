"""Choose from an outline's measurements those that can be trusted, and put them into words."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from barkid.contracts.features import Image, Mask
from barkid.explanation.traits import Measures, Trait, word_for

_SMALLEST_LEAF = 50**2  # pixels
_SMALLEST_FOR_TEETH = 110**2
_LEAST_STALK = 0.002  # of the leaf's area
_MOST_CLUTTER = 0.04  # of the background
_MOST_ON_EDGE = 0.08  # of the leaf's size

TRAITS = (
    Trait("width", 0.12, "narrower leaves", "broader leaves"),
    Trait("widest_at", 0.1, "leaves widest nearer the stalk", "leaves widest nearer the tip"),
    Trait("gaps", 0.1, "less divided leaves", "more deeply divided leaves"),
    Trait("lobes", 3, "fewer lobes or leaflets", "more lobes or leaflets"),
    Trait("teeth", 15, "fewer teeth on the margin", "more teeth on the margin"),
)


def is_whole_leaf(leaf: Mask) -> bool:
    """Whether a mask is of a thing large enough to measure, and not cut off by the photo's edge."""
    area = np.count_nonzero(leaf)
    on_edge = np.count_nonzero(leaf[[0, -1]]) + np.count_nonzero(leaf[:, [0, -1]])
    return bool(area >= _SMALLEST_LEAF and on_edge <= _MOST_ON_EDGE * math.sqrt(area))


def is_on_plain_ground(image: Image, leaf: Mask) -> bool:
    """Whether the rest of the photo is even. Foliage in deep shade can pass for black paper."""
    step = math.ceil(max(leaf.shape) / 125)
    grey = cv2.blur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (step, step))[::step, ::step]
    change = cv2.morphologyEx(np.log(grey + np.float32(12)), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    far = cv2.dilate(leaf.view(np.uint8), np.ones((7 * step, 7 * step)))[::step, ::step] == 0
    return bool(np.count_nonzero(change[far] > 0.2) <= _MOST_CLUTTER * np.count_nonzero(far))


def measure_leaf(shape: Measures, leaf: Mask, blade: Callable[[], Mask]) -> Measures:
    """`gaps` is the share of the leaf's hull that is empty, and `hollow` the depth of its deepest gap."""
    measures = {
        "gaps": 1 - shape["solidity"],
        "hollow": shape["deepest_hollow"],
        "lobes": shape["lobes"],
        "convexity": shape["convexity"],
    }
    if not _is_undivided(measures):
        return measures  # the rest would be of a midrib and a margin that may be a lobe's or a leaflet's
    area = np.count_nonzero(blade())
    width = shape["width_over_length"]
    if shape["asymmetry"] * min(width, 0.5) < 0.07 and width < 1.3:  # or the midrib may be misplaced
        measures["width"] = width
        if np.count_nonzero(leaf) - area > _LEAST_STALK * area:  # only a stalk tells the base from the tip
            measures |= {"widest_at": shape["widest_at"], "notch": shape["base_depth"]}
    if area >= _SMALLEST_FOR_TEETH:
        measures["teeth"] = shape["fine_teeth"]
    return measures


def _is_undivided(measures: Measures) -> bool:
    return measures["gaps"] < 0.12 and measures["hollow"] < 0.115


def leaf_words(measures: Measures) -> Iterator[tuple[str, str | None]]:
    width, widest_at, notch, teeth = (
        measures.get(name, math.nan) for name in ("width", "widest_at", "notch", "teeth")
    )
    proportion = word_for(
        width,
        (0, 0.22, "very narrow"),
        (0.26, 0.42, "narrow"),
        (0.45, 0.57, "about twice as long as wide"),
        (0.62, 0.82, "broad"),
        (0.87, 1.15, "about as wide as long"),
    )
    widest = word_for(
        widest_at,
        (0, 0.41, "widest below the middle (ovate)"),
        (0.46, 0.54, "widest at the middle"),
        (0.6, 1, "widest above the middle (obovate)"),
    )
    yield "shape", ", ".join(filter(None, (proportion, widest))) or None
    yield "base", word_for(notch, (0.07, 0.3, "heart-shaped"))
    yield "lobes", _lobes(measures)
    smooth = "smooth, as far as the photo shows" if measures["lobes"] == 1 else None
    yield "margin", word_for(teeth, (0, 2, smooth), (24, math.inf, "toothed"))


def _lobes(measures: Measures) -> str | None:
    lobes, hollow = measures["lobes"], measures["hollow"]
    if _is_undivided(measures):
        return "none" if lobes == 1 and hollow < 0.09 else None
    # A long drawn-out tip has a hollow on each side, as three shallow lobes do.
    if lobes < 3 or hollow < (0.2 if lobes == 3 else 0.13):
        return None
    if hollow <= 0.32 and measures["convexity"] > 0.6:
        return "lobed"
    # An outline cannot tell a lobe from a leaflet that overlaps its neighbour.
    return "deeply lobed, or made of leaflets" if hollow >= 0.28 else None
