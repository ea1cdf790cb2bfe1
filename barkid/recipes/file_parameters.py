"""Parameters that name files: find and fingerprint them, and carry them in model files and to other machines.

In a table that is kept or compared, such a parameter's value gives way to `{"$file": path, "sha256": digest}`.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Component
from barkid.contracts.features import State
from barkid.contracts.pinned_files import PinnedFile, sha256_of
from barkid.errors import ModelError, PluginError
from barkid.files import replacing
from barkid.recipes.parameters import components_in, parameters
from barkid.recipes.registry import blaming, name_in_messages

MAX_FILE_BYTES = 4 * 2**30
_FILE = "$file"
_WRITTEN = {"log", "logfile", "out", "output", "cache"}


def pin[C: Component](component: C) -> C:
    """The component ready to run: with its files fingerprinted, and then as its own `pinned` gives it."""
    with blaming(component):
        return _fingerprinted(_fingerprinted(component).pinned())  # which may have fetched one and named it


def _fingerprinted[C: Component](component: C) -> C:
    known = {file.path: file for file in component.pinned_files}
    files = tuple(
        known.get(path) or _fingerprint(path, f"The parameter {key!r} of {name_in_messages(component)}")
        for key, path in _named_files(component, known)
    )
    return component if files == component.pinned_files else attrs.evolve(component, _pinned_files=files)


def _named_files(component: Component, known: Mapping[str, PinnedFile]) -> Iterator[tuple[str, str]]:
    """Every `Path`; and text that names a file, unless the component writes that file or exports it by itself."""
    exports = type(component).export is not Component.export
    for field in parameters(type(component)):
        skips_text = exports or bool(_WRITTEN & set(field.name.split("_")))
        for value in _leaves(getattr(component, field.name)):
            if isinstance(value, PurePath):
                yield field.name, os.fspath(value)
            elif isinstance(value, str) and not skips_text and (value in known or _is_a_file(value)):
                yield field.name, value


def files_named_in(table: Mapping[str, Any]) -> Iterator[Path]:
    """The files that a recipe's table seems to name, which no output may replace."""
    return (Path(value) for value in _leaves(table) if isinstance(value, str) and _is_a_file(value))


def _is_a_file(text: str) -> bool:
    """It takes an extension, as "mean" must mean the same beside a file of that name."""
    return Path(text).suffix not in ("", ".log") and os.path.isfile(text)  # noqa: PTH113 (it takes any text)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def _fingerprint(path: str, who: str) -> PinnedFile:
    if os.path.isfile(path) and Path(path).stat().st_size > MAX_FILE_BYTES:  # noqa: PTH113
        raise PluginError(
            f"{who} names {path}, which is over {MAX_FILE_BYTES >> 30} GB.", code="file_too_large"
        )
    if (sha256 := sha256_of(Path(path))) is None:
        raise PluginError(
            f"{who} names {path}, which is no file that can be read. Give a file's path, from the working folder.",
            code="file_missing",
        )
    return PinnedFile(path, sha256)


def _replaced(value: Any, change: Callable[[Any], Any]) -> Any:
    """A table with `change` applied to each of its values. What that changes is not looked into."""
    if (changed := change(value)) is not value:
        return changed
    if isinstance(value, Mapping):
        return {key: _replaced(item, change) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(_replaced(item, change) for item in value)
    return value


def _files_in(value: Any) -> dict[str, PinnedFile]:
    return {file.path: file for component in components_in(value) for file in component.pinned_files}


def by_content(table: Any, owner: Any) -> Any:
    """The table of `owner`, with each file's digest in place of its path: what cache keys are made of."""
    files = _files_in(owner)
    return _replaced(table, lambda v: {"sha256": files[v].sha256} if isinstance(v, str) and v in files else v)


def recorded(table: Any, owner: Any, bundle: bool) -> tuple[Any, State]:
    """The table of `owner` with no path of this machine, and the content of the files that go with it, by digest.

    Without `bundle`, a file within the working folder is only named. No other could be found again.
    """
    records, contents = {}, {}
    for path, file in _files_in(owner).items():
        carried = bundle or not _is_within(path)
        if carried:
            contents[file.sha256] = np.frombuffer(file.read(), np.uint8)
        records[path] = {_FILE: Path(path).name if carried else Path(path).as_posix(), "sha256": file.sha256}
    return _replaced(table, lambda v: records.get(v, v) if isinstance(v, str) else v), contents


def located(table: Any, contents: State, name: str, folders: Sequence[Path] = ()) -> Any:
    """A `recorded` table with paths again: of the files that came with it, or else of those in `folders`."""

    def locate(value: Any) -> Any:
        if not (isinstance(value, Mapping) and _FILE in value):
            return value
        path, sha256 = value[_FILE], value["sha256"]
        if not _is_within(path):
            raise ValueError(f"it names the file {path!r}, which is outside its folder")
        if sha256 in contents:
            return str(_unpacked(Path(path).name, sha256, contents[sha256].tobytes()))
        return str(_found(path, sha256, name, folders))

    return _replaced(table, locate)


def _is_within(path: str) -> bool:
    parsed = PureWindowsPath(path)  # which reads both systems' separators
    return bool(parsed.name) and not parsed.anchor and ".." not in parsed.parts


def _found(path: str, sha256: str, name: str, folders: Sequence[Path]) -> Path:
    places = [(folder / each).absolute() for folder in folders for each in (path, Path(path).name)]
    for place in places:
        if sha256_of(place) == sha256:
            return place
    if other := next(filter(Path.is_file, places), None):
        raise ModelError(
            f"{name} was trained with another {path} than {other}. Put that one back, or train the model anew.",
            code="file_changed",
        )
    raise ModelError(
        f"{name} needs the file {path}. Put it beside the model or in the working folder, or train with --bundle.",
        code="file_missing",
    )


def _unpacked(name: str, sha256: str, content: bytes) -> Path:
    """Components open their files by name, so one that was carried is written out for as long as this process runs."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"its copy of {name} is not what was stored")
    path = Path(_private_folder(), sha256, name)
    if sha256_of(path) != sha256:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    return path


@cache
def _private_folder() -> str:
    folder, owner = tempfile.mkdtemp(prefix="barkid-files-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a server's forked worker leaves it for the others
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def packed(component: Component, remote: bool) -> list[tuple[PinnedFile, bytes | None]]:
    """What `unpacked` needs in a worker. One on another machine is sent the content."""
    return [(file, file.read() if remote else None) for file in component.pinned_files]


def unpacked(given: Mapping[str, Any], files: Sequence[tuple[PinnedFile, bytes | None]]) -> dict[str, Any]:
    """A component's arguments in a worker, where its files must have the content that the sender saw."""
    here = {
        file.path: file.path
        if content is None
        else str(_unpacked(Path(file.path).name, file.sha256, content))
        for file, content in files
    }

    def move(value: Any) -> Any:
        return (
            type(value)(here[str(value)])
            if isinstance(value, str | PurePath) and str(value) in here
            else value
        )

    pinned = tuple(PinnedFile(here[file.path], file.sha256) for file, _ in files)
    return {**_replaced(given, move), "_pinned_files": pinned} if files else dict(given)
