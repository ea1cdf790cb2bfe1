"""The file formats that barkid reads, and the limits on a photo's size."""

import importlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from PIL import Image as Pil
from PIL import JpegImagePlugin

MAX_FILE_BYTES = 1_000_000_000
MAX_PIXELS = 260_000_000
MAX_SIDE = 65_535
MIN_SIDE = 8

SIGNATURE_BYTES = 64

# Tried in this order: an AVIF file may also carry the brands of HEIF.
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", __name__, "_Jpeg"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "PIL.PngImagePlugin", "PngImageFile"),
    "AVIF": (rb"....ftyp(....)*avi[fs]", "PIL.AvifImagePlugin", "AvifImageFile"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|m[is]f1)", "pi_heif.as_plugin", "HeifImageFile"),
    "WebP": (rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    "GIF": (rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    "BMP": (rb"BM", "PIL.BmpImagePlugin", "BmpImageFile"),
    "PPM": (rb"P[1-6]\s", "PIL.PpmImagePlugin", "PpmImageFile"),
}


class Unusable(Exception):
    """Why a photo cannot be used. The loader adds its name and raises a `PhotoError`."""


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def getexif(self) -> Pil.Exif:
        """Pillow looks here for the print resolution while it opens a file, and warns of any flaw."""
        return Pil.Exif()


_reading = ContextVar("reading", default=False)
_pillows_check = Pil._decompression_bomb_check


def _check_pixels(size: tuple[int, int], *more: Any, **options: Any) -> None:
    if _reading.get():
        _check_not_too_large(*size)
    else:
        _pillows_check(size, *more, **options)


# Pillow's pixel limit is below a phone's, and its setting would lift it for the host's other images too.
Pil._decompression_bomb_check = _check_pixels


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Within it, and on this thread alone, Pillow goes by barkid's limit."""
    token = _reading.set(True)
    try:
        yield
    finally:
        _reading.reset(token)


def format_of(data: bytes) -> str:
    """The format's name, going by a file's first bytes."""
    if not data:
        raise Unusable("the file is empty. Copy it again.")
    for name, (signature, _, _) in _FORMATS.items():
        if re.match(signature, data[:SIGNATURE_BYTES], re.DOTALL):
            return name
    raise Unusable(f"not a photo in a format that barkid reads ({', '.join(_FORMATS)}).")


def open_image(data: bytes) -> Pil.Image:
    """The file's main picture, with only its header read.

    `Image.open` would try every format that the process has registered, EPS included.
    """
    check_file_size(len(data))
    _, module, reader = _FORMATS[format_of(data)]
    return getattr(importlib.import_module(module), reader)(io.BytesIO(data))


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unusable(
            f"the file has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Save it as a JPEG."
        )


def check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE:
        raise Unusable(f"{width}×{height} pixels is too small. Each side needs at least {MIN_SIDE}.")
    _check_not_too_large(width, height)


def _check_not_too_large(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(
            f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE:,} a side. Save a smaller copy."
        )
