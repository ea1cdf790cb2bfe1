import attrs
import cv2
import numpy as np
from attrs.validators import deep_iterable, ge, le, max_len, min_len

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._gabor import gabor_responses

_LINES = [ge(1), le(1000)]
_HYSTERESIS = 3  # Canny's upper threshold over its lower one


@attrs.frozen(kw_only=True)
class GaborWords(Descriptor):
    """How often the lines of a grid cross the bark's edges, and how much stripes stand out each way.

    The block `vertical` counts upright edges along each row of the grid, and `horizontal` counts level edges
    down each column, both for each pixel of the line. `gabor` has the deviation and the mean of the photo
    filtered for upright stripes, and the deviation for level ones. The trunk must stand upright. The blur,
    the thresholds and the wavelets are reconstructed.

    Args:
        rows: the grid's level lines.
        columns: the grid's upright lines.
        words: false leaves the two words out, so that another branch can weigh the Gabor vector apart.
        gabor: false leaves the Gabor vector out.
        wavelengths: of the Gabor wavelets whose responses are averaged, in pixels.
        blur: the Gaussian's standard deviation before edges are sought, in pixels.
        threshold: the Sobel response that starts an edge. A third of it continues one.
    """

    citation = "Bertrand, Cerutti and Tougne 2017, Bark Recognition to Improve Leaf-based Classification"

    rows: int = attrs.field(default=50, validator=_LINES)
    columns: int = attrs.field(default=70, validator=_LINES)
    words: bool = True
    gabor: bool = True
    wavelengths: tuple[float, ...] = attrs.field(
        default=(4.0, 8.0, 16.0, 32.0), validator=[min_len(1), max_len(16), deep_iterable([ge(2), le(256)])]
    )
    blur: float = attrs.field(default=1.5, validator=[ge(0.1), le(20)])
    threshold: float = attrs.field(default=45.0, validator=[ge(0), le(1020)])

    def __attrs_post_init__(self) -> None:
        if not (self.words or self.gabor):
            raise ValueError("'words' and 'gabor' cannot both be false, as nothing would be left")

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        grey, inside = _within(image, mask)
        blocks = self._words(grey, inside) if self.words else {}
        if self.gabor:
            means, deviations = cv2.meanStdDev(gabor_responses(grey, self.wavelengths), mask=inside)
            blocks["gabor"] = np.concatenate([deviations[0], means[0], deviations[1]])
        return blocks

    def _words(self, grey: Array, inside: Array) -> dict[str, Array]:
        across, down = cv2.spatialGradient(cv2.GaussianBlur(grey, (0, 0), self.blur))
        level, thresholds = np.zeros_like(across), (self.threshold / _HYSTERESIS, self.threshold)
        # The mask's own border is no edge of the bark.
        counted = cv2.erode(inside, np.ones((2 * round(self.blur) + 3,) * 2, dtype=np.uint8)) > 0
        return {
            "vertical": _word(cv2.Canny(across, level, *thresholds), counted, self.rows),
            "horizontal": _word(cv2.Canny(level, down, *thresholds).T, counted.T, self.columns),
        }


def _within(image: Image, mask: Mask) -> tuple[Array, Array]:
    """The grey picture and the mask, cut to the mask's box. What lies outside takes the mean grey."""
    inside = mask.astype(np.uint8)
    x, y, width, height = cv2.boundingRect(inside)
    box = np.s_[y : y + max(height, 1), x : x + max(width, 1)]
    grey, inside = cv2.cvtColor(image[box], cv2.COLOR_RGB2GRAY), inside[box]
    grey[inside == 0] = round(cv2.mean(grey, inside)[0])
    return grey, inside


def _word(edges: Array, counted: Mask, lines: int) -> Array:
    """The share of edge pixels in evenly spaced rows. A row that misses the mask gets the others' share."""
    rows = (2 * np.arange(lines) + 1) * len(edges) // (2 * lines)
    crossings, lengths = ((edges[rows] > 0) & counted[rows]).sum(axis=1), counted[rows].sum(axis=1)
    return np.where(
        lengths > 0, crossings / np.maximum(lengths, 1), crossings.sum() / np.maximum(lengths.sum(), 1)
    )
