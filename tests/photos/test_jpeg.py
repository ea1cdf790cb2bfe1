"""A JPEG gives Pillow's pixels if its picture is whole, and is refused if it is not."""

import io

import numpy as np
import pytest
from PIL import Image

from barkid import PhotoError
from barkid.photos.loader import decode
from barkid.testing import draw_bark

pytestmark = pytest.mark.filterwarnings("error")

BARK = Image.fromarray(draw_bark("Drawn plated", size=200)).crop((0, 0, 197, 131))
END = b"\xff\xd9"
KINDS = {
    "plain": {},
    "optimized": {"optimize": True, "subsampling": 0},
    "restarts": {"restart_marker_rows": 1},
    "progressive": {"progressive": True},
}
HARMLESS = {
    "none": lambda data: data,
    "unknown version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "junk in the header": lambda data: data.replace(b"\xff\xdb", b"junk\xff\xdb", 1),
}


def jpeg(image=BARK, **options):
    image.save(file := io.BytesIO(), "JPEG", quality=90, **options)
    return file.getvalue()


def pixels(data, side=500):
    return decode(data, "x.jpg", side).pixels


@pytest.mark.parametrize("flaw", HARMLESS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_whole_file_gives_exactly_pillows_pixels_at_each_scale(mode, kind, flaw):
    data = HARMLESS[flaw](jpeg(BARK.crop((0, 0, 192, 128)).convert(mode), **KINDS[kind]))
    for factor in (1, 2, 4, 8):
        (image := Image.open(io.BytesIO(data))).draft(None, (192 // factor, 128 // factor))
        assert np.array_equal(pixels(data, 192 // factor), image.convert("RGB"))


@pytest.mark.parametrize("kind", KINDS)
def test_what_follows_a_whole_picture_does_not_matter(kind):
    data, other = jpeg(**KINDS[kind]), np.random.default_rng(0).bytes(100_000)
    for tail in (b"", bytes(16) + other, bytes(5000), bytes(5000) + END, b"padding" * 9 + END, END + other):
        assert np.array_equal(pixels(data.removesuffix(END) + tail), pixels(data))


def test_a_panoramas_scan_header_of_zeros_is_harmless():
    data = jpeg()
    assert np.array_equal(pixels(data.replace(b"\x11\0\x3f\0", b"\x11\0\0\0")), pixels(data))


def test_a_flat_picture_that_is_coded_as_zeros_is_whole():
    data = jpeg(Image.new("RGB", (800, 800), (128, 128, 128)), optimize=True)
    assert bytes(3000) in data
    assert (pixels(data) == 128).all()


@pytest.mark.parametrize("flaw", HARMLESS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_has_lost_a_part_is_refused(kind, flaw):
    data = HARMLESS[flaw](jpeg(**KINDS[kind]))
    for cut in range(100, len(data) - 40, 97):
        kept = data[:cut]
        damaged = [kept, kept.ljust(len(data), b"\0"), kept + END, kept.ljust(len(data), b"\0") + END]
        if 700 < cut < len(data) - 600:
            damaged.append(kept + bytes(512) + data[cut + 512 :])
        for each in damaged:
            with pytest.raises(PhotoError, match="damaged or cut short") as refusal:
                pixels(each)
            assert refusal.value.code == "photo_damaged"


def test_a_progressive_file_that_stops_between_two_scans_is_refused():
    data = jpeg(progressive=True)
    with pytest.raises(PhotoError, match="last scans are missing"):
        pixels(data[: data.rindex(b"\xff\xc4")])
