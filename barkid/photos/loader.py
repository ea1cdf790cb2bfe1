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
from barkid.photos.colour import check_not_dark, eight_bits, resizable, to_srgb
from barkid.photos.formats import Unusable, check_file_size, check_size, format_of
from barkid.photos.jpeg import read_jpeg
from barkid.photos.raster import Raster, raster_of, read_with_pillow, reduction
from barkid.photos.sources import Source, ZipMember, read_bytes
from barkid.photos.tiff import read_tiff

LOADER_VERSION = 2
"""Part of every cache key. Raise it when the same file gives other pixels."""

Content = bytes | Pil.Image | Array

_STRIP_PIXELS = 1_000_000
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
    raster = raster_of(content)
    about = content.size, content.mode, palette, raster.space, raster.exif
    hashed = hashlib.sha256(repr(about).encode())
    for strip in _strips(content, 1):
        hashed.update(strip.tobytes())
    return hashed.hexdigest()


def decode(content: Content, name: str, long_side: int) -> Picture:
    """The picture, shrunk if need be so that its long side is at most `long_side`."""
    content = read_content(content, name)
    with _naming(name):
        raster = _read(content, long_side)
        pixels, mode = _shrunk(raster, long_side)
        pixels = _upright(pixels, raster.exif.orientation)
        pixels, visible = _without_alpha(pixels) if mode == "RGBa" else (pixels, None)
        if raster.sixteen_bits:
            check_not_dark(pixels)
        pixels = to_srgb(pixels, raster.space)
        if visible is not None:
            pixels = np.where(visible[..., None], pixels, np.uint8(255))
        return Picture(np.ascontiguousarray(pixels), visible, max(raster.size) > long_side, raster.exif.taken)


def _read(content: Content, long_side: int) -> Raster:
    if not isinstance(content, bytes):
        return raster_of(Pil.fromarray(content) if isinstance(content, np.ndarray) else content)
    check_file_size(len(content))
    if (kind := format_of(content)) == "JPEG":
        return read_jpeg(content, long_side)
    return read_tiff(content) if kind == "TIFF" else read_with_pillow(content, kind)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        raise PhotoError(f"{name}: {error}", code=error.code) from error
    except (MemoryError, Pil.DecompressionBombError) as error:
        raise PhotoError(f"{name}: too large to decode. Save a smaller copy.", code="too_large") from error
    except Exception as error:  # the decoders raise nearly every type
        detail = " ".join(str(error).split())
        message = f"{name}: the photo is damaged or cut short ({detail}). Copy it again."
        raise PhotoError(message, code="photo_damaged") from error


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
    pixels = eight_bits(array[..., 0] if array.shape[2:] == (1,) else array)
    if array.dtype.name == "uint16" and array.any():
        check_not_dark(pixels)
    return pixels


def _shrunk(raster: Raster, long_side: int) -> tuple[Array, str]:
    """The pixels and their mode: averaged over squares of a power of two, and then resampled.

    A JPEG decoder gives those averages at a fraction of the work, and every other route takes the same two
    steps so as to agree with it.
    """
    pixels, mode, (width, height) = raster.pixels, "RGB", raster.size
    scale, factor = long_side / max(width, height), reduction(raster.size, long_side)
    left = factor // raster.reduced_by
    if left > 1 or not isinstance(pixels, np.ndarray):
        parts = [part if left == 1 else part.reduce(left) for part in map(resizable, _strips(pixels, left))]
        pixels, mode = np.concatenate([np.asarray(part) for part in parts]), parts[0].mode
    if scale < 1:
        columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
        # The last row and column may stand for a part of a square, so the scales come from the full size.
        across, down = columns * factor / width, rows * factor / height
        pixels = cv2.resize(pixels, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)[:rows, :columns]
    return pixels, mode


def _strips(image: Pil.Image | Array, multiple: int) -> Iterator[Pil.Image]:
    """A large image in parts, so that no conversion copies all of it."""
    width, height = image.shape[1::-1] if isinstance(image, np.ndarray) else image.size
    rows = max(1, _STRIP_PIXELS // width // multiple) * multiple
    for top in range(0, height, rows):
        if isinstance(image, np.ndarray):
            yield Pil.fromarray(image[top : top + rows])
        else:
            yield image if rows >= height else image.crop((0, top, width, min(top + rows, height)))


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
