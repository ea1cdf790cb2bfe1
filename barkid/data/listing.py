"""List the files of a folder or a zip, in the same order on every system."""

import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import attrs

from barkid.data.names import trimmed
from barkid.errors import DataError
from barkid.photos.formats import SIGNATURE_BYTES, Unusable, format_of
from barkid.photos.sources import PHOTO_SUFFIXES, ZipMember

MAX_FILES = 500_000
MAX_DEPTH = 32

Tell = Callable[[str], None]

_JUNK = {
    "__macosx",
    "thumbs.db",
    "desktop.ini",
    "icon\r",
    "@eadir",
    "$recycle.bin",
    "system volume information",
}
_EXTENSION = re.compile(r"\.[a-z][a-z\d]{0,6}")
_NAME_IS_UTF8 = 0x800
_ZIP64_END_BYTES = 98
_UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@attrs.frozen(eq=False)
class File:
    """`name` is its path as the user would type it, and `folders` lead to it from what was listed."""

    source: Path | ZipMember
    name: str
    folders: tuple[str, ...]
    stem: str
    suffix: str
    archive: zipfile.ZipFile | None = None

    @classmethod
    def at(cls, path: Path, folders: tuple[str, ...] = ()) -> File:
        return cls(path, str(path), folders, *stem_and_suffix(path.name))

    def __str__(self) -> str:
        return self.name

    @cached_property
    def is_photo(self) -> bool:
        """Field apps save photos with no extension, so those go by their first bytes."""
        if _EXTENSION.fullmatch(self.suffix):
            return self.suffix in PHOTO_SUFFIXES
        with suppress(Unusable, DataError):
            if self.archive or os.path.isfile(self.name):  # noqa: PTH113 (opening a pipe would wait for ever)
                with self.opened() as file:
                    return bool(format_of(file.read(SIGNATURE_BYTES)))
        return False

    def read(self, limit: int) -> bytes:
        with self.opened() as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise DataError(
                f"{self.name} is over {limit // 2**20} MB, the limit for its kind of file.", code="too_large"
            )
        return content

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        try:
            with self._open() as file:
                yield file
        except _UNREADABLE as error:
            raise DataError(f"Cannot read {self.name}: {_reason(error)}.") from error

    def _open(self) -> IO[bytes]:
        if isinstance(self.source, Path):
            return self.source.open("rb")
        assert self.archive
        check_compression(self.archive.getinfo(self.source.member))
        return self.archive.open(self.source.member)


def check_compression(member: zipfile.ZipInfo) -> None:
    """zipfile bounds the output of no other methods."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("it is unusually compressed, so unpack it first")


def stem_and_suffix(name: str) -> tuple[str, str]:
    """Both in the form in which file names are compared."""
    stem, dot, suffix = name_key(name).rpartition(".")
    return (stem, dot + suffix) if stem else (dot + suffix, "")


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS takes for one file."""
    return trimmed(name).casefold()


def is_listable(path: Path) -> bool:
    return os.path.isdir(path) or path.suffix.casefold() == ".zip"  # noqa: PTH112 (Path.is_dir can raise)


def list_files(root: Path, tell: Tell) -> Iterator[list[File]]:
    """The files of each folder in turn, without junk and hidden files. A folder is read when reached."""
    if root.suffix.casefold() == ".zip" and not root.is_dir():
        return iter(_zip_folders(root))
    return _Walk(root, tell).folders(root, ())


def _is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _JUNK


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _check_size(root: Path, files: int, depth: int) -> None:
    if files > MAX_FILES:
        raise DataError(
            f"{root} holds over {MAX_FILES:,} files, which is the limit. Name a part of it.", code="too_large"
        )
    if depth > MAX_DEPTH:
        raise DataError(
            f"{root} has folders over {MAX_DEPTH} deep, which is the limit. Name one inside it.",
            code="too_large",
        )


class _Walk:
    def __init__(self, root: Path, tell: Tell) -> None:
        self.root, self.tell = root, tell
        self.real_root = Path(os.path.realpath(root))
        self.visited: set[Path] = set()
        self.count = 0

    def folders(self, folder: Path, parts: tuple[str, ...]) -> Iterator[list[File]]:
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if not _is_junk(entry.name)]
        except (OSError, ValueError) as error:
            if not parts:
                raise DataError(f"Cannot read the folder {folder}: {_reason(error)}.") from error
            self.tell(f"Left out the folder {folder}: {_reason(error)}.")
            return
        self.count += len(entries)
        _check_size(self.root, self.count, len(parts))
        files, inner = [], []
        for entry in sorted(entries, key=lambda entry: (trimmed(entry.name), entry.name)):
            if _is_folder(entry):
                inner.append(entry.name)
            else:
                files.append(File.at(folder / entry.name, parts))
        yield files
        for name in inner:
            if self._is_new(folder / name):
                yield from self.folders(folder / name, (*parts, trimmed(name)))
            else:
                self.tell(f"Left out the link {folder / name}, which leads to photos that are read already.")

    def _is_new(self, folder: Path) -> bool:
        real = Path(os.path.realpath(folder))
        if real in self.visited or self.real_root.is_relative_to(real):
            return False
        # A folder that the walk comes to anyway goes by its own name, not by that of a link to it.
        inside = real.is_relative_to(self.real_root) and real.relative_to(self.real_root).parts
        if inside and not any(map(_is_junk, inside)) and folder != self.root.joinpath(*inside):
            return False
        self.visited.add(real)
        return True


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _zip_folders(path: Path) -> list[list[File]]:
    try:
        _check_size(path, _declared_members(path), 0)
        archive = zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise DataError(f"Cannot read the zip {path}: {_reason(error)}. Copy or make it again.") from error
    _check_size(path, len(archive.infolist()), 0)
    folders: dict[tuple[str, ...], dict[str, File]] = defaultdict(dict)
    for member in archive.infolist():
        *above, name = _member_name(member).replace("\\", "/").split("/")
        parts = tuple(trimmed(part) for part in above if part not in ("", ".", ".."))
        _check_size(path, 0, len(parts))
        if name and not any(map(_is_junk, (*parts, name))):
            source, shown = ZipMember(path, member.filename), str(path.joinpath(*parts, name))
            folders[parts][name] = File(source, shown, parts, *stem_and_suffix(name), archive)
    return [
        [folders[parts][name] for name in sorted(folders[parts], key=trimmed)] for parts in sorted(folders)
    ]


def _declared_members(path: Path) -> int:
    """The count at the end of a large zip, or 0. zipfile gives it only after it has read every entry."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _ZIP64_END_BYTES))
        end = file.read()
    return int.from_bytes(end[32:40], "little") if end.startswith(b"PK\x06\x06") else 0


def _member_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so
            return member.filename.encode("cp437").decode()
    return member.filename
