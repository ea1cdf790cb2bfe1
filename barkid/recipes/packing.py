"""Pickle what holds components, for another process that may be on another machine.

A component travels as it does in a model file: its parameters, and the arrays that it exports. An installed
package must be the same on both sides, whereas loose files and classes of the running program are sent along.
"""

import io
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import attrs
import cloudpickle

from barkid.contracts.components import Component
from barkid.contracts.features import State
from barkid.errors import PluginError
from barkid.recipes.loose import Script, run_script
from barkid.recipes.parameters import parameters
from barkid.recipes.registry import BUILT_IN, Entry, Registry


def pack(value: Any, registry: Registry, far: bool) -> bytes:
    """Bytes from which `pickle.loads` gives `value`, with the receiver's own registry in place of this one."""
    pickler = _Pickler(file := io.BytesIO(), registry)
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise PluginError(
            f"A component cannot be sent to the workers ({error}). Put it in a file of its own, for --plugin."
        ) from error
    scripts = {script for cls in pickler.classes if (script := _script_of(cls.__module__))}
    installed = {
        (entry.kind, entry.name, entry.package, digest)
        for entry, digest in pickler.classes.values()
        if not entry.loose
    }
    return pickle.dumps(_Call(_unpack, (far, version("barkid"), scripts, installed, file.getvalue())))


def _script_of(module: str) -> Script | None:
    return getattr(sys.modules.get(module), "__barkid_script__", None)


@attrs.frozen
class _Call:
    """Unpickles as the outcome of a call."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, registry: Registry) -> None:
        super().__init__(file)
        self._registry = registry
        self.classes: dict[type, tuple[Entry, str]] = {}

    def persistent_id(self, value: Any) -> str | None:
        return "registry" if isinstance(value, Registry) else None

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Component):
            return super().reducer_override(value)
        registry = self._registry
        entry, digest = self.classes[type(value)] = registry.entry(value), registry.source_digest(value)
        with registry.blaming(value):
            portable, arrays = value.export(bundle=True)
        given = {field.name: getattr(portable, field.name) for field in parameters(type(value))}
        return _rebuilt, (registry, attrs.evolve(entry, target=type(value)), digest, given, arrays)


def _rebuilt(
    registry: Registry, entry: Entry, digest: str, given: Mapping[str, Any], arrays: State
) -> Component:
    component: Component = registry.adopt(entry, digest)(**given)
    with registry.blaming(component):
        return (component.restore(arrays) if arrays else component).pinned()


@cache
def _running(far: bool) -> tuple[str, Registry]:
    """The version and the plugins that this worker runs, whatever has been installed over them since."""
    registry = Registry.installed()
    for key, entry in registry.entries.items():
        if far and entry.package != BUILT_IN:  # a cluster's worker outlives the run, and may need any later
            with suppress(PluginError):
                registry.component(*key)
    return version("barkid"), registry


def _unpack(
    far: bool, barkid: str, scripts: set[Script], installed: set[tuple[str, str, str, str]], data: bytes
) -> Any:
    (own, registry), remedy = _running(far), "on each, and restart them."
    if barkid != own:
        raise PluginError(f"A worker runs barkid {own}, not {barkid}. Install the same {remedy}")
    for kind, name, package, digest in installed:
        if (kind, name) not in registry.entries:
            raise PluginError(f"A worker lacks the {kind} {name!r}. Install {package} {remedy}")
        if registry.class_digest(registry.component(kind, name)) != digest:
            raise PluginError(f"A worker runs another version of {package}. Install the same {remedy}")
    for script in scripts:
        if _script_of(script.module) != script:
            try:
                run_script(script)
            except (Exception, SystemExit) as error:
                sys.modules.pop(script.module, None)
                raise PluginError(
                    f"The plugin {script.path} failed to load on a worker: {error!r}"
                ) from error

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _name: Any) -> Registry:
            return registry

    return Unpickler(io.BytesIO(data)).load()
