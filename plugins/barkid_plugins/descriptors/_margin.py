"""Measure the teeth and pits of a leaf's margin at several scales."""

import numpy as np

from barkid import Array
from barkid_plugins.descriptors._outline import Outline

_SCALES = {"fine": 0.006, "small": 0.015, "large": 0.04}  # blur, as a share of the leaf's size
_FINEST_BLUR = 1.2  # pixels
_FLAT = 0.03  # radians over one blur's length
_GRID_BEND = 0.26  # how much a step of one pixel seems to bend under a blur of one pixel


def measure_margin(outline: Outline, base: int, apex: int) -> dict[str, float]:
    count = len(outline.points)
    towards_apex = np.where((np.arange(count) - base) % count < (apex - base) % count, 1, -1)
    features: dict[str, float] = {}
    for scale, share in _SCALES.items():
        measured = _at_scale(outline, max(_FINEST_BLUR, share * outline.size), towards_apex)
        features |= {f"{scale}_{name}": value for name, value in measured.items()}
    return features


def _at_scale(outline: Outline, blur: float, towards_apex: Array) -> dict[str, float]:
    bend = outline.turning(blur) * blur
    heading, course = outline.smoothed(blur, 1), outline.smoothed(4 * blur, 1)
    # How far the margin stands out from the blade that a stronger blur leaves.
    relief = ((outline.smoothed(4 * blur) - outline.smoothed(blur)) * np.exp(-1j * np.angle(course))).imag
    swerve = np.angle(heading * course.conj())
    flat = max(_FLAT, _GRID_BEND / blur)
    teeth, pits = _extrema(bend, flat)
    features = {
        "teeth": len(teeth),
        "convex": (bend > flat).mean(),
        "concave": (bend < -flat).mean(),
        "flat": (np.abs(bend) <= flat).mean(),
        # A saw tooth rises slowly and falls steeply. Positive where the teeth point to the apex.
        "tooth_lean": (towards_apex * swerve**3).mean() / (np.abs(swerve**3).mean() + 1e-3),
    }
    for kind, where in (("tooth", teeth), ("pit", pits)):
        for name, values in (("size", relief[where] / outline.size), ("curvature", bend[where])):
            magnitudes = np.abs(values) if len(values) else np.zeros(1)
            features |= {f"{kind}_{name}": magnitudes.mean(), f"{kind}_{name}_spread": magnitudes.std()}
    return features


def _extrema(bend: Array, flat: float) -> tuple[Array, Array]:
    """The sharpest point of each tooth and of each pit. They alternate: with no pit there is no tooth."""
    bent = np.flatnonzero(np.abs(bend) > flat)
    convex = bend[bent] > 0
    changes = convex != np.roll(convex, 1)
    if not changes.any():
        return bent[:0], bent[:0]
    run = np.cumsum(changes) % changes.sum()
    order = np.lexsort((-np.abs(bend[bent]), run))
    sharpest = bent[order[np.unique(run[order], return_index=True)[1]]]
    return sharpest[bend[sharpest] > 0], sharpest[bend[sharpest] < 0]
