"""Eight-bit codes from neighbours that are interpolated on a circle."""

import numpy as np

from barkid import Array, Mask
from barkid_plugins._jit import kernel
from barkid_plugins.descriptors._patterns import RING, RUN, interior

_CODES = np.arange(256, dtype=np.uint8)
_CHANGES = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7))
_RIU2 = np.where(_CHANGES <= 2, np.bitwise_count(_CODES), 9)


def riu2(counts: Array) -> Array:
    """Ten counts: of the codes that are one arc of 0 to 8 ones, however turned, and of all the rest."""
    return np.bincount(_RIU2, weights=counts)


class Circles:
    """The neighbourhoods of one radius that lie wholly inside the mask."""

    def __init__(self, grey: Array, mask: Mask, radius: int) -> None:
        self.counted = interior(mask, radius)
        self._pixels = grey.ravel()
        points = RING * radius
        before, after = np.floor(points).astype(np.int64), np.ceil(points).astype(np.int64)
        rows, columns = np.stack([before, after]).T * np.array([grey.shape[1], 1])[:, None, None]
        self._corners = (rows[:, :, None] + columns[:, None, :]).reshape(8, 4)
        self._fractions = (points - before).astype(np.float32)

    def signs(self) -> tuple[Array, float]:
        """Counts of the codes of neighbour >= centre, and the mean of |neighbour - centre|."""
        counts, total = _count_codes(self._pixels, self.counted, self._corners, self._fractions, False, 0.0)
        return counts, total / max(8 * int(counts.sum()), 1)

    def magnitudes(self, threshold: float) -> Array:
        """Counts of the codes of |neighbour - centre| >= threshold."""
        return _count_codes(self._pixels, self.counted, self._corners, self._fractions, True, threshold)[0]


@kernel
def _count_codes(
    pixels: Array, counted: Array, corners: Array, fractions: Array, absolute: bool, threshold: float
) -> tuple[Array, float]:
    counts, total, limit = np.zeros(256, np.int64), 0.0, np.float32(threshold)
    differences, sizes = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    codes = np.empty(RUN, np.int32)
    margin = corners.max()
    for start in range(margin, len(pixels) - margin, RUN):
        length = min(RUN, len(pixels) - margin - start)
        centre, weight = pixels[start:], counted[start:]
        for x in range(length):
            codes[x] = sizes[x] = 0
        for p in range(8):
            top_left, top_right = pixels[start + corners[p, 0] :], pixels[start + corners[p, 1] :]
            bottom_left, bottom_right = pixels[start + corners[p, 2] :], pixels[start + corners[p, 3] :]
            down, right, bit = fractions[p, 0], fractions[p, 1], np.int32(1 << p)
            if down == right == 0:
                for x in range(length):
                    differences[x] = top_left[x] - centre[x]
            else:
                # In this form a flat patch gives exactly 0, where four weights would leave rounding.
                for x in range(length):
                    top = top_left[x] - centre[x] + right * (top_right[x] - top_left[x])
                    bottom = bottom_left[x] - centre[x] + right * (bottom_right[x] - bottom_left[x])
                    differences[x] = top + down * (bottom - top)
            for x in range(length):
                size = abs(differences[x])
                sizes[x] += size
                codes[x] |= bit if (size if absolute else differences[x]) >= limit else np.int32(0)
        for x in range(length):
            if weight[x]:
                counts[np.uint8(codes[x])] += 1
                total += sizes[x]
    return counts, total
