"""Each limit, under a cap on memory and CPU time."""

import io
import struct
import zipfile
import zlib

import pytest
from PIL import Image

from barkid import PhotoError
from barkid.photos.loader import decode
from support import run_capped

DECODE = """
    import sys, warnings
    from pathlib import Path
    from PIL import Image
    from barkid import PhotoError
    from barkid.photos.loader import decode
    from barkid.photos.sources import ZipMember

    warnings.simplefilter("error")
    limit = Image.MAX_IMAGE_PIXELS
    for path in map(Path, sys.argv[1:]):
        try:
            print(decode(ZipMember(path, "a.jpg") if path.suffix == ".zip" else path, "x", 500).pixels.shape)
        except PhotoError as error:
            print(error)
    assert Image.MAX_IMAGE_PIXELS == limit and "pillow_heif" not in sys.modules
"""
PHONE = 16320, 12240


def declaring(kind, width, height):
    """A small file whose header claims this size."""
    Image.new("RGB", (16, 16)).save(file := io.BytesIO(), kind)
    data = bytearray(file.getvalue())
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "TIFF":  # whose first two entries these are
        struct.pack_into("<I", data, 18, width)
        struct.pack_into("<I", data, 30, height)
    elif kind == "GIF":
        struct.pack_into("<HH", data, 6, width, height)
    else:
        struct.pack_into("<ii", data, 18, width, height)
    return data


def flat_jpeg(width, height):
    """A whole colour JPEG, made without its pixels: with the best codes, 16×16 of mid-grey are 12 zero bits."""
    Image.new("RGB", (32, 16), (128, 128, 128)).save(file := io.BytesIO(), "JPEG", optimize=True)
    data = bytearray(file.getvalue().removesuffix(b"\0\0\0\xff\xd9"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return data + bytes(-(-width // 16) * -(-height // 16) * 12 // 8) + b"\xff\xd9"


def test_a_200_megapixel_jpeg_needs_less_memory_than_its_pixels(tmp_path):
    Image.new("L", PHONE, 90).save(grey := tmp_path / "grey.jpg")
    (colour := tmp_path / "colour.jpg").write_bytes(flat_jpeg(*PHONE))
    assert run_capped(DECODE, grey, colour, megabytes=600).splitlines() == ["(375, 500, 3)"] * 2


def test_a_200_megapixel_tiff_is_not_held_to_pillows_limit(tmp_path):
    Image.new("1", PHONE).save(path := tmp_path / "scan.tif", compression="packbits")
    assert run_capped(DECODE, path, megabytes=900).strip() == "(375, 500, 3)"


def test_a_200_megapixel_png_is_not_held_to_pillows_limit(tmp_path):
    Image.new("1", PHONE).save(path := tmp_path / "scan.png", compress_level=1)
    assert run_capped(DECODE, path, megabytes=1000, seconds=10).strip() == "(375, 500, 3)"


def test_the_hosts_own_images_keep_pillows_limit():
    with pytest.raises(PhotoError, match="over the limit of 260"):
        decode(bytes(declaring("JPEG", 16200, 16200)), "x", 500)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(declaring("JPEG", *PHONE)))


def test_sizes_at_a_limit_are_read_and_those_just_past_it_are_refused(tmp_path):
    def png(*size):
        Image.new("L", size).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    read, large, small = ", 3)", "over the limit of 260 megapixels", "too small"
    cases = [
        (flat_jpeg(20_000, 13_000), read),
        (flat_jpeg(20_000, 13_001), large),
        *((declaring(kind, 20_000, 13_001), large) for kind in ("PNG", "BMP", "TIFF", "GIF")),
        (declaring("PNG", 60_000, 60_000), large),
        (png(8, 65_535), read),
        (png(8, 65_536), large),
        (png(8, 8), read),
        (png(7, 8), small),
    ]
    for number, (data, _) in enumerate(cases):
        (tmp_path / f"{number:02}").write_bytes(data)
    lines = run_capped(DECODE, *sorted(tmp_path.iterdir()), megabytes=1000, seconds=10).splitlines()
    assert [line for line, (_, said) in zip(lines, cases, strict=True) if said not in line] == []


def test_huge_files_are_refused_before_reading(tmp_path):
    for name, start, size in [("huge.jpg", b"\xff\xd8\xff", 10**9 + 1), ("film.jpg", b"RIFF....AVI ", 10**9)]:
        with (tmp_path / name).open("wb") as file:
            file.write(start)
            file.truncate(size)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", b"\xff\xd8\xff")
        archive.getinfo("a.jpg").file_size = 10**9 + 1
    paths = [tmp_path / name for name in ("huge.jpg", "a.zip", "film.jpg")]
    huge, member, film = run_capped(DECODE, *paths, megabytes=600, seconds=5).splitlines()
    assert "the limit is 1,000,000,000" in huge
    assert "the limit is 1,000,000,000" in member
    assert "not a photo" in film


def test_grouping_100000_photos_finds_their_1000_copies():
    code = """
        import numpy as np
        from barkid import Photo
        from barkid.data.grouping import group_photos
        from barkid.photos.likeness import _FIELDS, Fingerprint

        count, random = 100_000, np.random.default_rng(0)
        records = np.zeros(count, _FIELDS)
        records["detail"] = random.integers(-127, 128, (count, 24, 24), dtype=np.int8)
        records["detail"][-1000:] = records["detail"][:1000] * 0.9 + random.integers(-12, 13, (1000, 24, 24))
        rows = records.view(np.uint8).reshape(count, -1)
        prints = [Fingerprint(str(at), row, None) for at, row in enumerate(rows)]
        photos = [Photo(b"", f"IMG_{at}.jpg", "oak") for at in range(count)]
        print(count - 1 - group_photos(photos, prints).numbers.max())
    """
    assert 990 <= int(run_capped(code, megabytes=1200)) <= 1000
