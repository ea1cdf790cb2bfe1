"""Pickle work and its tasks for another process, which may be on another machine.

A component travels as it does in a model file: its parameters, and the arrays that it exports. An installed
package must be the same on both sides, whereas loose files and classes of the running program are sent along.
A run's context stays behind, and the worker opens one of its own.
"""

import io
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from barkid.contracts.components import Component
from barkid.contracts.features import State
from barkid.data.records import Photo
from barkid.errors import PluginError
from barkid.photos.loader import read_content
from barkid.photos.sources import ZipMember, stamp
from barkid.recipes import file_parameters
from barkid.recipes.loose import Script, run_script
from barkid.recipes.parameters import parameters
from barkid.recipes.registry import BUILT_IN, THIS_PROGRAM, Entry, Registry, blaming
from barkid.runtime.cache import Cache
from barkid.runtime.context import RunContext
from barkid.runtime.pool import all_cores, keep_freed_memory

_VERSION = version("barkid")


class UnseenFileError(Exception):
    """From unpickling: this machine does not have a file that the sender has."""


def pack(value: Any, registry: Registry, *, remote: bool = False, with_files: bool = False) -> bytes:
    """Bytes from which `pickle.loads` gives `value`. Photos' files are only named, unless `with_files`."""
    pickler = _Pickler(file := io.BytesIO(), registry, remote, with_files)
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise PluginError(
            f"A component cannot be sent to the workers ({error}). Put it in a file of its own, for --plugin."
        ) from error
    return pickle.dumps(_Parcel(remote, _VERSION, pickler.needs, pickler.stamps, file.getvalue()))


class _Parcel:
    """Unpickles as its content, once the receiver is known to have what that needs."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, self._arguments


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, registry: Registry, remote: bool, with_files: bool) -> None:
        super().__init__(file)
        self._registry, self._remote, self._with_files = registry, remote, with_files
        self.needs: set[Script | tuple[str, str, str, str]] = set()
        self.stamps: dict[str, Any] = {}  # by text, as another system's paths do not even unpickle

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Registry):
            return _own_registry, (self._remote,)
        if isinstance(value, RunContext):
            caches = self._settings(value.cache), None if self._remote else self._settings(value.scratch)
            return _own_context, (value.run, value.registry, *caches)
        if isinstance(value, Photo):
            source, mask = (self._reachable(each, value.name) for each in (value.source, value.mask))
            photo = partial(Photo, tree=value.tree, organ=value.organ, type=value.type, mask=mask)
            return photo, (source, value.name)
        if isinstance(value, Component):
            return _component, (self._registry, type(value), *self._exported(value))
        return super().reducer_override(value)

    def _settings(self, kept: Cache | None) -> tuple[Any, ...] | None:
        """Another machine uses its own folder and size."""
        if kept is None:
            return None
        return () if self._remote else (kept.folder.parent.absolute(), kept.max_bytes / 1e9, kept.sharers)

    def _reachable(self, source: Any, name: str) -> Any:
        if self._with_files or not isinstance(source, Path | ZipMember):
            return None if source is None else read_content(source, name)
        path = (source if isinstance(source, Path) else source.archive).absolute()
        if self._remote:
            self.stamps[str(path)] = stamp(path)
        return path if isinstance(source, Path) else ZipMember(path, source.member)

    def _exported(self, component: Component) -> tuple[Any, ...]:
        entry, digest = self._registry.entry(component), self._registry.source_digest(component)
        # A class of the running program may lean on anything else in it, which a copy would not see.
        if not self._remote and (not component.light or entry.package == THIS_PROGRAM):
            raise PluginError(f"Worker processes get no copy of {entry}.")
        if script := _script_of(type(component).__module__):
            self.needs.add(script)
        elif not entry.loose:
            self.needs.add((entry.kind, entry.name, entry.package, digest))
        with blaming(component):
            portable, arrays = component.export(bundle=True)
        given = {field.name: getattr(portable, field.name) for field in parameters(type(component))}
        return entry, digest, given, arrays, file_parameters.packed(component, self._remote)


def _script_of(module: str) -> Script | None:
    return getattr(sys.modules.get(module), "__barkid_script__", None)


def _component(
    registry: Registry,
    cls: type[Component],
    entry: Entry,
    digest: str,
    given: Mapping[str, Any],
    arrays: State,
    files: Any,
) -> Component:
    registry.adopt(cls, entry, digest)
    with blaming(component := cls(**file_parameters.unpacked(given, files))):
        return (component.restore(arrays) if arrays else component).pinned()


@lru_cache(4)
def _own_context(_run: str, registry: Registry, *settings: tuple[Any, ...] | None) -> RunContext:
    """One for all of a run's tasks, as the first write to a cache counts its whole folder."""
    # On a cluster's machine, each core may have a worker.
    kept, scratch = (
        None if each is None else Cache(*each) if each else Cache(sharers=all_cores()) for each in settings
    )
    return RunContext(registry, cache=kept, scratch=scratch)


@cache
def _own_registry(remote: bool) -> Registry:
    """The plugins that this worker runs, whatever has been installed over them since."""
    keep_freed_memory()
    registry = Registry.installed()
    for key, entry in registry.entries.items():
        if remote and entry.package != BUILT_IN:  # a cluster's worker outlives the run, and may need any
            with suppress(PluginError):
                registry.component(*key)
    return registry


def _unpack(remote: bool, barkid: str, needs: set[Any], stamps: Mapping[str, Any], content: bytes) -> Any:
    registry, remedy = _own_registry(remote), "on each, and restart them."
    if barkid != _VERSION:
        raise PluginError(f"A worker runs barkid {_VERSION}, not {barkid}. Install the same {remedy}")
    for kind, name, package, digest in (need for need in needs if not isinstance(need, Script)):
        if (kind, name) not in registry.entries:
            raise PluginError(f"A worker lacks the {kind} {name!r}. Install {package} {remedy}")
        if registry.class_digest(registry.component(kind, name)) != digest:
            raise PluginError(f"A worker runs another version of {package}. Install the same {remedy}")
    for script in (need for need in needs if isinstance(need, Script) and _script_of(need.module) != need):
        try:
            run_script(script)
        except (Exception, SystemExit) as error:
            sys.modules.pop(script.module, None)
            raise PluginError(f"The plugin {script.path} failed to load on a worker: {error!r}") from error
    if any(stamp(Path(path)) != expected for path, expected in stamps.items()):
        raise UnseenFileError
    return pickle.loads(content)
