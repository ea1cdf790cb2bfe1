"""Which components and recipes exist, and which package each came from."""

import hashlib
import pkgutil
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import pluggy

from barkid.contracts import hooks
from barkid.contracts.components import KINDS, Component
from barkid.contracts.declarations import mistakes
from barkid.errors import BarkidError, PluginError, suggest
from barkid.recipes.catalogue import catalogue

BUILT_IN = "barkid"
THIS_PROGRAM = "barkid.register"

_names: WeakKeyDictionary[type, str] = WeakKeyDictionary()
"""How each class was last announced, so that it can be blamed where no registry is at hand."""


@attrs.frozen
class Entry:
    """An announced component. `package` is a distribution's name, or a loose file's."""

    kind: str
    name: str
    target: type | str
    package: str
    loose: bool = False

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r} (from {self.package})"


@attrs.frozen
class NamedRecipe:
    table: Mapping[str, Any]
    package: str


class Registry:
    """Components and recipes by name. A plugin that fails is noted in `problems` and breaks nothing else."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], Entry] = {}
        self.recipes: dict[str, NamedRecipe] = {}
        self.tables: dict[str, list[str]] = {}  # the recipes that are the rows of a paper's table
        self.problems: list[str] = []
        self._loaded: dict[type, tuple[Entry, str]] = {}

    @classmethod
    def installed(cls) -> Registry:
        """The built-ins, then every package with a `barkid` entry point."""
        registry = cls()
        for module in catalogue()["plugins"]:
            registry.add_plugin(partial(import_module, module), BUILT_IN)
        for name, table in catalogue()["recipes"].items():
            registry.add_recipe(name, table, BUILT_IN)
        registry.tables = dict(catalogue()["tables"])
        for point in sorted(entry_points(group="barkid"), key=lambda point: (point.name, point.value)):
            registry.add_plugin(point.load, point.dist.name if point.dist else point.module)
        return registry

    def add_plugin(self, load: Callable[[], Any], package: str, *, loose: bool = False) -> Any:
        """Take in whatever the hooks of the module that `load` gives announce. Gives it, or None if it fails."""
        manager = pluggy.PluginManager("barkid")
        manager.add_hookspecs(hooks)
        try:
            manager.register(module := load(), package)
            manager.check_pending()
            entries = [
                Entry(kind, name, target, package, loose)
                for kind in KINDS
                for announced in getattr(manager.hook, f"barkid_{kind}s")()
                for name, target in announced.items()
            ]
            recipes = [item for announced in manager.hook.barkid_recipes() for item in announced.items()]
        except (Exception, SystemExit) as error:
            self.problems.append(f"The plugin {package} failed to load: {type(error).__name__}: {error}")
            return None
        for entry in entries:
            self.add(entry)
        for name, table in recipes:
            self.add_recipe(name, table, package)
        return module

    def add(self, entry: Entry) -> None:
        """Announce a component. The first of a name stays, but a loose one gives way to its next edit."""
        earlier = self.entries.get((entry.kind, entry.name))
        if earlier and not (earlier.loose and entry.loose and earlier.package == entry.package):
            self.problems.append(f"{entry.package} repeats the name of {earlier}, so its own is left out.")
        else:
            self.entries[entry.kind, entry.name] = entry
            if not isinstance(entry.target, str) and (problem := _declared_wrongly(entry, entry.target)):
                self.problems.append(problem)

    def add_recipe(self, name: str, table: Mapping[str, Any], package: str) -> None:
        earlier = self.recipes.get(name)
        if earlier and earlier.package != package:
            self.problems.append(
                f"{package} repeats the name of the recipe {name!r} (from {earlier.package}), "
                "so its own is left out."
            )
        else:
            self.recipes[name] = NamedRecipe(table, package)

    def component(self, kind: str, name: str) -> type[Component]:
        """The class of this name, imported now if it was not yet."""
        entry = self.entries.get((kind, name))
        if entry is None:
            raise PluginError(" ".join([self._not_found(kind, name), *self.problems]))
        try:
            found = pkgutil.resolve_name(entry.target) if isinstance(entry.target, str) else entry.target
        except Exception as error:
            raise PluginError(f"Cannot load {entry}: {type(error).__name__}: {error}") from error
        if problem := _declared_wrongly(entry, found):
            raise PluginError(problem, code="plugin_declared_wrongly")
        if found not in self._loaded:
            self.adopt(found, entry, _source_digest(entry, found))
        return found

    def adopt(self, loaded: type, entry: Entry, digest: str) -> None:
        """Take in a class that has been loaded, here or in the process that sent it."""
        self._loaded[loaded], _names[loaded] = (entry, digest), str(entry)

    def _not_found(self, kind: str, name: str) -> str:
        for other in KINDS:
            if (other, name) in self.entries:
                return f"{name!r} is no {kind}: it is among the {other}s."
        return f"There is no {kind} {name!r}. " + suggest(name, (n for k, n in self.entries if k == kind))

    def entry(self, component: Component) -> Entry:
        """Under what name this component's class was announced."""
        found = type(component)
        if found not in self._loaded:  # a parameter's default, which no recipe has named yet
            for entry in list(self.entries.values()):
                if entry.target in (found, f"{found.__module__}:{found.__qualname__}"):
                    self.component(entry.kind, entry.name)
        if found not in self._loaded:
            raise PluginError(f"No plugin announces {found.__qualname__}. Announce it in a hook.")
        return self._loaded[found][0]

    def source_digest(self, component: Component) -> str:
        """Changes whenever a component that is not built in is edited."""
        self.entry(component)
        return self.class_digest(type(component))

    def class_digest(self, loaded: type[Component]) -> str:
        return self._loaded[loaded][1]


def _declared_wrongly(entry: Entry, found: object) -> str | None:
    told = " ".join(mistakes(found, entry.kind))
    return f"Cannot load {entry}. {told}" if told else None


@contextmanager
def blaming(component: Component, photos: Sequence[str] = ()) -> Iterator[None]:
    """Turn whatever goes wrong inside into an error that names the component and its package."""
    for file in component.pinned_files:  # which it may be about to read
        file.check()
    try:
        yield
    except BarkidError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        who, where = name_in_messages(component), f"{', '.join(photos)}: " if photos else ""
        raise PluginError(f"{where}T{who[1:]} failed: {type(error).__name__}: {error}") from error


def name_in_messages(component: Component) -> str:
    return _names.get(type(component), f"the {component.kind} {type(component).__qualname__}")


@cache
def default_registry() -> Registry:
    """The registry of the installed plugins, which serves wherever no other is passed."""
    return Registry.installed()


def _source_digest(entry: Entry, found: type) -> str:
    if entry.package == BUILT_IN:
        return ""
    location = getattr(sys.modules.get(found.__module__.partition(".")[0]), "__file__", None)
    if entry.package == THIS_PROGRAM or not location:
        # It can depend on anything in its program, so no other run's work is reused.
        return secrets.token_hex(16)
    file = Path(location)
    files = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()
