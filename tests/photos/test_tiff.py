"""Each kind of TIFF gives the picture that it shows, or a reason."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from barkid import PhotoError
from barkid.photos.loader import decode
from barkid.testing import draw_bark

pytestmark = pytest.mark.filterwarnings("error")

RGB = draw_bark("Drawn plated", size=64)[:48]
GREY, DEEP = RGB[..., 1], RGB * np.uint16(257)


def tiff(*pages, **options):
    with tifffile.TiffWriter(file := io.BytesIO(), **options) as writer:
        for values, tags in pages:
            writer.write(values, **tags)
    return file.getvalue()


def pixels(data):
    return decode(data, "x.tif", 500).pixels


@pytest.mark.parametrize(
    ("values", "tags"),
    [
        (DEEP, {"compression": "lzw", "predictor": True, "tile": (32, 32)}),
        (DEEP.transpose(2, 0, 1), {"planarconfig": "separate"}),
        (RGB / np.float32(255), {}),
        (np.dstack([RGB, GREY * 0]), {"extrasamples": ["unspecified"]}),
        (np.rot90(RGB), {"extratags": [(274, "H", 1, 6, True)]}),
    ],
)
@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_colour(values, tags, options):
    assert np.array_equal(pixels(tiff((values, tags | {"photometric": "rgb"}), **options)), RGB)


def test_twelve_bits_that_are_declared():
    assert np.array_equal(pixels(tiff((RGB * np.uint16(16), {"bitspersample": 12}))), RGB)


@pytest.mark.parametrize(
    ("values", "shown"), [(~GREY, GREY), (~DEEP[..., 1], GREY), (GREY < 99, (GREY >= 99) * 255)]
)
def test_white_is_zero(values, shown):
    assert np.array_equal(pixels(tiff((values, {"photometric": "miniswhite"}))), np.dstack([shown] * 3))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("P", "packbits"),
        ("LA", "tiff_lzw"),
        ("LAB", "raw"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
    ],
)
def test_what_pillow_writes_is_read_as_pillow_reads_it(mode, compression):
    Image.fromarray(RGB).convert(mode).save(file := io.BytesIO(), "TIFF", compression=compression)
    assert np.array_equal(pixels(file.getvalue()), Image.open(file).convert("RGB"))


def test_a_preview_before_the_picture_is_passed_over():
    assert np.array_equal(pixels(tiff((RGB[::4, ::4], {"subfiletype": 1}), (RGB, {}))), RGB)


@pytest.mark.parametrize(
    ("pages", "reason"),
    [
        ([(RGB * np.uint16(16), {})], "nearly black or uses only 12 bits"),
        ([(RGB.astype(np.float32), {"photometric": "rgb"})], "not within 0 to 1"),
        ([(RGB, {"extratags": [(50706, "B", 4, (1, 4, 0, 0), True)]})], "RAW"),
        ([(RGB[::4, ::4], {"subfiletype": 1, "subifds": 1}), (DEEP[..., 1], {})], "RAW"),
        ([(np.dstack([GREY] * 9), {"photometric": "minisblack", "planarconfig": "contig"})], "many bands"),
    ],
)
def test_what_is_ambiguous_is_refused(pages, reason):
    with pytest.raises(PhotoError, match=reason):
        pixels(tiff(*pages))
