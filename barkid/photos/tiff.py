"""Decode a TIFF of any depth. Pillow misreads some, and refuses those past its own pixel limit."""

import io
from typing import TYPE_CHECKING

import attrs
import numpy as np
from PIL import Image as Pil

from barkid.contracts.features import Array
from barkid.photos.colour import eight_bits
from barkid.photos.exif import read_exif
from barkid.photos.formats import Unusable, check_size
from barkid.photos.raster import Raster

if TYPE_CHECKING:
    from tifffile import TiffPage

_MODES = {0: "L", 1: "L", 2: "RGB", 3: "P", 5: "CMYK", 6: "YCbCr", 8: "LAB"}
_WHITE_IS_ZERO, _JPEG, _MOST_CHANNELS = 0, (6, 7), 6


def read_tiff(data: bytes) -> Raster:
    """The first page that is no preview."""
    from tifffile import TiffFile

    pages = TiffFile(io.BytesIO(data)).pages
    page = next((each.aspage() for each in pages if not each.aspage().is_reduced), pages.first)
    if pages.first.is_dng or (page.is_reduced and page.subifds) or page.photometric not in _MODES:
        raise Unusable("it holds a camera's RAW values, of which only a preview can be read. Export a JPEG.")
    if page.samplesperpixel > _MOST_CHANNELS or page.imagedepth * page.tiledepth > 1:
        raise Unusable("it holds many bands, or a volume. Export it as an RGB picture.")
    size = page.imagewidth, page.imagelength
    check_size(*size)
    check_size(*(page.tile or size))
    if not all(page.databytecounts) or max(np.add(page.dataoffsets, page.databytecounts)) > len(data):
        raise EOFError("a part of the picture is missing")
    exif = read_exif(data, page.tags.valueof("XMP", b""))
    exif = attrs.evolve(exif, orientation=int(page.tags.valueof("Orientation", exif.orientation)))
    sixteen_bits = page.bitspersample >= 16 and np.dtype(page.dtype).kind != "f"
    return Raster(_pixels(page, size), size, exif, page.iccprofile, sixteen_bits)


def _pixels(page: TiffPage, size: tuple[int, int]) -> Pil.Image | Array:
    mode, bits = _MODES[page.photometric], page.bitspersample
    if mode == "YCbCr" and page.compression in _JPEG:
        mode = "RGB"
    if mode in ("L", "RGB") and page.samplesperpixel > len(mode):
        mode += {0: "", 1: "a", 2: "A"}[page.extrasamples[0] if page.extrasamples else 2]
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, -1).reshape(*size[::-1], -1)[..., : Pil.getmodebands(mode)]
    if bits < 8:
        samples = samples.view(np.uint8)
        samples *= 1 if mode == "P" else 255 // (2**bits - 1)
    if mode == "P":
        return eight_bits(np.asarray(page.colormap).T)[samples[..., 0]]
    pixels = np.ascontiguousarray(eight_bits(samples, min(bits, 16)))
    if page.photometric == _WHITE_IS_ZERO:
        pixels[..., 0] ^= 255
    return pixels if mode == "RGB" else Pil.frombuffer(mode, size, pixels, "raw", mode, 0, 1)
