"""A photo as its decoder gives it, and the formats that Pillow decodes."""

import importlib
import io
import re
from contextlib import suppress

import attrs
from PIL import Image as Pil

from barkid.contracts.features import Array
from barkid.photos.colour import ColourSpace
from barkid.photos.exif import Exif, read_exif
from barkid.photos.formats import check_size

# Called by name, as `Image.open` would apply Pillow's pixel limit, which is below a phone's.
_READERS = {
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "HEIC": ("pillow_heif", "HeifImageFile"),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "PPM": ("PIL.PpmImagePlugin", "PpmImageFile"),
}
_COLOUR_CODES = {"AVIF": rb"colrnclx\0(.)\0(.)", "PNG": rb"\0\0\0\x04cICP(.)(.)"}  # which Pillow passes over
_HEADER_BYTES, _PNG_DEPTH = 65_536, 24


@attrs.frozen(eq=False)
class Raster:
    """`pixels`, if an array, are 8-bit RGB. The photo's own `size` is `reduced_by` times theirs."""

    pixels: Pil.Image | Array
    size: tuple[int, int]
    exif: Exif
    space: ColourSpace
    sixteen_bits: bool = False
    reduced_by: int = 1


def reduction(size: tuple[int, int], long_side: int) -> int:
    """The largest power of two by which a photo can shrink and still have this long side."""
    return 2 ** max(0, (max(size) // long_side).bit_length() - 1)


def open_with_pillow(data: bytes, kind: str) -> Pil.Image:
    """With its size and metadata, and no pixels yet."""
    module, reader = _READERS[kind]
    return getattr(importlib.import_module(module), reader)(io.BytesIO(data))


def read_with_pillow(data: bytes, kind: str) -> Raster:
    """The file's main picture."""
    image = open_with_pillow(data, kind)
    check_size(*image.size)
    image.load()
    raster = raster_of(image)
    if kind in _COLOUR_CODES and (codes := re.search(_COLOUR_CODES[kind], data[:_HEADER_BYTES], re.DOTALL)):
        raster = attrs.evolve(raster, space=raster.space or (ord(codes[1]), ord(codes[2])))
    return attrs.evolve(raster, sixteen_bits=True) if kind == "PNG" and data[_PNG_DEPTH] == 16 else raster


def raster_of(image: Pil.Image) -> Raster:
    """Of an image that is loaded."""
    info = {key: value for key, value in image.info.items() if isinstance(value, bytes)}
    if text := image.info.get("Raw profile type exif") or image.info.get("Raw profile type APP1"):
        with suppress(ValueError):  # ImageMagick's way in a PNG: a name, a length, and hexadecimal digits
            info.setdefault("exif", bytes.fromhex("".join(text.split()[2:])))
    codes = image.info.get("nclx_profile")
    space = info.get("icc_profile") or (
        codes and (codes["color_primaries"], codes["transfer_characteristics"])
    )
    exif = read_exif(info.get("exif", b""), info.get("xmp", b""))
    return Raster(image, image.size, exif, space, sixteen_bits=image.mode.startswith("I"))
