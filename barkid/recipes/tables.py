"""Find a recipe's table, and fold `extends` and `--set` into it."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from barkid.errors import RecipeError, suggest
from barkid.recipes.catalogue import default
from barkid.recipes.registry import Registry

MAX_RECIPE_BYTES = 256 * 1024
MAX_DEPTH = 24
MAX_RECIPES_READ = 200

Table = dict[str, Any]


class Resolver:
    """Replaces each mention of another recipe by its table."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._reads = 0
        self.files: list[Path] = []

    def resolve(self, source: Any, folder: Path = Path(), trail: tuple[str, ...] = ()) -> Table:
        """The table of a name, a path or a table. Paths within it are relative to `folder`."""
        if isinstance(source, str | Path):
            key, source, folder = self._find(source, folder)
            if key in trail:
                raise RecipeError(f"Recipes extend each other in a loop: {' → '.join([*trail, key])}.")
            trail = (*trail, key)
        if not isinstance(source, Mapping):
            raise RecipeError(f"Expected a recipe's name, path or table, not {source!r:.60}.")
        check_depth(source)
        own = copy.deepcopy(dict(source))
        base = self.resolve(own.pop("extends"), folder, trail) if "extends" in own else {}
        return self.extend(base, own, folder, trail)

    def extend(self, base: Table, own: Table, folder: Path = Path(), trail: tuple[str, ...] = ()) -> Table:
        """`base` with `own` laid over it."""
        if "organs" in own and "router" not in own and "router" not in base:
            own["router"] = default("router")
        places = [(base, own, "router")] if "router" in own else []
        if isinstance(own.get("organs"), dict) and isinstance(base.setdefault("organs", {}), dict):
            places += [(base["organs"], own["organs"], organ) for organ in own["organs"]]
        for inherited, given, key in places:
            if isinstance(given[key], str) or (isinstance(given[key], dict) and "extends" in given[key]):
                given[key] = self.resolve(given[key], folder, trail)
                inherited.pop(key, None)  # naming a recipe replaces the inherited one
        return _merge(base, own)

    def override(self, table: Table, assignment: str) -> Table:
        """`table` after `--set KEY=VALUE`. The value is TOML, or else bare text."""
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise RecipeError(f"--set {assignment}: expected KEY=VALUE, as in classifier.use=knn.")
        keys = re.sub(r"\[(\d+)]", r".\1", key).split(".")
        if len(keys) > MAX_DEPTH:
            raise RecipeError(f"--set {key:.60}: no key of a recipe is so deep.")
        return self.extend(table, _change(table, keys, read_value(text), key))

    def _find(self, source: str | Path, folder: Path) -> tuple[str, Any, Path]:
        self._reads += 1
        if self._reads > MAX_RECIPES_READ:
            raise RecipeError(f"A recipe may draw on at most {MAX_RECIPES_READ} others.")
        if isinstance(source, str) and source in self._registry.recipes:
            return source, self._registry.recipes[source].table, folder
        path = folder / source
        try:
            with path.open("rb") as file:
                content = file.read(MAX_RECIPE_BYTES + 1)
        except (OSError, ValueError) as error:
            if path.suffix == ".toml" or len(Path(source).parts) > 1:
                reason = getattr(error, "strerror", error)
                hint = f" Did you mean {path}.txt?" * os.path.exists(f"{path}.txt")  # noqa: PTH110
                raise RecipeError(f"Cannot read the recipe {path}: {reason}.{hint}") from error
            offer = suggest(str(source), self._registry.recipes)
            raise RecipeError(
                " ".join([f"There is no recipe {str(source)!r}.", offer, *self._registry.problems])
            ) from None
        self.files.append(path)
        return str(path.resolve()), _parse_toml(content, path), path.parent


def _parse_toml(content: bytes, path: Path) -> Table:
    if len(content) > MAX_RECIPE_BYTES:
        raise RecipeError(f"{path} is over {MAX_RECIPE_BYTES // 1024} kB, which no recipe is.")
    try:
        # TOML begins with ASCII or a byte order mark, just as JSON does, so JSON's rule finds its Unicode form.
        return tomllib.loads(text := content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise RecipeError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from error
    except (ValueError, RecursionError) as error:
        pasted = any(mark in text for mark in "\u00a0\u201c\u201d")
        hint = " It has curly quotes or no-break spaces: retype them as plain ones." * pasted
        raise RecipeError(f"{path} is not valid TOML: {error}.{hint}") from error


def check_depth(value: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise RecipeError(f"A recipe may nest at most {MAX_DEPTH} levels deep.")
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            check_depth(item, depth + 1)


def _merge(base: Any, own: Any) -> Any:
    if not isinstance(own, dict):
        return own
    if isinstance(base, str):  # a bare name stands for { use = name }
        base = {"use": base}
    # Another component starts afresh: the old one's parameters would mean nothing to it.
    if not isinstance(base, dict) or ("use" in own and own["use"] != base.get("use")):
        return own
    return base | {key: _merge(base.get(key), item) for key, item in own.items()}


def _change(current: Any, keys: list[str], value: Any, whole_key: str) -> Any:
    """What to merge into `current` so that `keys` leads to `value`."""
    if not keys:
        return value
    if isinstance(current, list):
        if not keys[0].isdecimal() or int(keys[0]) >= len(current):
            raise RecipeError(f"--set {whole_key}: that list has {len(current)} items, counted from 0.")
        at = int(keys[0])
        changed = _merge(current[at], _change(current[at], keys[1:], value, whole_key))
        return [*current[:at], changed, *current[at + 1 :]]
    inner = current.get(keys[0]) if isinstance(current, dict) else None
    return {keys[0]: _change(inner, keys[1:], value, whole_key)}


def inline_toml(value: Any) -> str:
    """A value on one line, as `--set` reads it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_bare(key)}={inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    if hasattr(value, "tolist"):  # a NumPy number or array, as grids are often made
        return inline_toml(value.tolist())
    return json.dumps(False if value is None else value, ensure_ascii=False, default=str)


def _bare(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)


def read_value(text: str) -> Any:
    """A value typed on the command line: TOML, or else bare text. Bare words may also stand in a list."""
    quoted = re.sub(r"""(?<=[\[,=])\s*(?!true\b|false\b)([A-Za-z][\w-]*)\s*(?=[\],}])""", r'"\1"', text)
    for attempt in (text, quoted):  # a shell eats the quotes of ["mirror"]
        with suppress(ValueError, RecursionError):
            value = tomllib.loads(f"value = {attempt}")["value"]
            check_depth(value)
            return value
    return text
