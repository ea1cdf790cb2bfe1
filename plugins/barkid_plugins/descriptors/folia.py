from functools import cache

import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._blade import measure_blade
from barkid_plugins.descriptors._margin import measure_margin
from barkid_plugins.descriptors._midrib import base_and_apex
from barkid_plugins.descriptors._outline import Outline
from barkid_plugins.segmenters._petiole import without_petiole

_LEAST_PETIOLE = 0.0005  # of the blade's area


@attrs.frozen(kw_only=True)
class Folia(Descriptor):
    """A leaf's shape in a botanist's terms, from its mask alone, at any angle or size. Use it after `leaf`.

    Each feature is a named block of one value. Lengths are shares of the leaf's own, and angles are degrees.

    - Blade: `width_over_length`, `widest_at` (0 is the base), `width_at_10` to `width_at_90` (percent of the
      length), `fullness` (of its bounding box), `solidity` and `convexity` (against its hull), `asymmetry`.
    - Base and apex: `base_angle` (over a quarter of the length), `base_near_angle` and `base_tip_angle`
      (closer in; above 180 is a notch), the same for the apex, and `base_depth` (of a heart-shaped base).
    - Lobes: `lobes` (1 for an undivided blade), `sinus_depth`, `deepest_hollow`.
    - Margin, at the scales `fine_`, `small_` and `large_`: `teeth` (a count), the `convex`, `concave` and
      `flat` shares, `tooth_lean`, and the mean and `_spread` of `tooth_size`, `tooth_curvature`, `pit_size`
      and `pit_curvature`.

    Reconstructed: Folia fits a polygon model to the leaf, whereas these are measured on the outline itself.

    Args:
        petiole: the mask includes the stalk (`leaf` with `petiole = true`), which is cut off here and shows
            where the base is. With no stalk the blunter end is the base, which turns some leaves round.
    """

    citation = "Cerutti, Tougne, Mille, Vacavant and Coquin 2013, Understanding leaves in natural images"

    petiole: bool = False

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        blade = without_petiole(mask) if self.petiole else mask
        if (outline := Outline.of(blade)) is None:
            return {name: np.zeros(1) for name in _names()}
        features = _measure(outline, _joint(blade, mask & ~blade))
        return {name: np.array([value], dtype=np.float32) for name, value in features.items()}


def _measure(outline: Outline, stalk: complex | None) -> dict[str, float]:
    ends = base_and_apex(outline, stalk)
    return measure_blade(outline, *ends) | measure_margin(outline, *ends)


def _joint(blade: Mask, petiole: Mask) -> complex | None:
    """Where the petiole meets the blade."""
    if np.count_nonzero(petiole) <= _LEAST_PETIOLE * np.count_nonzero(blade):
        return None
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(petiole.view(np.uint8))
    largest = pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    rows, columns = np.nonzero(largest & cv2.dilate(blade.view(np.uint8), np.ones((3, 3))).view(bool))
    return complex(columns.mean(), rows.mean()) if len(rows) else None


@cache
def _names() -> tuple[str, ...]:
    square = Outline.of(np.ones((16, 16), dtype=bool))
    assert square
    return tuple(_measure(square, None))
