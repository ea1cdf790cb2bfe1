"""Turn a photo, however it was saved or passed, into upright sRGB pixels."""

import hashlib
import io
from pathlib import Path

import attrs
import cv2
import numpy as np
from PIL import Image as Pil
from PIL import ImageOps

from barkid.contracts.features import Array, Image, Mask
from barkid.errors import PhotoError
from barkid.photos.sources import Source

LOADER_VERSION = 1
"""Part of every cache key. Raise it when the same file gives other pixels."""

Content = bytes | Pil.Image | Array


@attrs.frozen(eq=False)
class Picture:
    """Decoded pixels. `visible` is None where nothing is transparent; `taken` is in seconds, where known."""

    pixels: Image
    visible: Mask | None = None
    reduced: bool = False
    taken: float | None = None


def read_content(source: Source, name: str) -> Content:
    """The photo's bytes, or the image in memory as it is."""
    if isinstance(source, Path):
        try:
            return source.read_bytes()
        except OSError as error:
            raise PhotoError(f"{name}: {error.strerror}.") from error
    return source


def digest(content: Content) -> str:
    """Equal only for equal content."""
    return hashlib.sha256(
        content if isinstance(content, bytes) else np.asarray(content).tobytes()
    ).hexdigest()


def decode(content: Content, name: str, long_side: int) -> Picture:
    """The picture, shrunk if need be so that its long side is at most `long_side`."""
    try:
        if isinstance(content, bytes):
            image = Pil.open(io.BytesIO(content))
        else:
            image = content if isinstance(content, Pil.Image) else Pil.fromarray(content)
        scale = long_side / max(image.size)
        if scale < 1 and isinstance(content, bytes):
            image.draft("RGB", (int(image.width * scale), int(image.height * scale)))
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except Exception as error:
        raise PhotoError(f"{name}: not a readable photo.") from error
    if (left := long_side / max(pixels.shape[:2])) < 1:
        pixels = cv2.resize(pixels, None, fx=left, fy=left, interpolation=cv2.INTER_AREA)
    return Picture(pixels, reduced=scale < 1)
