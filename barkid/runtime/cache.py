"""Work kept on disk between runs, or in memory during one. It is only a saving: no failure of it fails a run."""

import hashlib
import json
import math
import os
import threading
import zlib
from collections.abc import Hashable, Mapping
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from cachetools import LRUCache

from barkid.contracts.features import Array
from barkid.errors import BarkidError
from barkid.files import StrPath

DEFAULT_GIGABYTES = 5.0
MEMORY_BYTES = 1_500_000_000
_SEAL_BYTES = 4
_as_json = json.JSONEncoder(sort_keys=True).encode


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(_as_json(parts).encode()).hexdigest()


class Cache:
    """A file for each entry. The least recently used go.

    A checksum shows up an entry that is damaged, misnamed or still being written, so runs can share the folder.
    """

    def __init__(
        self, folder: StrPath | None = None, gigabytes: float | None = None, sharers: int = 1
    ) -> None:
        """`sharers` is the number of processes that may write at once, each of which gets a part of the room."""
        root = folder or os.environ.get("BARKID_CACHE") or platformdirs.user_cache_dir("barkid")
        self.folder = Path(root).expanduser() / "barkid-entries"
        self.max_bytes = int(1e9 * (_gigabytes_allowed() if gigabytes is None else gigabytes))
        self.sharers = sharers
        self._room = self._large = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> dict[str, Array] | None:
        path = self._path(key)
        with suppress(OSError):
            content = path.read_bytes()
            if content[:_SEAL_BYTES] == _seal(key, body := content[_SEAL_BYTES:]):
                with suppress(OSError):
                    os.utime(path)
                return _unpacked(body)
        return None

    def put(self, key: str, arrays: Mapping[str, Array]) -> None:
        path, body = self._path(key), _packed(arrays)
        with suppress(OSError):
            if not path.parent.is_dir():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds small copies of photos
                path.parent.mkdir(exist_ok=True)
            written = path.write_bytes(_seal(key, body) + body)
            with self._lock:
                self._room -= written
                if self._room < 0:
                    self._trim()

    def admits(self, size: int) -> bool:
        """A run's large entries may have half the room: more would push out its own first ones."""
        self._large += size
        return self._large <= self.max_bytes / (2 * self.sharers)

    def size(self) -> int:
        return sum(status.st_size for status, _ in self._files())

    def clear(self) -> None:
        for _, path in self._files():
            path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key}"

    def _files(self) -> list[tuple[os.stat_result, Path]]:
        files = []
        for path in self.folder.glob("??/*"):
            with suppress(OSError):  # another run may be trimming too
                files.append((path.stat(), path))
        return files

    def _trim(self) -> None:
        files = sorted(self._files(), key=lambda file: file[0].st_mtime_ns)
        total = sum(status.st_size for status, _ in files)
        for status, path in files:
            if total <= 0.9 * self.max_bytes:
                break
            path.unlink(missing_ok=True)
            total -= status.st_size
        self._room = (self.max_bytes - total) // self.sharers


class MemoryCache:
    """What a run keeps in memory for its other organs, folds and recipes, up to a size."""

    def __init__(self) -> None:
        self._items: LRUCache[Hashable, tuple[Any, int]] = LRUCache(MEMORY_BYTES, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._items.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        with self._lock:
            if size <= self._items.maxsize:
                self._items[key] = value, size


def _seal(key: str, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(_SEAL_BYTES)


def _packed(arrays: Mapping[str, Array]) -> bytes:
    """A line of JSON, then the arrays' bytes. `np.savez` takes longer than many descriptors do."""
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    return b"".join([json.dumps(layout).encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def _unpacked(body: bytes) -> dict[str, Array]:
    arrays, start = {}, body.index(b"\n") + 1
    for name, (dtype, shape) in json.loads(body[:start]).items():
        arrays[name] = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy()
        start += arrays[name].nbytes
    return arrays


def _gigabytes_allowed() -> float:
    text = os.environ.get("BARKID_CACHE_GB") or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if 0 <= float(text) < 1e9:
            return float(text)
    raise BarkidError(f"BARKID_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 5 or 0.5.")
