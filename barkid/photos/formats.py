"""The file formats that barkid reads, and the limits on a photo's size."""

import re

MAX_FILE_BYTES = 1_000_000_000
MAX_PIXELS = 260_000_000
MAX_SIDE = 65_535
MIN_SIDE = 8

SIGNATURE_BYTES = 64

# Tried in this order: an AVIF file may also carry the brands of HEIF.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "AVIF": rb"....ftyp(....)*avi[fs]",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM",
    "PPM": rb"P[1-6]\s",
}


class Unusable(Exception):
    """Why a photo cannot be used. The loader adds its name and raises a `PhotoError`."""

    def __init__(self, why: str, code: str = "photo_unusable") -> None:
        super().__init__(why)
        self.code = code


def format_of(data: bytes) -> str:
    """The format's name, going by a file's first bytes."""
    if not data:
        raise Unusable("the file is empty. Copy it again.", "photo_damaged")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data[:SIGNATURE_BYTES], re.DOTALL):
            return name
    raise Unusable(f"not a photo in a format that barkid reads ({', '.join(_SIGNATURES)}).", "not_a_photo")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unusable(
            f"the file has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Save it as a JPEG.",
            "too_large",
        )


def check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE:
        raise Unusable(f"{width}×{height} pixels is too small. Each side needs at least {MIN_SIDE}.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(
            f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE:,} a side. Save a smaller copy.",
            "too_large",
        )
