"""Lay out a site's files so that a phone can check them, resume their download, and switch to them at once.

Each file is cut into pieces that are named by their SHA-256, and `site.json` lists them. So a host needs no
range requests, and pieces that a new model shares with the last are not downloaded again.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from barkid.errors import OutputError
from barkid.files import replacing
from barkid.outputs import Kind, Output

PIECE_BYTES = 4_000_000
_INDEX, _FORMAT = "site.json", "barkid-site"
_PIECE_NAME = re.compile(r"[0-9a-f]{64}\.bin")


def write_release(folder: Path, page: Mapping[str, bytes], packed: Mapping[str, bytes], force: bool) -> int:
    """The files of `page` also lie under their own names, for a first visit. Gives the pieces' total size."""
    files = {name: _pieces(content) for name, content in (*page.items(), *packed.items())}
    listed = {name: [[digest, len(piece)] for digest, piece in each] for name, each in files.items()}
    pieces = {f"{digest}.bin": piece for each in files.values() for digest, piece in each}
    # The index goes last, so that a host which serves the folder never lists a piece that it lacks.
    named = {**page, _INDEX: json.dumps({"format": _FORMAT, "files": listed}).encode()}
    try:
        folder.mkdir(exist_ok=True)
        outputs = {name: Output(folder / name, _kind(name), force=force) for name in named}
        (folder / "pieces").mkdir(exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    for name, piece in pieces.items():
        with replacing(folder / "pieces" / name) as file:
            file.write(piece)
    for name, content in named.items():
        with outputs[name].writing() as temporary:
            temporary.write_bytes(content)
    for path in (folder / "pieces").iterdir():
        if _PIECE_NAME.fullmatch(path.name) and path.name not in pieces:
            path.unlink()
    return sum(map(len, pieces.values()))


def _pieces(content: bytes) -> list[tuple[str, memoryview]]:
    cut = (memoryview(content)[at : at + PIECE_BYTES] for at in range(0, len(content), PIECE_BYTES))
    return [(hashlib.sha256(piece).hexdigest(), piece) for piece in cut]


def _kind(name: str) -> Kind:
    return Kind("a site's file", (Path(name).suffix,), _is_of_a_site)


def _is_of_a_site(path: Path) -> bool:
    """Whichever computer wrote it: an unedited file has a piece beside it that is named by its digest."""
    content = path.read_bytes()
    if path.name == _INDEX:
        return content.startswith(f'{{"format": "{_FORMAT}"'.encode())
    return (path.parent / "pieces" / f"{hashlib.sha256(content).hexdigest()}.bin").is_file()
