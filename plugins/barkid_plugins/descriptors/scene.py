from typing import Any

import attrs
import cv2
import numpy as np

from barkid import Array, Descriptor, Image, Mask
from barkid_plugins.descriptors._grid import as_square

_SIDE, _CELL, _RIM = 64, 8, 5
_MIDDLE = np.s_[_SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4]
_ON_RIM = np.flatnonzero(np.pad(np.zeros((_SIDE - 2 * _RIM,) * 2), _RIM, constant_values=1))
_QUANTILES = (0.15, 0.5, 0.85)
_CLEAR_DIFFERENCE = 15.0
"""In CIELAB units. A larger difference says no more, so paper of a new colour looks like any other."""


@attrs.frozen(kw_only=True)
class Scene(Descriptor):
    """How a picture is laid out, which tells one organ from another.

    It measures how evenly texture covers the frame, whether something stands out from a plain rim, and how green
    or vivid the middle is. It looks at 64 × 64 pixels and never at the rim's own colour, so neither the photo's
    size nor the colour of the paper under a leaf plays a part.
    """

    citation = "barkid's own"

    def describe(self, image: Image, mask: Mask) -> dict[str, Array]:
        small = as_square(image, mask, _SIDE)
        lab = cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32) * np.array(
            [100 / 255, 1, 1], np.float32
        )
        lab[..., 1:] -= 128

        texture = []
        for scale in (0.7, 2.0):
            detail = np.abs(lab[..., 0] - cv2.GaussianBlur(lab[..., 0], (0, 0), scale))
            cells = cv2.resize(detail, (_SIDE // _CELL,) * 2, interpolation=cv2.INTER_AREA)
            levels = [*_quantile(cells, _QUANTILES), _quantile(_rim(detail)), _quantile(detail[_MIDDLE])]
            texture += [np.log(level + 0.4) for level in levels]

        away = lab - np.array([_quantile(plane) for plane in _rim(lab).T], np.float32)
        clear = np.minimum(np.sqrt(np.einsum("yxc,yxc->yx", away, away)) / _CLEAR_DIFFERENCE, 1)
        rim, middle = _rim(clear), clear[_MIDDLE]
        isolated = (1 - (usual := _quantile(rim))) ** 2 * _quantile(middle, 0.85) ** 2
        standing_out = [usual, rim.mean(), middle.mean(), clear.std(), isolated]

        a, b = lab[_MIDDLE][..., 1], lab[_MIDDLE][..., 2]
        green = np.clip(-a / _CLEAR_DIFFERENCE, 0, 1) * (b > 0)
        vivid = np.clip(np.hypot(a, b) / _CLEAR_DIFFERENCE - 2, 0, 1)
        # Either sign of a leaf is enough, so that a grey scan or an autumn leaf loses nothing for its colour.
        colour = [
            max(green.mean(), isolated),
            max(_quantile(green, 0.85), isolated),
            (vivid * (1 - green)).mean(),
        ]
        return {
            "texture": np.array(texture),
            "standing-out": np.array(standing_out),
            "colour": np.array(colour),
        }


def _rim(planes: Array) -> Array:
    return planes.reshape(-1, *planes.shape[2:]).take(_ON_RIM, axis=0)


def _quantile(values: Array, share: Any = 0.5) -> Any:
    """`np.quantile` takes several times as long on so few values."""
    return np.interp(np.multiply(share, values.size - 1), np.arange(values.size), np.sort(values, axis=None))
