"""Decode a JPEG only if all of its picture is there. Most decoders make up what is missing, without a word."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import attrs
import simplejpeg
from PIL import Image as Pil

from barkid.photos.exif import read_exif
from barkid.photos.formats import Unusable, check_size
from barkid.photos.raster import Raster, reduction

_EXIF, _XMP, _ICC = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_FRAMES, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA), (0xC2, 0xCA), 0xC3
_SCAN, _METADATA, _START, _END = 0xDA, 0xE0, b"\xff\xd8", b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xef\xfe])(..)", re.DOTALL)
_AFTER_THE_SCANS = re.compile(rb"\xff[^\0\xc4\xd0-\xd7\xda\xdb\xdd\xff]")
_LAST_SCAN_OF_A_CHANNEL = re.compile(rb"\xff\xda\0\x08\x01(.)..\x3f[\0\x10]", re.DOTALL)
_LOST_SECTOR, _READ_AHEAD = bytes(512), bytes(16)
_LOSS = re.compile("premature end|bad Huffman|bad arithmetic|instead of RST", re.IGNORECASE)


@attrs.frozen
class _Segment:
    marker: int
    body: bytes
    span: slice


def read_jpeg(data: bytes, long_side: int) -> Raster:
    """At a half, a quarter or an eighth of its size, where that leaves `long_side`."""
    header = list(_header(data))
    if not (frame := next((each for each in header if each.marker in _FRAMES), None)):
        raise EOFError("its size is missing")
    bits, height, width, channels = struct.unpack_from(">BHHB", frame.body)
    if bits != 8:
        raise Unusable(f"it is a JPEG of {bits} bits. Save it with 8.")
    check_size(width, height)
    factor = min(1 if frame.marker == _LOSSLESS else 8, reduction((width, height), long_side))
    size = -(-width // factor), -(-height // factor)
    mode, layout = ("CMYK", "CMYK;I") if channels == 4 else ("RGB", "RGB")
    try:
        pixels = simplejpeg.decode_jpeg(data, mode, min_width=size[0], min_height=size[1], strict=True)
    except ValueError:  # cameras make harmless flaws too, which Pillow's decoder overlooks
        stream = _if_whole(data, header, frame.marker in _PROGRESSIVE, channels)
        pixels = Pil.frombytes(mode, size, stream, "jpeg", layout, "", factor, 0)
    else:
        pixels = pixels if mode == "RGB" else Pil.frombytes(mode, size, pixels, "raw", layout)
    exif = read_exif(_joined(header, _EXIF), _joined(header, _XMP))
    return Raster(pixels, (width, height), exif, _joined(header, _ICC, numbering=2), reduced_by=factor)


def jpeg_exif(data: bytes) -> bytes:
    """The EXIF block, from as much of the file as holds it."""
    with suppress(EOFError):
        return next((each.body for each in _header(data) if each.body.startswith(_EXIF)), b"")
    return b""


def _header(data: bytes) -> Iterator[_Segment]:
    """Up to and with the heading of the first scan."""
    marker = end = 0
    while marker != _SCAN:
        if not (found := _SEGMENT.search(data, end)):
            raise EOFError("it ends before its picture")
        marker, end = ord(found[1]), found.start(2) + int.from_bytes(found[2])
        yield _Segment(marker, data[found.end() : end], slice(found.start(), end))


def _joined(header: list[_Segment], label: bytes, numbering: int = 0) -> bytes:
    parts = [each.body.removeprefix(label) for each in header if each.body.startswith(label)]
    return b"".join(part[numbering:] for part in sorted(parts, key=lambda part: part[:numbering]))


def _if_whole(data: bytes, header: list[_Segment], progressive: bool, channels: int) -> bytes:
    """The file up to where other data begins, or the zeros of an unfinished copy. That must hold the picture."""
    start = header[-1].span.stop
    end = found.start() if (found := _AFTER_THE_SCANS.search(data, start)) else None
    scans = data[start:end].partition(_LOST_SECTOR)[0].rstrip(b"\0") + _READ_AHEAD
    if progressive and len(set(_LAST_SCAN_OF_A_CHANNEL.findall(scans))) < channels:
        raise EOFError("its last scans are missing")
    # Only the first flaw is told, so none may come from the metadata.
    tables = b"".join(data[each.span] for each in header if each.marker < _METADATA)
    mode = "CMYK" if channels == 4 else "GRAY"
    try:
        simplejpeg.decode_jpeg(_START + tables + scans + _END, mode, min_width=1, min_height=1, strict=True)
    except ValueError as flaw:
        if _LOSS.search(str(flaw)):
            raise
    # With no end marker, Pillow's decoder also fails if the data runs out. A progressive file needs one.
    return data[:start] + scans + (_END if progressive else b"")
