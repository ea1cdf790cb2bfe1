"""Write files so that a failure loses nothing."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from barkid.errors import OutputError

StrPath = str | os.PathLike[str]


def is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _unwritable(path: StrPath, error: OSError) -> OutputError:
    return OutputError(f"Cannot write {path}: {error.strerror or error}. Choose another place, or make room.")


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Fail now, before any work, if `path` cannot be written or is one of `inputs`."""
    target = Path(path)
    try:
        if is_device(target):
            return
        if not target.parent.is_dir():
            raise OutputError(f"Cannot write {path}: there is no folder {target.parent}. Make it first.")
        if target.is_dir():
            raise OutputError(f"Cannot write {path}: it is a folder. Name a file.")
        if target.exists():
            if any(os.path.exists(source) and target.samefile(source) for source in inputs):  # noqa: PTH110
                raise OutputError(
                    f"Cannot write {path}: it is also an input. Choose another name.", code="output_is_input"
                )
            _check_not_held(target)
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def _check_not_held(path: Path) -> None:
    try:
        path.open("r+b").close()
    except PermissionError as error:
        raise OutputError(
            f"Cannot write {path}: it is read-only, or open in another program. Close it, or choose another name."
        ) from error


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` only once it is whole."""
    with standing_in(path) as temporary, temporary.open("wb") as file:
        yield file


@contextmanager
def standing_in(path: StrPath, is_free: Callable[[], bool] = lambda: True) -> Iterator[Path]:
    """A temporary name, with the same extension, whose file takes the place of `path` once it is whole.

    If by then `path` is held by another program, or not `is_free`, the file is kept beside it.
    """
    if is_device(Path(path)):
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".barkid-{secrets.token_hex(8)}.part{Path(path).suffix}")
    try:
        temporary.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            temporary.chmod(target.stat().st_mode | 0o200)  # a private file stays private
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if not is_free():
            raise _keep_beside(temporary, target, "was changed in the meantime")
        try:
            temporary.replace(target)
        except PermissionError:  # as Windows answers while Excel shows the file
            raise _keep_beside(temporary, target, "is open in another program") from None
    except (OSError, OutputError) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        if isinstance(cause, OSError):  # also of a writer that knows only the temporary name
            raise _unwritable(path, cause) from cause
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _keep_beside(temporary: Path, target: Path, why: str) -> OutputError:
    names = (target.with_stem(f"{target.stem}-{number}") for number in count(2))
    spare = temporary.rename(next(name for name in names if not os.path.lexists(name)))
    return OutputError(f"{target.name} {why}, so the new file is {spare}.", code="output_kept_beside")
