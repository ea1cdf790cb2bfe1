"""Measure bark, and put the measurements into words."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from barkid.contracts.features import Array, Image, Mask
from barkid.explanation.traits import Measures, Trait, word_for

_FINE, _COARSE = 0.8, 6.0  # blurs, in pixels: between them lie furrows and plates, but not grain or shading
_MARK = 2.0  # a blur that leaves marks, and evens out fine cracks
_LEAST_PIXELS = 2000
_DARK = 12  # added before the logarithm, so that noise in the shadows does not pass for relief
_FAINTEST_STRUCTURE = 0.02
_TOO_DARK_FOR_RELIEF = 24
_EXPOSED = (15, 92)  # the lightness within which anything can be told

TRAITS = (
    Trait("lightness", 15, "darker bark", "paler bark"),
    Trait("redness", 4, "greener bark", "redder bark"),
    Trait("yellowness", 7, "greyer bark", "more yellow or brown in the bark"),
    Trait("upright", 0.2, "more lines across the trunk", "more lines along the trunk"),
    Trait("relief", 0.05, "smoother bark", "rougher bark"),
)


def measure_bark(image: Image, mask: Mask) -> Measures:
    """Median CIELAB colour; `upright` and `slant`, from −1 to 1; and `relief`, the typical local contrast.

    `ground` is the lightness of the paler parts, and `marks` the share of the bark that is far darker.
    """
    inner = cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    if np.count_nonzero(inner) < _LEAST_PIXELS:
        return {}
    light = np.log(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) + _DARK)
    detail = _blurred(light, mask, _FINE) - _blurred(light, mask, _COARSE)
    across, down = (cv2.Scharr(detail, cv2.CV_32F, *order)[inner] for order in ((1, 0), (0, 1)))
    energy = float(np.sum(across**2 + down**2)) + 1e-6
    colour = np.median(image[::2, ::2][mask[::2, ::2]], axis=0).astype(np.float32) / 255
    lightness, redness, yellowness = cv2.cvtColor(colour[None, None], cv2.COLOR_RGB2Lab).ravel().tolist()
    return {
        "lightness": lightness,
        "redness": redness,
        "yellowness": yellowness,
        "upright": float(np.sum(across**2 - down**2)) / energy,
        "slant": float(np.sum(2 * across * down)) / energy,
        # The median overlooks a few dark marks on a smooth trunk, such as a birch's.
        "relief": float(np.median(np.abs(detail[inner]))),
        **_ground_and_marks(image, inner),
    }


def _ground_and_marks(image: Image, mask: Mask) -> Measures:
    """Each column has its own ground, so that the shaded side of a trunk is no mark."""
    lightness = _blurred(cv2.cvtColor(image, cv2.COLOR_RGB2Lab)[..., 0] / np.float32(2.55), mask, _MARK)
    grounds = np.where(mask, lightness, 0).max(axis=0)
    return {
        "ground": float(np.percentile(lightness[mask], 75)),
        "marks": float(np.mean((lightness < grounds / 2)[mask])),
    }


def _blurred(values: Array, mask: Mask, sigma: float) -> Array:
    """A blur that takes in nothing from outside the mask."""
    if mask.all():
        return cv2.GaussianBlur(values, (0, 0), sigma)
    weights = mask.astype(np.float32)
    return cv2.GaussianBlur(values * weights, (0, 0), sigma) / (
        cv2.GaussianBlur(weights, (0, 0), sigma) + 1e-6
    )


def bark_words(measures: Measures) -> Iterator[tuple[str, str | None]]:
    if _EXPOSED[0] < measures["lightness"] < _EXPOSED[1]:
        yield "colour", _colour(measures)
        yield "direction", _direction(measures)
        yield "surface", _surface(measures)


def _colour(measures: Measures) -> str | None:
    chroma = math.hypot(measures["redness"], measures["yellowness"])
    # A camera exposes white bark as grey. Dark marks that are no furrows show how pale it is.
    if chroma < 7 and measures["ground"] >= 58 and measures["marks"] >= 0.04 and measures["upright"] < 0.1:
        return "white or pale grey, with dark marks"
    hue = math.degrees(math.atan2(measures["yellowness"], measures["redness"]))
    names = word_for(
        hue,
        (10, 55, ("pinkish grey", "reddish brown")),
        (61, 92, ("grey-brown", "brown")),
        (100, 170, ("greenish grey", "green")),
    )
    faint, strong = names or (None, None)
    name = word_for(chroma, (0, 7, "grey"), (8, 14, faint), (16, math.inf, strong))
    if name is None and chroma < 14 and measures["yellowness"] > 0:
        name = "greyish"  # true on either side of the thresholds between the faint colours
    tone = word_for(measures["lightness"], (0, 32, "dark"), (62, 100, "pale"))
    return " ".join(filter(None, (tone, name))) or None


def _direction(measures: Measures) -> str | None:
    if measures["relief"] < _FAINTEST_STRUCTURE:
        return None
    upright, slant = measures["upright"], abs(measures["slant"])
    if math.hypot(upright, slant) < 0.08:
        return "no main direction"
    if slant > abs(upright):
        return None
    return word_for(upright, (-1, -0.2, "horizontal"), (0.25, 1, "vertical"))


def _surface(measures: Measures) -> str | None:
    relief, upright = measures["relief"], measures["upright"]
    if relief <= 0.042:
        return "smooth"
    # Strong contrast across the trunk is as often marks on smooth bark, a birch's or a cherry's, as cracks.
    if relief < 0.085 or upright < -0.1 or measures["lightness"] < _TOO_DARK_FOR_RELIEF:
        return None
    if upright < 0.4:
        return "rough"
    return "deeply furrowed" if relief >= 0.15 else "furrowed"
