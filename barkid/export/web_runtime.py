"""Get onnxruntime-web, which runs the model in a browser. barkid does not ship it."""

import hashlib
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from pathlib import Path

from barkid.errors import BarkidError
from barkid.files import StrPath

VERSION = "1.31.1"
PACKAGE = f"onnxruntime-web@{VERSION}"
SCRIPT, BINARY = "ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"
_SHA256 = {
    SCRIPT: "51bd7168175767324ab0acfcfc4ca94a096a3826e3ebac9ccc4f195eb865f8dd",
    BINARY: "4b884c203b0fa48d057be3332c65513ff85aa3c5bddd6946acc0fab7ecda001d",
}
_NPM_SECONDS = 900
_BY_HAND = f"run `npm pack {PACKAGE}` on any computer, and pass the file with --runtime"


def web_runtime(source: StrPath | None = None) -> dict[str, bytes]:
    """Its two files by name: from `source`, which is the package's tarball or folder, or else from npm."""
    if source is not None:
        return _read(Path(source))
    with tempfile.TemporaryDirectory() as folder:
        return _read(_packed(Path(folder)))


def _packed(folder: Path) -> Path:
    """npm knows the user's registry, proxy and credentials, and keeps what it has fetched."""
    if not (npm := shutil.which("npm")):
        raise BarkidError(
            f"A site needs {PACKAGE}, which npm fetches. Install Node.js, or {_BY_HAND}.",
            code="runtime_missing",
        )
    call = [npm, "pack", PACKAGE, "--prefer-offline", "--ignore-scripts", "--loglevel=error"]
    try:
        done = subprocess.run(
            call, cwd=folder, capture_output=True, text=True, errors="replace", timeout=_NPM_SECONDS
        )
        if not done.returncode and (tarball := next(folder.glob("*.tgz"), None)):
            return tarball
        why = " ".join(done.stderr.splitlines()[:2])
    except (OSError, subprocess.TimeoutExpired) as error:
        why = str(error)
    raise BarkidError(
        f"npm could not fetch {PACKAGE} ({why}). Check the connection, or {_BY_HAND}.", code="runtime_missing"
    )


def _read(source: Path) -> dict[str, bytes]:
    try:
        files = _in_folder(source) if source.is_dir() else _in_tarball(source)
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        why = getattr(error, "strerror", None) or "it is no whole tarball"
        raise BarkidError(
            f"Cannot read {source}: {why}. To get {PACKAGE}, {_BY_HAND}.", code="runtime_wrong"
        ) from error
    if {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} != _SHA256:
        raise BarkidError(
            f"{source} does not hold {PACKAGE} as it was published. To get it, {_BY_HAND}.",
            code="runtime_wrong",
        )
    return files


def _in_folder(folder: Path) -> dict[str, bytes]:
    places = (folder / inner / name for inner in ("package/dist", "dist", "") for name in _SHA256)
    return {path.name: path.read_bytes() for path in places if path.is_file()}


def _in_tarball(path: Path) -> dict[str, bytes]:
    wanted = {f"package/dist/{name}": name for name in _SHA256}
    with tarfile.open(path, "r|*") as archive:
        return {
            wanted[member.name]: file.read()
            for member in archive
            if member.name in wanted and member.isfile() and (file := archive.extractfile(member))
        }
