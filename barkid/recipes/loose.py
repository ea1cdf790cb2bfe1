"""Components that are in no package: a file on the command line, or a class in a notebook."""

import hashlib
import inspect
import os
import re
import secrets
import sys
import types
from pathlib import Path

import attrs

from barkid.contracts.components import Component
from barkid.contracts.declarations import mistakes
from barkid.errors import PluginError
from barkid.files import StrPath
from barkid.recipes.registry import THIS_PROGRAM, Entry, Registry, default_registry


@attrs.frozen
class Script:
    """A loose file as it was when it was read. `reading` tells one reading of it from the next."""

    path: str
    source: bytes
    reading: str = attrs.field(factory=secrets.token_hex)

    @property
    def module(self) -> str:
        """The same in every run, as numba's cache finds a function by its module's name."""
        return f"barkid_loose_{hashlib.sha256(os.fsencode(self.path) + self.source).hexdigest()[:16]}"


def run_script(script: Script) -> types.ModuleType:
    module = sys.modules[script.module] = types.ModuleType(script.module)
    vars(module).update(__file__=script.path, __barkid_script__=script)
    # Compiled from source each time: a .pyc misses an edit made within the same second.
    exec(compile(script.source, script.path, "exec"), vars(module))
    return module


def register[C: type[Component]](
    component: C, *, name: str | None = None, registry: Registry | None = None
) -> C:
    """Make a component usable in recipes. Also a decorator. `EdgeDensity` is named `edge-density` by default.

    Registering the name again replaces it, so a notebook's cell can be edited and run again.
    """
    registry = registry or default_registry()
    if not (isinstance(component, type) and issubclass(component, Component) and hasattr(component, "kind")):
        raise PluginError(
            f"{component!r} is no subclass of one of the five kinds, such as barkid.Descriptor."
        )
    before = len(registry.problems)
    registry.add(Entry(component.kind, name or _name_of(component), component, THIS_PROGRAM, loose=True))
    _raise_new_problems(registry, before)
    return component


def register_file(path: StrPath, *, registry: Registry | None = None) -> None:
    """Run a Python file, and register what its hooks announce or, if it has none, each component it defines."""
    registry, path = registry or default_registry(), Path(path)
    before, known = len(registry.problems), dict(registry.entries)
    module = registry.add_plugin(
        lambda: run_script(Script(str(path.resolve()), path.read_bytes())), path.name, loose=True
    )
    if module and registry.entries == known and len(registry.problems) == before:
        defined = [
            cls
            for cls in vars(module).values()
            if isinstance(cls, type) and issubclass(cls, Component)
            if cls.__module__ == module.__name__ and not cls.__name__.startswith("_")
        ]
        if not defined and not any(name.startswith("barkid_") for name, _ in inspect.getmembers(module)):
            raise PluginError(f"{path} defines no component. Subclass barkid.Descriptor, say.")
        for cls in defined:
            if cls.__subclasses__() and any(mistakes(cls, cls.kind)):
                continue  # a base that the file's components share
            registry.add(Entry(cls.kind, _name_of(cls), cls, path.name, loose=True))
    _raise_new_problems(registry, before)


def _name_of(component: type) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", component.__name__).lower()


def _raise_new_problems(registry: Registry, before: int) -> None:
    new, registry.problems = registry.problems[before:], registry.problems[:before]
    if new:
        raise PluginError(" ".join(new))
