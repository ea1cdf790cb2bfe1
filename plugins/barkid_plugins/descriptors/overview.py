import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._grid import as_square, opponent_colours

_SIDE = 96
_REGIONS = 12
_BANDS = 3
_QUANTILES = np.array([0.1, 0.5, 0.9])
_FAINTEST = 0.3
_USUAL_COLOUR = 10
_NOISE_LEFT = 1 / 6  # the mean of 8 × 8 pixels keeps an eighth of white noise, and a little more after JPEG
_ROUNDING, _NO_STRUCTURE = 0.5, 0.02


@attrs.frozen(kw_only=True)
class Overview(Descriptor):
    """37 values that say what kind of picture this is, made for `unknown` to watch.

    The picture is cut into 12 × 12 regions. Each has a mean and a contrast at three scales, in grey and in two
    opponent colours, and the 10th, 50th and 90th percentiles of each over the regions are kept. The last value
    is how much more the regions differ than shading and sensor noise explain. It looks at 96 × 96 pixels and
    evens out the exposure, so that little of the camera is left in it.
    """

    citation = "barkid's own"

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        level = opponent_colours(as_square(image, mask, _SIDE))

        def percentiles(planes: Array) -> Array:
            values = np.sort(_regions(planes).reshape(-1, 3), axis=0)
            return values[(_QUANTILES * len(values)).astype(int)].ravel()

        blocks = {"colour": np.arcsinh(percentiles(level) / _USUAL_COLOUR)}
        structure = _structure(np.ascontiguousarray(level[..., 0]))
        for band in range(_BANDS):
            smaller = cv2.pyrDown(level)
            blocks[f"contrast-{band}"] = np.log(
                percentiles(cv2.absdiff(level, cv2.pyrUp(smaller))) + _FAINTEST
            )
            level = smaller
        return {**blocks, "structure": structure}


def _structure(grey: Array) -> Array:
    """The log of the roughness from region to region, less what noise as rough as the pixels would leave."""
    coarse, fine = _roughness(_regions(grey)), _roughness(grey)
    return np.log([max(coarse - _NOISE_LEFT * fine - _ROUNDING, _NO_STRUCTURE)])


def _roughness(plane: Array) -> float:
    """The mean size of the second differences down, plus that across."""
    steps = (lines[1:] - lines[:-1] for lines in (plane, cv2.transpose(plane)))
    return sum(cv2.norm(each[1:], each[:-1], cv2.NORM_L1) / each[1:].size for each in steps)


def _regions(planes: Array) -> Array:
    return cv2.resize(planes, (_REGIONS, _REGIONS), interpolation=cv2.INTER_AREA)
