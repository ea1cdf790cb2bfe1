from collections.abc import Callable
from functools import reduce
from typing import Literal

import attrs
import cv2
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Descriptor, Form, Image, LocalSet, Mask
from barkid_plugins._jit import kernel
from barkid_plugins.descriptors._kdes_basis import Axis, Basis, centred_basis
from barkid_plugins.descriptors._on_black import grey_on_black, on_black

_PATCH = 16
_POSITION = Axis(5, gamma=3)
_DIRECTION = Axis(10, gamma=5, low=-1)
_BIT = Axis(2, gamma=3)
_CHANNEL = Axis(5, gamma=5)

_SMALLEST_GRADIENT = 1e-5
_SMALLEST_NORM = 0.8

_Pixels = tuple[Array, Array, Array | None]
"""Two stacks of planes, whose products are each pixel's attribute terms, and the pixels' weights, if any."""


@attrs.frozen(kw_only=True)
class Kdes(Descriptor):
    """Kernel descriptors of 16×16 patches on a grid. Follow it with `emk`.

    A patch is the sum over its pixels of a weight, times a kernel on the pixel's attribute, times a kernel on
    its place in the patch, reduced by kernel PCA. Pixels outside the mask are black, and patches that lie
    wholly outside it are left out. The settings suit photos of up to 300 pixels.

    Reconstructed: the scale of the gradient filter, the repeated border, and which eigenvectors are kept
    where the last eigenvalue repeats.

    Args:
        attribute: the direction of the gradient, weighted by its strength; the 3×3 local binary pattern,
            weighted by the block's standard deviation; or the colour.
        stride: pixels from one patch to the next.
        components: values a patch.
    """

    citation = "Bo, Ren and Fox (2010). Kernel descriptors for visual recognition. NIPS."

    attribute: Literal["gradient", "lbp", "rgb"] = "gradient"
    stride: int = attrs.field(default=8, validator=[ge(2), le(64)])
    components: int = attrs.field(default=200, validator=[ge(1), le(400)])

    @property
    def gives(self) -> Form:
        return "set"

    @property
    def cached(self) -> bool:
        return False

    @property
    def basis(self) -> Basis:
        """Over the attribute's axes, then the row and the column in the patch."""
        return centred_basis((*_ATTRIBUTES[self.attribute][0], _POSITION, _POSITION), self.components)

    def describe(self, image: Image, mask: Mask) -> LocalSet:
        if min(mask.shape) < _PATCH:
            return LocalSet(np.empty((0, self.components)), np.empty((0, 2)))
        first, second, weights = _ATTRIBUTES[self.attribute][1](image, mask)
        if weights is None:
            norms = np.full(self._patch_sums(mask.view(np.uint8)).shape, _PATCH**2)
        else:
            first *= weights
            norms = np.sqrt(np.maximum(self._patch_sums(weights**2), _SMALLEST_NORM**2))

        basis = self.basis
        terms = np.unravel_index(basis.terms, (len(first), len(second), _POSITION.count, _POSITION.count))
        places = _POSITION.project(np.arange(_PATCH) / _PATCH).astype(np.float32)
        sums = np.empty((*norms.shape, len(basis.terms)), dtype=np.float32)
        _sum_patches(first, second, places, np.column_stack(terms), self.stride, sums)

        kept = self._patch_sums(mask.view(np.uint8)) > 0
        values = sums[kept] @ basis.mixture.astype(np.float32)
        values /= norms[kept, None]
        centres = np.argwhere(kept) * self.stride + _PATCH / 2
        return LocalSet(values, (centres / mask.shape)[:, ::-1])

    def _patch_sums(self, plane: Array) -> Array:
        sums = cv2.boxFilter(plane, cv2.CV_32F, (_PATCH, _PATCH), anchor=(0, 0), normalize=False)
        return sums[: 1 - _PATCH : self.stride, : 1 - _PATCH : self.stride]


def _gradient(image: Image, mask: Mask) -> _Pixels:
    grey = grey_on_black(image, mask)
    smooth = cv2.getGaussianKernel(5, 0.8).ravel()
    slope = np.gradient(smooth)
    slope *= -2 / np.abs(slope).sum() / 255
    dx = cv2.sepFilter2D(grey, cv2.CV_64F, slope, smooth, borderType=cv2.BORDER_REPLICATE).astype(np.float32)
    dy = cv2.sepFilter2D(grey, cv2.CV_64F, smooth, slope, borderType=cv2.BORDER_REPLICATE).astype(np.float32)
    strength = np.maximum(np.sqrt(dx * dx + dy * dy), _SMALLEST_GRADIENT)
    first, second = (_DIRECTION.project((d / strength).ravel()).reshape(-1, *grey.shape) for d in (dx, dy))
    return first, second, strength


def _lbp(image: Image, mask: Mask) -> _Pixels:
    grey = grey_on_black(image, mask)
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(grey, 1, mode="edge"), grey.shape)
    bits = [(shifted[at] >= grey).view(np.uint8) for at in np.ndindex(3, 3) if at != (1, 1)]
    table = reduce(np.kron, [_BIT.project(_BIT.points)] * 4)
    first, second = (_look_up(table, 8 * a + 4 * b + 2 * c + d) for a, b, c, d in (bits[:4], bits[4:]))
    # These sums stay whole numbers below 2**24, so the variance of a flat block is exactly 0.
    total, squares = (
        add(grey, cv2.CV_32F, (3, 3), normalize=False, borderType=cv2.BORDER_REPLICATE)
        for add in (cv2.boxFilter, cv2.sqrBoxFilter)
    )
    return first, second, np.sqrt((9 * squares - total * total) / (9 * 8)) / 255


def _rgb(image: Image, mask: Mask) -> _Pixels:
    table = _CHANNEL.project(np.arange(256) / 255)
    red, green, blue = (_look_up(table, channel) for channel in cv2.split(on_black(image, mask)))
    return (red[:, None] * green).reshape(-1, *mask.shape), blue, None


def _look_up(table: Array, codes: Array) -> Array:
    return np.take(table.astype(np.float32), codes, axis=1)


_ATTRIBUTES: dict[str, tuple[tuple[Axis, ...], Callable[[Image, Mask], _Pixels]]] = {
    "gradient": ((_DIRECTION,) * 2, _gradient),
    "lbp": ((_BIT,) * 8, _lbp),
    "rgb": ((_CHANNEL,) * 3, _rgb),
}


@kernel
def _sum_patches(first: Array, second: Array, places: Array, terms: Array, stride: int, sums: Array) -> None:
    """For each patch and term (i, j, r, c), sum first[i] · second[j] · places[r, y] · places[c, x].

    It sums down the columns, then along the row. Terms with the same i, j and r share the first step.
    """
    line = np.empty(first.shape[2], dtype=np.float32)
    for row in range(sums.shape[0]):
        previous = (-1, -1, -1)
        for term in range(len(terms)):
            i, j, r = terms[term, 0], terms[term, 1], terms[term, 2]
            if (i, j, r) != previous:
                previous = (i, j, r)
                line[:] = 0
                for y in range(_PATCH):
                    a, b, place = first[i, row * stride + y], second[j, row * stride + y], places[r, y]
                    for x in range(len(line)):
                        line[x] += place * a[x] * b[x]
            across = places[terms[term, 3]]
            for column in range(sums.shape[1]):
                window = line[column * stride :]
                total = np.float32(0)
                for x in range(_PATCH):
                    total += across[x] * window[x]
                sums[row, column, term] = total
