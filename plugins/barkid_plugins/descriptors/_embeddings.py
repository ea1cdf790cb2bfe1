"""Read an .npz file of vectors, and tell which row is a photo's."""

import filecmp
import math
import os
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from barkid import Array, DataError
from barkid.errors import suggest

MAX_ARRAY_BYTES = 2 * 2**30
MAX_ROWS = 500_000

_Parts = tuple[str, ...]


class Embeddings:
    def __init__(self, file: Path, vectors: Array, paths: list[str]) -> None:
        self._file, self._vectors, self._paths = file, vectors, paths
        self._served: dict[int, str] = {}
        self._rows: dict[_Parts, int] = {}
        parts = list(map(_parts, paths))
        shared = len(os.path.commonprefix([each[:-1] for each in parts]))  # noqa: RUF071 (of parts, not letters)
        for row, each in enumerate(parts):
            first = self._rows.setdefault(each[shared:], row)
            if first != row and not np.array_equal(vectors[first], vectors[row]):
                raise _wrong(
                    file, f"it has different vectors for {paths[row]}. Give each photo a path of its own."
                )

    def of(self, photo: str) -> Array:
        """The row whose path, below the folder that all share, is the longest ending of the photo's."""
        parts = _parts(os.path.abspath(photo))  # noqa: PTH100 (resolving links would change the ending)
        endings = (self._rows.get(parts[start:]) for start in range(len(parts)))
        row = next((row for row in endings if row is not None), None)
        if row is None or self._is_of_another(row, photo):
            raise DataError(
                f"{self._file} has no vector for {photo}. Its paths are such as {self._paths[0]}. "
                "Compute it for all the photos, test rows too.",
                code="embedding_missing",
            )
        return self._vectors[row]

    def _is_of_another(self, row: int, photo: str) -> bool:
        """As train/oak/1.jpg's row is for test/oak/1.jpg, though they end alike."""
        if self._paths[row] == photo:
            return False
        for other in (self._paths[row], self._served.setdefault(row, photo)):
            with suppress(OSError, ValueError):
                if not (Path(other).samefile(photo) or filecmp.cmp(other, photo, shallow=False)):
                    return True
        return False


def _parts(path: str) -> _Parts:
    """The same for a path as Windows, macOS and Linux spell it."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


_in_use: WeakValueDictionary[tuple[object, ...], Embeddings] = WeakValueDictionary()
"""So that the candidates of `tune` share one copy."""


def read_embeddings(file: Path, array: str) -> Embeddings:
    status = file.stat()
    key = file.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, array
    if (found := _in_use.get(key)) is None:
        found = _in_use[key] = _read(file, array)
    return found


def _read(file: Path, array: str) -> Embeddings:
    try:
        with zipfile.ZipFile(file) as archive:
            paths, vectors = _array(archive, file, "paths"), _array(archive, file, array)
    except DataError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own ways to fail
        raise _wrong(
            file,
            f"it is no sound .npz file ({error!s:.200}). Write it with np.savez(file, features=…, paths=…).",
        ) from error
    if paths.dtype.kind not in "US" or paths.ndim != 1 or not len(paths):
        raise _wrong(file, "'paths' must be a list of text, which names a photo for each row.")
    if (
        vectors.dtype.kind not in "biuf"
        or vectors.ndim != 2
        or len(vectors) != len(paths)
        or not vectors.size
    ):
        raise _wrong(
            file,
            f"{array!r} must be numbers of shape ({len(paths)}, length), a row for each path, "
            f"and is {vectors.dtype} of shape {vectors.shape}.",
        )
    names = [os.fsdecode(path) for path in paths.tolist()]
    with np.errstate(over="ignore"):
        vectors = vectors.astype(np.float32, copy=False)
    if not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise _wrong(file, f"the vector of {names[finite.argmin()]} is not finite. Compute it again.")
    vectors.flags.writeable = False
    return Embeddings(file, vectors, names)


def _array(archive: zipfile.ZipFile, file: Path, name: str) -> Array:
    """Its header is held to the limits before any memory is taken."""
    if f"{name}.npy" not in archive.namelist():
        names = (member.removesuffix(".npy") for member in archive.namelist())
        raise _wrong(file, f"it has no array {name!r}. {suggest(name, names)}")
    info = archive.getinfo(f"{name}.npy")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is packed in a way whose memory cannot be bounded")
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.hasobject:
            raise _wrong(
                file,
                f"{name!r} holds pickled objects, which are never loaded. "
                f"Save it as np.array({name}, dtype={'str' if name == 'paths' else 'float'}).",
            )
        if math.prod(shape) * max(dtype.itemsize, 4) > MAX_ARRAY_BYTES or shape[:1] > (MAX_ROWS,):
            raise _wrong(
                file,
                f"{name!r}, of shape {shape}, is past the limit of {MAX_ARRAY_BYTES >> 30} GB and {MAX_ROWS:,} rows. "
                "Use fewer photos, or shorter vectors.",
            )
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _wrong(file: Path, why: str) -> DataError:
    return DataError(f"Cannot use {file}: {why}", code="embeddings_wrong")
