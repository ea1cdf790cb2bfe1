"""The two facts that barkid takes from EXIF. Pillow's reader warns of flaws, which a library cannot mute."""

import re
import struct
from contextlib import suppress
from datetime import UTC, datetime

import attrs

_ORIENTATION, _CAMERA_DIRECTORY, _TIME_TAKEN, _TIME_DIGITIZED = 0x0112, 0x8769, 0x9003, 0x9004
_ENTRY_BYTES, _TIME_BYTES, _SHORT = 12, 19, 3
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\b""")


@attrs.frozen
class Exif:
    """`taken` is the camera's clock in seconds since 1970, in whatever time zone it was set to."""

    orientation: int = 1
    taken: float | None = None


def read_exif(block: bytes, xmp: bytes = b"") -> Exif:
    """Whatever can be read from an EXIF block or a TIFF file, however damaged. XMP counts where it is silent."""
    block = block.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")
    order = "<" if block.startswith(b"II") else ">"
    sound = block.startswith((b"II", b"MM")) and len(block) >= 8
    tags = directory(block, order, struct.unpack_from(f"{order}I", block, 4)[0]) if sound else {}
    if _CAMERA_DIRECTORY in tags:
        tags = directory(block, order, tags[_CAMERA_DIRECTORY]) | tags
    orientation = tags.get(_ORIENTATION, int(found[1]) if (found := _XMP_ORIENTATION.search(xmp)) else 1)
    start = tags.get(_TIME_TAKEN) or tags.get(_TIME_DIGITIZED)
    taken = seconds(block[start : start + _TIME_BYTES]) if start else None
    return Exif(orientation if 1 <= orientation <= 8 else 1, taken)


def directory(block: bytes, order: str, start: int) -> dict[int, int]:
    """Each tag's number, or where its text starts, up to where the block is cut off."""
    tags: dict[int, int] = {}
    with suppress(struct.error):
        for entry in range(struct.unpack_from(f"{order}H", block, start)[0]):
            tag, kind, _, value = struct.unpack_from(f"{order}HHI4s", block, start + 2 + entry * _ENTRY_BYTES)
            tags.setdefault(tag, struct.unpack_from(order + ("H" if kind == _SHORT else "I"), value)[0])
    return tags


def seconds(text: bytes) -> float | None:
    try:
        return datetime.strptime(text.decode(), "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
