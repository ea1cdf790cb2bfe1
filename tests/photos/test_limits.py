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
    assert Image.MAX_IMAGE_PIXELS == limit and "pi_heif" not in sys.modules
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
    else:
        struct.pack_into("<ii", data, 18, width, height)
    return data


def test_a_200_megapixel_jpeg_needs_less_memory_than_its_pixels(tmp_path):
    Image.new("L", PHONE, 90).save(grey := tmp_path / "grey.jpg")
    # A decoder fills in the blocks that are missing before the end marker.
    (colour := tmp_path / "colour.jpg").write_bytes(declaring("JPEG", *PHONE))
    assert run_capped(DECODE, grey, colour, megabytes=600).splitlines() == ["(375, 500, 3)"] * 2


def test_a_200_megapixel_tiff_is_not_held_to_pillows_limit(tmp_path):
    Image.new("1", PHONE).save(path := tmp_path / "scan.tif", compression="packbits")
    assert run_capped(DECODE, path, megabytes=900).strip() == "(375, 500, 3)"


def test_the_hosts_own_images_keep_pillows_limit():
    with pytest.raises(PhotoError, match="over the limit of 260"):
        decode(bytes(declaring("JPEG", 16200, 16200)), "x", 500)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(declaring("JPEG", *PHONE)))


def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    claims = [("JPEG", 16200, 16200), ("PNG", 60000, 60000), ("PNG", 8, 65536), ("BMP", 30000, 30000)]
    paths = [tmp_path / str(number) for number in range(len(claims))]
    for path, claim in zip(paths, claims, strict=True):
        path.write_bytes(declaring(*claim))
    lines = run_capped(DECODE, *paths, megabytes=600, seconds=5).splitlines()
    assert ["over the limit of 260 megapixels" in line for line in lines] == [True] * len(claims)


def test_huge_files_are_refused_before_reading(tmp_path):
    for name, start, size in [("huge.jpg", b"\xff\xd8\xff", 10**9 + 1), ("film.jpg", b"RIFF....AVI ", 10**9)]:
        with (tmp_path / name).open("wb") as file:
            file.write(start)
            file.truncate(size)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", b"\xff\xd8\xff")
        archive.getinfo("a.jpg").file_size = 2 * 10**9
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
