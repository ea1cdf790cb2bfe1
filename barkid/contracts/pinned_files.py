"""A file that a component's parameter names, and the content that it had when the component was pinned."""

import hashlib
from functools import lru_cache
from pathlib import Path

import attrs

from barkid.errors import PluginError


@attrs.frozen
class PinnedFile:
    """`path` is the parameter's value, as text."""

    path: str
    sha256: str

    def check(self) -> None:
        """Refuse other content. A file that is gone may pass, as the component may have read it by now."""
        if sha256_of(Path(self.path)) not in (None, self.sha256):
            raise self.changed()

    def read(self) -> bytes:
        content = Path(self.path).read_bytes() if Path(self.path).is_file() else None
        if content is None or hashlib.sha256(content).hexdigest() != self.sha256:
            raise self.changed()
        return content

    def changed(self) -> PluginError:
        return PluginError(
            f"{self.path} has changed since the recipe or model was loaded. Put it back, or start again.",
            code="file_changed",
        )


def sha256_of(path: Path) -> str | None:
    """None unless it is a regular file that can be read. It is read again only once it has been touched."""
    try:
        if not path.is_file():
            return None
        status = path.stat()
        return _sha256(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError, ValueError:
        return None


@lru_cache(256)
def _sha256(path: Path, *_status: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
