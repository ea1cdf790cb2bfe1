"""Turn a photo, however it was saved or passed, into upright sRGB pixels."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
import cv2
import numpy as np
from PIL import Image as Pil

from barkid.contracts.features import Array, Image, Mask
from barkid.errors import PhotoError
from barkid.photos.colour import eight_bits, resizable, to_srgb
from barkid.photos.exif import Exif, read_exif
from barkid.photos.formats import Unusable, check_size, open_image, own_pixel_limit
from barkid.photos.sources import Source, ZipMember, read_bytes

LOADER_VERSION = 1
"""Part of every cache key. Raise it when the same file gives other pixels."""

Content = bytes | Pil.Image | Array

_STRIP_PIXELS = 1_000_000
_TOO_DARK = "its 16-bit values stay below 256, which is black. If 255 is white, convert it to 8 bits."
_loading_lock = threading.Lock()  # two threads may be handed the same image, not yet read from its file


@attrs.frozen(eq=False)
class Picture:
    """Decoded pixels, which are white where `visible` is False. It is None where nothing is transparent.

    `reduced` tells that the photo is larger than this, and `taken` is its capture time in seconds.
    """

    pixels: Image
    visible: Mask | None = None
    reduced: bool = False
    taken: float | None = None


def read_content(source: Source, name: str) -> Content:
    """The photo's bytes, or the image in memory once it is known to be usable."""
    with _naming(name):
        if isinstance(source, Path | ZipMember):
            return read_bytes(source)
        if isinstance(source, Pil.Image):
            check_size(*source.size)
            with _loading_lock:
                source.load()
        return _checked_array(source) if isinstance(source, np.ndarray) else source


def digest(content: Content) -> str:
    """Equal only for contents that give the same picture."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    if isinstance(content, np.ndarray):
        hashed = hashlib.sha256(repr((content.shape, content.dtype.str)).encode())
        hashed.update(np.ascontiguousarray(content).data)
        return hashed.hexdigest()
    palette = content.getpalette("RGBA"), content.has_transparency_data, content.info.get("transparency")
    about = content.size, content.mode, palette, _profile(content), _exif(content)
    hashed = hashlib.sha256(repr(about).encode())
    for strip in _strips(content):
        hashed.update(strip.tobytes())
    return hashed.hexdigest()


def decode(content: Content, name: str, long_side: int) -> Picture:
    """The picture, shrunk if need be so that its long side is at most `long_side`."""
    content = read_content(content, name)
    with _naming(name):
        if isinstance(content, bytes):
            image = open_image(content)
        else:
            image = Pil.fromarray(content) if isinstance(content, np.ndarray) else content
        check_size(*image.size)
        reduced = max(image.size) > long_side
        pixels, mode = _shrunk(image, long_side, ours=image is not content)
        if image.mode.startswith("I") and not pixels.any():
            raise Unusable(_TOO_DARK)
        exif = _exif(image)
        if image.format == "TIFF" and isinstance(content, bytes):  # which Pillow turns upright by itself
            exif = Exif(taken=read_exif(content).taken)
        pixels = _upright(pixels, exif.orientation)
        pixels, visible = _without_alpha(pixels) if mode == "RGBa" else (pixels, None)
        pixels = to_srgb(pixels, _profile(image))
        if visible is not None:
            pixels = np.where(visible[..., None], pixels, np.uint8(255))
        return Picture(np.ascontiguousarray(pixels), visible, reduced, exif.taken)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        with own_pixel_limit():
            yield
    except Unusable as error:
        raise PhotoError(f"{name}: {error}") from error
    except MemoryError as error:
        raise PhotoError(f"{name}: too large to decode. Save a smaller copy.") from error
    except Exception as error:  # the decoders raise nearly every type
        detail = " ".join(str(error).split())
        raise PhotoError(f"{name}: the photo is damaged or cut short ({detail}). Copy it again.") from error


def _checked_array(array: Array) -> Array:
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise Unusable(
            f"an array of shape {array.shape} is not a photo. Pass height × width × 3 (RGB), "
            "× 4 (RGBA), or height × width (grey)."
        )
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "uint16"):
        raise Unusable(
            f"an array of {array.dtype} is not a photo. Pass uint8, uint16, or floats from 0 to 1."
        )
    if array.dtype.name == "uint16" and 0 < array.max() <= 255:
        raise Unusable(_TOO_DARK)
    return eight_bits(array[..., 0] if array.shape[2:] == (1,) else array)


def _exif(image: Pil.Image) -> Exif:
    block = image.info.get("exif")
    return read_exif(block) if isinstance(block, bytes) else Exif()


def _profile(image: Pil.Image) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) else None


def _shrunk(image: Pil.Image, long_side: int, *, ours: bool) -> tuple[Array, str]:
    """The pixels and their mode: averaged over squares of a power of two, and then resampled.

    A JPEG decoder gives those averages at a fraction of the work, and every other route takes the same two
    steps so as to agree with it.
    """
    width, height = image.size
    scale = long_side / max(width, height)
    factor = left = 2 ** max(0, (max(width, height) // long_side).bit_length() - 1)
    if ours and factor > 1 and (draft := image.draft(None, (width // factor or 1, height // factor or 1))):
        left //= round(width / draft[1][2])
    image.load()
    parts = [
        resizable(strip) if left == 1 else resizable(strip).reduce(left) for strip in _strips(image, left)
    ]
    pixels = np.concatenate([np.asarray(part) for part in parts])
    if scale < 1:
        columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
        # The last row and column may stand for a part of a square, so the scales come from the full size.
        across, down = columns * factor / width, rows * factor / height
        pixels = cv2.resize(pixels, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)[:rows, :columns]
    return pixels, parts[0].mode


def _strips(image: Pil.Image, multiple: int = 1) -> Iterator[Pil.Image]:
    """A large image in parts, so that no conversion copies all of it."""
    rows = max(1, _STRIP_PIXELS // image.width // multiple) * multiple
    for top in range(0, image.height, rows):
        yield (
            image
            if rows >= image.height
            else image.crop((0, top, image.width, min(top + rows, image.height)))
        )


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    axis = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if axis is None else cv2.flip(pixels, axis)


def _without_alpha(pixels: Array) -> tuple[Array, Mask | None]:
    """The mean colour of the visible part of each pixel, and which pixels are mostly visible."""
    colours, cover = pixels[..., :3], pixels[..., 3]
    visible = cover > 127
    if not visible.any():
        raise Unusable("all of it is transparent. Save it without transparency.")
    return cv2.divide(colours, cv2.merge([cover] * 3), scale=255), None if visible.all() else visible
