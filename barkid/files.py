"""Write files so that a failure loses nothing."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from barkid.errors import OutputError

StrPath = str | os.PathLike[str]


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _unwritable(path: StrPath, error: OSError) -> OutputError:
    return OutputError(f"Cannot write {path}: {error.strerror or error}. Choose another place, or make room.")


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Fail now, before any work, if `path` cannot be written or is one of `inputs`."""
    target = Path(path)
    try:
        if _is_device(target):
            return
        if not target.parent.is_dir():
            raise OutputError(f"Cannot write {path}: there is no folder {target.parent}. Make it first.")
        if target.is_dir():
            raise OutputError(f"Cannot write {path}: it is a folder. Name a file.")
        if target.exists():
            if any(Path(source).exists() and target.samefile(source) for source in inputs):
                raise OutputError(f"Cannot write {path}: it is also an input. Choose another name.")
            if not os.access(target, os.W_OK):
                raise OutputError(f"Cannot write {path}: it is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def replacing(path: StrPath, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` only once it is whole."""
    target = Path(path)
    if _is_device(target):
        with target.open("wb") as device:
            yield device
        return
    target = target.resolve()
    temporary = target.with_name(f".barkid-{secrets.token_hex(8)}.part")
    try:
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                temporary.chmod(target.stat().st_mode)  # a private file stays private
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
