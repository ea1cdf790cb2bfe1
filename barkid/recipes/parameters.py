"""Build typed, validated objects from a recipe's tables, and turn them back into tables."""

import math
import os
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, Literal

import attrs
import cattrs

from barkid.contracts.components import Component
from barkid.errors import PluginError, suggest
from barkid.recipes.registry import Registry

_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def _strictly(value: Any, wanted: type) -> Any:
    # Left to itself cattrs coerces, and would read "false" as true and 2.5 as 2.
    if wanted is float and type(value) is int:
        value = float(value)
    if type(value) is not wanted or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError
    return value


def _path(value: Any, _hint: Any) -> Path:
    return Path(value).expanduser()


def _first_that_fits(value: Any, union: Any) -> Any:
    for member in typing.get_args(union):
        try:
            return _converter.structure(value, member)
        except Exception:
            continue
    raise ValueError


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _is_sequence(hint: Any) -> bool:
    origin: Any = typing.get_origin(hint)
    return origin in (tuple, list)


def _sequence(value: Any, hint: Any) -> Any:
    if not isinstance(value, list | tuple):  # or "abc" would pass as three names
        raise ValueError
    return _plain_converter.structure(value, hint)


_plain_converter = cattrs.Converter()
_converter = cattrs.Converter()
for _each in (_plain_converter, _converter):
    _each.register_structure_hook_func(_is_union, _first_that_fits)
    _each.register_structure_hook(Path, _path)
    for _primitive in (*_WORDS, types.NoneType):
        _each.register_structure_hook(_primitive, _strictly)
_converter.register_structure_hook_func(_is_sequence, _sequence)


def type_in_words(hint: Any) -> str:
    """How a parameter's type reads to someone who writes TOML."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(
            f'"{value}"' if isinstance(value, str) else str(value) for value in arguments
        )
    if _is_union(hint):
        return " or ".join(type_in_words(member) for member in arguments if member is not types.NoneType)
    if origin is tuple and Ellipsis not in arguments:
        return f"a list of {len(arguments)}, each {type_in_words(arguments[0])}"
    if origin in (tuple, list):
        return f"a list, each item {type_in_words(arguments[0])}"
    if origin in (dict, Mapping):
        return f"a table, each value {type_in_words(arguments[1])}"
    if kind := _component_kind(hint):
        return f"a {kind}"
    if hint is Path:
        return "a file's path"
    return _WORDS.get(hint, getattr(hint, "__name__", str(hint)))


def _component_kind(hint: Any) -> str | None:
    members = typing.get_args(hint) if _is_union(hint) else (hint,)
    return next((m.kind for m in members if isinstance(m, type) and issubclass(m, Component)), None)


def parameters(cls: type) -> list[attrs.Attribute[Any]]:
    """The fields that a recipe may set, with their types resolved."""
    fields: tuple[attrs.Attribute[Any], ...] = attrs.fields(attrs.resolve_types(cls))
    return [field for field in fields if field.init and not field.name.startswith("_")]


@attrs.define
class Builder:
    """Builds what it can, and gathers every problem with the key where it lies."""

    registry: Registry
    problems: list[str] = attrs.field(factory=list)

    def complain(self, path: str, problem: object) -> None:
        self.problems.append(f"{path}: {problem}" if path else str(problem))

    def table(self, value: Any, path: str, keys: list[str] | None = None) -> dict[str, Any]:
        """`value` if it is a table, less any key that is not among `keys`."""
        if not isinstance(value, Mapping):
            self.complain(path, f"expected a table, not {value!r:.60}.")
            return {}
        for key in value:
            if keys is not None and key not in keys:
                self.complain(join(path, key), f"no such key. {suggest(str(key), keys)}")
        return {key: item for key, item in value.items() if keys is None or key in keys}

    def component[C: Component](self, base: type[C], value: Any, path: str) -> C | None:
        """The component of a table with `use`, or of a bare name."""
        table = {"use": value} if isinstance(value, str) else value
        if not isinstance(table, Mapping) or not isinstance(table.get("use"), str):
            self.complain(path, f'name the {base.kind} to use, as in {{ use = "name" }}.')
            return None
        try:
            cls = self.registry.component(base.kind, table["use"])
        except PluginError as error:
            self.complain(join(path, "use"), error)
            return None
        return self.build(typing.cast(type[C], cls), {k: v for k, v in table.items() if k != "use"}, path)

    def build[T](self, cls: type[T], value: Any, path: str) -> T | None:
        """An attrs class, from a table of its parameters."""
        before = len(self.problems)
        fields = {field.name: field for field in parameters(cls)}
        table = self.table(value, path, list(fields))
        arguments = {key: self._value(fields[key], item, join(path, key)) for key, item in table.items()}
        for name, field in fields.items():
            if name not in table and field.default is attrs.NOTHING:
                self.complain(join(path, name), f"this key is needed: {type_in_words(field.type)}.")
        if len(self.problems) > before:
            return None
        try:
            return cls(**arguments)
        except (ValueError, TypeError) as error:
            self.complain(path, error.args[0] if error.args else error)
            return None

    def _value(self, field: attrs.Attribute[Any], value: Any, path: str) -> Any:
        hint: Any = field.type
        members = typing.get_args(hint)
        if value is False and types.NoneType in members and bool not in members:
            return None  # TOML has no null, so `false` stands for none
        if isinstance(value, dict) and typing.get_origin(hint) in (dict, Mapping) and members[1] is float:
            value = {key: item for key, item in value.items() if item is not False}
        if _component_kind(hint):
            return self.component(typing.get_args(hint)[0] if _is_union(hint) else hint, value, path)
        if typing.get_origin(hint) is tuple and _component_kind(member := typing.get_args(hint)[0]):
            if isinstance(value, list | tuple):
                return tuple(self.component(member, item, join(path, at)) for at, item in enumerate(value))
        else:
            try:
                return value if hint is None else _converter.structure(value, hint)
            except Exception:
                pass
        self.complain(
            path, f"expected {type_in_words(hint)}, not {value!r:.60}.{_nearest_choice(hint, value)}"
        )
        return None


def _nearest_choice(hint: Any, value: Any) -> str:
    if typing.get_origin(hint) is tuple and isinstance(value, list):
        return "".join(_nearest_choice(typing.get_args(hint)[0], item) for item in value[:20])
    if typing.get_origin(hint) is Literal and isinstance(value, str) and value not in typing.get_args(hint):
        offer = suggest(value, map(str, typing.get_args(hint)))
        return f" {offer}" if offer.endswith("?") else ""
    return ""


def join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def as_table(value: Any, registry: Registry) -> Any:
    """What `Builder` would build `value` from, with every default filled in."""
    if attrs.has(type(value)):
        name = {"use": registry.entry(value).name} if isinstance(value, Component) else {}
        given = {field.name: getattr(value, field.name) for field in parameters(type(value))}
        cleared = {
            f.name: False for f in parameters(type(value)) if given[f.name] is None and f.default is not None
        }
        return name | as_table(given | cleared, registry)
    if isinstance(value, Mapping):
        return {key: as_table(item, registry) for key, item in value.items() if item is not None}
    if isinstance(value, tuple | list):
        return [as_table(item, registry) for item in value]
    return os.fspath(value) if isinstance(value, PurePath) else value


def components_in(value: Any) -> Iterator[Component]:
    """Every component within `value`, wrapped ones too, in the order in which `replace_components` goes."""
    found: list[Component] = []

    def note(component: Component) -> Component:
        found.append(component)
        return component

    replace_components(value, note)
    return iter(found)


def replace_components[T](value: T, change: Callable[[Component], Component]) -> T:
    """`value` with `change` applied to every component within it, inner ones first."""
    result: Any = value
    if attrs.has(type(value)):
        given = {field.name: getattr(value, field.name) for field in parameters(type(value))}
        changed = {k: new for k, old in given.items() if (new := replace_components(old, change)) is not old}
        result = attrs.evolve(result, **changed) if changed else result
        return typing.cast(T, change(result) if isinstance(result, Component) else result)
    if isinstance(value, dict | tuple):
        items = list(value.values() if isinstance(value, dict) else value)
        new_items = [replace_components(item, change) for item in items]
        if any(new is not old for new, old in zip(new_items, items, strict=True)):
            result = dict(zip(value, new_items, strict=True)) if isinstance(value, dict) else tuple(new_items)
    return typing.cast(T, result)
