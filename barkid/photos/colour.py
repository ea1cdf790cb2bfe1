"""Bring every pixel format and colour profile to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image as Pil
from PIL import ImageCms

from barkid.contracts.features import Array
from barkid.photos.formats import Unusable

_MODE_OF_SPACE = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_PROBE = np.indices((18, 18, 18), dtype=np.uint8).reshape(3, 1, -1).transpose(1, 2, 0) * np.uint8(15)


def eight_bits(values: Array) -> Array:
    """From floats between 0 and 1, or from 16 bits."""
    if values.dtype == np.uint8:
        return values
    floating = values.dtype.kind == "f"
    low, high, white = values.min(), values.max(), 1 if floating else 65535
    if not (low >= 0 and high <= white):
        raise Unusable(
            f"its {values.dtype} values run from {low:g} to {high:g}, not within 0 to {white}. "
            "Scale them, or convert them to uint8 from 0 to 255."
        )
    return (np.rint(values * np.float32(255)) if floating else values >> 8).astype(np.uint8)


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


def to_srgb(pixels: Array, profile: bytes | None) -> Array:
    """From RGB or CMYK. Without a usable profile RGB is taken to be sRGB, as browsers do."""
    mode = "CMYK" if pixels.shape[2] == 4 else "RGB"
    transform = _transform(profile, mode) if profile else None
    if transform is None and mode == "RGB":
        return pixels
    image = Pil.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    return np.asarray(
        transform.apply(image.convert(transform.input_mode)) if transform else image.convert("RGB")
    )


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is damaged, is for other channels, or is sRGB under any of its names."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = _MODE_OF_SPACE[source.profile.xcolor_space]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), space, "RGB")
    except (OSError, KeyError, ValueError, ImageCms.PyCMSError):
        return None
    if (space == "CMYK") != (mode == "CMYK"):
        return None
    if space != "RGB":
        return transform
    change = np.asarray(transform.apply(Pil.fromarray(_PROBE)), dtype=int) - _PROBE
    return transform if np.abs(change).max() > 1 else None
