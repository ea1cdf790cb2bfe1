"""When, where and with which camera a photo was taken, read without decoding it."""

import math
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import attrs

from barkid.photos.exif import directory, read_exif, seconds
from barkid.photos.formats import Unusable, format_of
from barkid.photos.jpeg import jpeg_exif
from barkid.photos.raster import open_with_pillow
from barkid.photos.sources import Source, ZipMember, read_bytes

Position = tuple[float, float]
"""Latitude and longitude, in degrees of WGS 84."""

_MAKE, _MODEL, _CAMERA_DIRECTORY, _GPS_DIRECTORY = 0x010F, 0x0110, 0x8769, 0x8825
_OFFSET, _OFFSET_TAKEN, _SERIAL = 0x9010, 0x9011, 0xA431
_NORTH_OR_SOUTH, _LATITUDE, _EAST_OR_WEST, _LONGITUDE, _GPS_TIME, _GPS_STATUS, _GPS_DATE = (
    1,
    2,
    3,
    4,
    7,
    9,
    29,
)
_HEAD_BYTES = 2**17
_QUARTER_HOUR, _STALE_FIX, _FARTHEST_ZONE = 900, 120, 14 * 3600


@attrs.frozen
class Capture:
    """`clock` is the camera's time in seconds since 1970, which is `offset` seconds ahead of UTC."""

    clock: float | None = None
    offset: int | None = None
    position: Position | None = None
    camera: str = ""


def position_of(latitude: float, longitude: float) -> Position | None:
    """None for what is no place, and for the 0°, 0° of a phone with no fix."""
    sound = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (latitude, longitude) if sound else None


def read_capture(source: Source) -> tuple[Capture, str]:
    """What the file says, and a mark by which it is known again. A file that cannot be read says nothing."""
    capture, mark = Capture(), ""
    with suppress(Exception):  # the readers raise nearly every type, and decoding will report the damage
        head, size = _head(source)
        mark = f"{size}:{zlib.crc32(head[:_HEAD_BYTES]):x}"
        capture = _from_exif(_exif_block(source, head))
    return capture, mark


def _head(source: Source) -> tuple[bytes, int]:
    if isinstance(source, Path) and source.is_file():
        with source.open("rb") as file:
            return file.read(_HEAD_BYTES), source.stat().st_size
    if not isinstance(source, ZipMember):
        raise Unusable("it is no file.")
    return (content := read_bytes(source)), len(content)


def _exif_block(source: Source, head: bytes) -> bytes:
    if (kind := format_of(head)) == "JPEG" and (block := jpeg_exif(head)):
        return block
    if kind == "JPEG" and b"\xff\xda" in head:
        return b""
    content = read_bytes(source) if isinstance(source, Path) else head
    if kind in ("JPEG", "TIFF"):
        return content if kind == "TIFF" else jpeg_exif(content)
    return open_with_pillow(content, kind).info.get("exif") or b""


def _from_exif(block: bytes) -> Capture:
    block = block.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")
    if not block.startswith((b"II", b"MM")):
        return Capture()
    order = "<" if block.startswith(b"II") else ">"
    tags = directory(block, order, struct.unpack_from(f"{order}I", block, 4)[0])
    camera, gps = (
        directory(block, order, tags[tag]) if tag in tags else {}
        for tag in (_CAMERA_DIRECTORY, _GPS_DIRECTORY)
    )
    tags = camera | tags

    def text(start: int | None) -> bytes:
        return block[start : start + 64].partition(b"\0")[0] if start else b""

    def letter(tag: int) -> bytes:
        return struct.pack(f"{order}I", gps.get(tag, 0))[:1].upper()

    def sexagesimal(tag: int) -> float:
        with suppress(KeyError, struct.error):
            parts = struct.unpack_from(f"{order}6I", block, gps[tag])
            if parts[1]:  # some write 0/0 for seconds that they have put into the minutes
                return sum(parts[at] / (parts[at + 1] or math.inf) / 60 ** (at // 2) for at in (0, 2, 4))
        return math.nan

    position = position_of(
        sexagesimal(_LATITUDE) * (-1 if letter(_NORTH_OR_SOUTH) == b"S" else 1),
        sexagesimal(_LONGITUDE) * (-1 if letter(_EAST_OR_WEST) == b"W" else 1),
    )
    clock, offset = read_exif(block).taken, None
    if zone := re.fullmatch(
        rb"([+-])([01]\d):?([0-5]\d)", text(tags.get(_OFFSET_TAKEN) or tags.get(_OFFSET))
    ):
        offset = (int(zone[2]) * 3600 + int(zone[3]) * 60) * (-1 if zone[1] == b"-" else 1)
    elif clock and (day := seconds(text(gps.get(_GPS_DATE)) + b" 00:00:00")):
        offset = _zone(clock - day - 3600 * sexagesimal(_GPS_TIME))
    name = b" ".join(text(tags.get(tag)) for tag in (_MAKE, _MODEL, _SERIAL)).strip()
    return Capture(clock, offset, None if letter(_GPS_STATUS) == b"V" else position, name.decode("latin-1"))


def _zone(ahead_of_the_fix: float) -> int | None:
    if not abs(ahead_of_the_fix) <= _FARTHEST_ZONE + _STALE_FIX:
        return None
    zone = round(ahead_of_the_fix / _QUARTER_HOUR) * _QUARTER_HOUR
    return zone if abs(ahead_of_the_fix - zone) <= _STALE_FIX else None
