"""Bring every pixel format and colour profile to 8-bit sRGB."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image as Pil
from PIL import ImageCms

from barkid.contracts.features import Array
from barkid.photos.formats import Unusable

ColourSpace = bytes | tuple[int, int] | None
"""An ICC profile, or the codes of ITU-T H.273 for the primaries and the transfer function."""

_LINEAR, _PQ, _HLG = 8, 16, 18
_TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_WHITE_NITS = 203  # where BT.2408 puts white paper in an HDR picture
_MODE_OF_SPACE = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_PROBE = np.indices((18, 18, 18), dtype=np.uint8).reshape(3, 1, -1).transpose(1, 2, 0) * np.uint8(15)


def eight_bits(values: Array, bits: int = 16) -> Array:
    """From floats between 0 and 1, or from integers of this many bits."""
    if values.dtype == np.uint8:
        return values
    floating = values.dtype.kind == "f"
    low, high, white = values.min(), values.max(), 1 if floating else 2**bits - 1
    if not (low >= 0 and high <= white):
        raise Unusable(
            f"its {values.dtype} values run from {low:g} to {high:g}, not within 0 to {white}. "
            "Scale them, or convert them to uint8 from 0 to 255."
        )
    return (np.rint(values * np.float32(255)) if floating else values >> bits - 8).astype(np.uint8)


def check_not_dark(pixels: Array) -> None:
    """Of pixels that came from 16 bits, in which programs also keep a sensor's 8 to 14 without saying so."""
    if (bits := 8 + int(pixels.max()).bit_length()) <= 14:
        raise Unusable(
            f"its 16-bit values stay below {2**bits}, so it is nearly black or uses only {bits} bits. "
            "Scale it so that white is 65535, or convert it to 8 bits."
        )


def resizable(image: Pil.Image) -> Pil.Image:
    """As RGB, as CMYK, or as RGBa in which each pixel is either opaque or all zeros."""
    if image.mode.startswith(("I", "F")):
        values, hidden = np.asarray(image), image.info.get("transparency")
        image = Pil.fromarray(eight_bits(values))
        if hidden is not None:
            image.putalpha(Pil.fromarray(values != hidden))
    if image.has_transparency_data:
        pixels = np.asarray(image.convert("LA" if image.mode == "La" else image.mode).convert("RGBA")).copy()
        pixels[..., 3] >>= 7
        pixels[..., :3] *= pixels[..., 3:]
        pixels[..., 3] *= 255
        return Pil.frombytes("RGBa", image.size, pixels)
    return image if image.mode in ("RGB", "CMYK") else image.convert("RGB")


def to_srgb(pixels: Array, space: ColourSpace) -> Array:
    """From RGB or CMYK. Without a usable colour space RGB is taken to be sRGB, as browsers do."""
    if isinstance(space, tuple):
        return _from_codes(pixels, *space)
    mode = "CMYK" if pixels.shape[2] == 4 else "RGB"
    transform = _transform(space, mode) if space else None
    if transform is None and mode == "RGB":
        return pixels
    image = Pil.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    return np.asarray(
        transform.apply(image.convert(transform.input_mode)) if transform else image.convert("RGB")
    )


def _from_codes(pixels: Array, primaries: int, transfer: int) -> Array:
    """What is brighter than white paper, or outside sRGB's colours, is clipped."""
    if primaries not in _TO_SRGB_PRIMARIES and transfer not in (_LINEAR, _PQ, _HLG):
        return pixels
    light: Array = cv2.LUT(pixels, _light(transfer))
    if transfer == _HLG:  # which codes the scene's light, for a display of 1,000 nits to raise by luminance
        light *= cv2.transform(light, _LUMINANCE)[..., None] ** 0.2 * (1000 / _WHITE_NITS)
    light = cv2.transform(light, np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)))).clip(0, 1)
    return cv2.convertScaleAbs(
        np.minimum(12.92 * light, 1.055 * light.clip(0.0031) ** (1 / 2.4) - 0.055), alpha=255
    )


def _light(transfer: int) -> Array:
    """The linear light of each of the 256 levels, by BT.2100 or else by sRGB's curve."""
    level = np.linspace(0, 1, 256, dtype=np.float32)
    root = level ** (1 / 78.84375)
    return {
        _LINEAR: level,
        _PQ: ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.277395 * 10_000 / _WHITE_NITS,
        _HLG: np.where(level <= 0.5, level**2 / 3, (np.exp((level - 0.559911) / 0.178833) + 0.284669) / 12),
    }.get(transfer, np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4))


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is damaged, is for other channels, or is sRGB under any of its names."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = _MODE_OF_SPACE[source.profile.xcolor_space]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), space, "RGB")
    except OSError, KeyError, ValueError, ImageCms.PyCMSError:
        return None
    if (space == "CMYK") != (mode == "CMYK"):
        return None
    if space != "RGB":
        return transform
    change = np.asarray(transform.apply(Pil.fromarray(_PROBE)), dtype=int) - _PROBE
    return transform if np.abs(change).max() > 1 else None
