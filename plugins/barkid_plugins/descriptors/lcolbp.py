from typing import Literal

import attrs
import cv2
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Descriptor, Image, Mask, Vectors
from barkid_plugins._jit import kernel
from barkid_plugins.descriptors._patterns import RING, RUN, check_radii, interior, shares

CODES = ("cr0", "cr1", "cs", "xcs", "fp")


@attrs.frozen(kw_only=True)
class Lcolbp(Descriptor):
    """Light Combination of Local Binary Patterns: five histograms of 4-bit codes at each radius.

    It gives 80 values for each radius and channel, in blocks named like `grey-r3-cs`. Only neighbourhoods
    wholly in the mask count.

    The paper does not define the five codes, so they are reconstructed: the two rotations of R-CRLBP, which
    compare each neighbour with the next but one (cr0, cr1); centre-symmetric LBP (cs); its extended form
    (xcs); and four-patch LBP with patches of one pixel (fp). A neighbour is the nearest pixel.

    Args:
        radii: the distances to the eight neighbours, in pixels.
        channels: "grey", or "l", "a" and "b" of CIELAB.
        threshold: the difference, in levels of 0 to 255, that cs must pass and fp must reach.
        ring_gap: how far fp's second ring lies beyond the first, in pixels.
    """

    citation = "Ratajczak, Bertrand, Crispim-Junior and Tougne 2019, Efficient Bark Recognition in the Wild"

    radii: tuple[int, ...] = attrs.field(default=(1, 3, 5), validator=check_radii)
    channels: tuple[Literal["grey", "l", "a", "b"], ...] = attrs.field(default=("grey",))
    threshold: int = attrs.field(default=0, validator=[ge(0), le(254)])
    ring_gap: int = attrs.field(default=1, validator=[ge(1), le(32)])

    @channels.validator
    def _check_channels(self, _attribute: object, channels: tuple[str, ...]) -> None:
        if not channels or len(set(channels)) < len(channels):
            raise ValueError(f"'channels' must name one or more channels, each once: {list(channels)}")

    def describe(self, image: Image, mask: Mask) -> Vectors:
        planes = self._planes(image)
        counts = np.empty((len(planes), len(self.radii), len(CODES), 16))
        rings = np.add.outer(self.radii, (0, self.ring_gap))
        offsets = np.rint(np.multiply.outer(rings, RING)).astype(np.int64) @ (image.shape[1], 1)
        for at, (inner, outer) in enumerate(offsets):
            counted = interior(mask, self.radii[at] + self.ring_gap)
            for channel, plane in enumerate(planes):
                counts[channel, at] = _count_codes(plane.ravel(), counted, inner, outer, self.threshold)
        names = [
            f"{name}-r{radius}-{code}" for name in self.channels for radius in self.radii for code in CODES
        ]
        return Vectors(shares(counts).reshape(1, -1), dict.fromkeys(names, 16))

    def _planes(self, image: Image) -> list[Array]:
        planes: dict[str, Array] = {}
        if "grey" in self.channels:
            planes["grey"] = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self.channels != ("grey",):
            planes.update(zip("lab", cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2Lab)), strict=True))
        return [planes[name] for name in self.channels]


@kernel
def _count_codes(pixels: Array, counted: Array, inner: Array, outer: Array, threshold: int) -> Array:
    # Counting is the slow part, so the five codes are counted in two joint histograms and parted at the end.
    first_three, last_two = np.zeros(16**3, np.uint32), np.zeros(16**2, np.uint32)
    contour, symmetric, rest = np.empty(RUN, np.uint8), np.empty(RUN, np.uint8), np.empty(RUN, np.uint8)
    limit = np.int16(threshold)
    margin = 0
    for offset in outer:
        margin = max(margin, abs(offset))
    for start in range(margin, len(pixels) - margin, RUN):
        length = min(RUN, len(pixels) - margin - start)
        centre, weight = pixels[start:], counted[start:]
        for x in range(length):
            contour[x] = symmetric[x] = rest[x] = 0
        for p in range(8):
            here, later = pixels[start + inner[p] :], pixels[start + inner[(p + 2) % 8] :]
            bit = np.uint8(1 << (p // 2 + 4 * (p % 2)))
            for x in range(length):
                contour[x] |= bit if here[x] >= later[x] else np.uint8(0)
        for p in range(4):
            here, opposite = pixels[start + inner[p] :], pixels[start + inner[p + 4] :]
            beyond, beyond_opposite = pixels[start + outer[p + 1] :], pixels[start + outer[(p + 5) % 8] :]
            bit, high_bit = np.uint8(1 << p), np.uint8(16 << p)
            for x in range(length):
                step = np.int16(np.int16(here[x]) - np.int16(opposite[x]))
                symmetric[x] |= bit if step > limit else np.uint8(0)
            # XCS's (a - b) + c + (a - c)(b - c), factored. Clipping fits it in 16 bits, and keeps its sign.
            for x in range(length):
                u = min(max(np.int16(here[x] - centre[x] - 1), np.int16(-180)), np.int16(180))
                v = min(max(np.int16(opposite[x] - centre[x] + 1), np.int16(-180)), np.int16(180))
                rest[x] |= bit if np.int16(u * v + centre[x] + 1) >= 0 else np.uint8(0)
            for x in range(length):
                near = np.uint8(max(here[x], beyond[x]) - min(here[x], beyond[x]))
                far = np.uint8(max(opposite[x], beyond_opposite[x]) - min(opposite[x], beyond_opposite[x]))
                rest[x] |= high_bit if np.int16(np.int16(near) - np.int16(far)) >= limit else np.uint8(0)
        for x in range(length):
            if weight[x]:
                first_three[np.uint16(symmetric[x] << 8 | contour[x])] += 1
                last_two[rest[x]] += 1
    counts = np.zeros((5, 16), np.int64)
    for joint in range(256):
        high, low = divmod(joint, 16)
        total = 0
        for code in range(16):
            counts[0, code] += first_three[16 * joint + code]
            total += first_three[16 * joint + code]
        counts[1, low] += total
        counts[2, high] += total
        counts[3, low] += last_two[joint]
        counts[4, high] += last_two[joint]
    return counts
