"""Hide what lies outside the mask, for descriptors that describe the outline along with the inside."""

import cv2
import numpy as np

from barkid import Array, Image, Mask


def on_black(image: Image, mask: Mask) -> Image:
    return image * mask[..., None]


def grey_on_black(image: Image, mask: Mask) -> Array:
    return cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY) * mask
