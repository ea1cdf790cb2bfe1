"""Arrays kept on disk between runs. The cache is only ever a saving: no failure of it fails a run."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from barkid.contracts.features import Array
from barkid.errors import BarkidError, OutputError
from barkid.files import StrPath, replacing

DEFAULT_GIGABYTES = 5.0
_ABANDONED_AFTER_SECONDS = 3600


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Cache:
    """A file for each entry, renamed into place so that runs can share the folder. The least recently used go."""

    def __init__(
        self, folder: StrPath | None = None, gigabytes: float | None = None, sharers: int = 1
    ) -> None:
        """`sharers` is the number of processes that may write at once, each of which gets a part of the room."""
        root = folder or os.environ.get("BARKID_CACHE") or platformdirs.user_cache_dir("barkid")
        self.folder = Path(root).expanduser() / "barkid-entries"
        self.max_bytes = int(1e9 * (_gigabytes_allowed() if gigabytes is None else gigabytes))
        self.sharers = sharers
        self._room = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> dict[str, Array] | None:
        path = self._path(key)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as entry:
                arrays = dict(entry)
        except Exception:  # absent, or damaged, which the zip's checksums reveal
            return None
        with suppress(OSError):
            os.utime(path)
        return arrays if arrays.pop(f"key-{key}-{len(arrays) - 1}", None) is not None else None

    def put(self, key: str, arrays: Mapping[str, Array]) -> None:
        path = self._path(key)
        # The seal shows up an entry that is under the wrong name, or has lost an array.
        sealed: dict[str, Any] = {**arrays, f"key-{key}-{len(arrays)}": np.zeros(0)}
        with suppress(OSError, OutputError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds small copies of photos
            path.parent.mkdir(exist_ok=True)
            with replacing(path, durable=False) as file:
                np.savez(file, **sealed)
                written = file.tell()
            with self._lock:
                self._room -= written
                if self._room < 0:
                    self._trim()

    def size(self) -> int:
        return sum(status.st_size for status, _ in self._files())

    def clear(self) -> None:
        for _, path in self._files():
            path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.npz"

    def _files(self) -> list[tuple[os.stat_result, Path]]:
        files = []
        for path in self.folder.glob("??/*"):
            with suppress(OSError):  # another run may be trimming too
                status = path.stat()
                if path.suffix == ".npz" or time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                    files.append((status, path))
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


def _gigabytes_allowed() -> float:
    text = os.environ.get("BARKID_CACHE_GB") or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if 0 <= float(text) < 1e9:
            return float(text)
    raise BarkidError(f"BARKID_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 5 or 0.5.")
