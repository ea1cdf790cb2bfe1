"""Where a photo's content comes from, and reading it from there."""

import os
import stat
import threading
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import IO

import attrs
from PIL.Image import Image as PilImage

from barkid.contracts.features import Array
from barkid.photos.formats import SIGNATURE_BYTES, Unusable, check_file_size, format_of

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".hif", ".avif", ".webp"}
    | {".png", ".gif", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm"}
)
"""These pick the photos out of a folder. A photo's format is told by its content alone."""

_OPEN_ARCHIVES = 8
_STAMPED_BYTES = 4096
_archive_lock = threading.Lock()


@attrs.frozen
class ZipMember:
    """A file inside a zip archive."""

    archive: Path
    member: str


Source = Path | ZipMember | bytes | PilImage | Array


def read_bytes(source: Path | ZipMember) -> bytes:
    """The whole file, unless its size or its first bytes show that it is no photo."""
    try:
        if isinstance(source, ZipMember):
            return _read_member(source)
        size = _regular(source).st_size
        with source.open("rb") as file:
            return _read_photo(file, size)
    except (OSError, ValueError) as error:
        code = "photo_missing" if isinstance(error, FileNotFoundError) else "photo_unusable"
        raise Unusable(f"{getattr(error, 'strerror', None) or error}.", code) from error


def stamp(path: Path) -> tuple[int, int, int] | None:
    """What two machines compare, to tell that a path is the same file to both. None if it cannot be read."""
    try:
        status = _regular(path)
        with path.open("rb") as file:
            file.seek(max(0, status.st_size - _STAMPED_BYTES))
            return status.st_size, int(status.st_mtime), zlib.crc32(file.read(_STAMPED_BYTES))
    except OSError, ValueError, Unusable:
        return None


def _regular(path: Path) -> os.stat_result:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        raise Unusable("this is a folder, a pipe or a device. Name a photo's file.", "not_a_photo")
    return status


def _read_photo(file: IO[bytes], size: int) -> bytes:
    check_file_size(size)
    format_of(file.read(SIGNATURE_BYTES))
    file.seek(0)
    return file.read(size)


def _read_member(source: ZipMember) -> bytes:
    status = _regular(source.archive)
    try:
        # A ZipFile guards its reads against other threads, but not its count of open members.
        with _archive_lock:
            archive = _archive(source.archive.absolute(), status.st_mtime_ns, status.st_size, os.getpid())
            entry = archive.getinfo(source.member)
            # zipfile bounds the output of no other method.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
                raise Unusable("its archive is encrypted or unusually compressed. Unpack it first.")
            file = archive.open(entry)
        try:
            return _read_photo(file, entry.file_size)
        finally:
            with _archive_lock:
                file.close()
    except KeyError as error:
        raise Unusable(f"there is no such file in {source.archive}.", "photo_missing") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise Unusable(f"the archive {source.archive} is damaged. Copy it again.", "photo_damaged") from error


@lru_cache(_OPEN_ARCHIVES)
def _archive(path: Path, *_state: int) -> zipfile.ZipFile:
    """Kept open until the file changes, or a fork would share its position."""
    return zipfile.ZipFile(path)
