"""Starting points for users' own work: a plugin package, and a recipe file."""

import re
from pathlib import Path
from string import Template

from barkid.errors import OutputError, PluginError
from barkid.files import replacing
from barkid.recipes.recipe import Recipe
from barkid.recipes.registry import Registry
from barkid.recipes.tables import inline_toml

_HERE = Path(__file__).parent


def new_plugin(name: str, parent: Path, registry: Registry, kind: str) -> tuple[Path, str]:
    """Write the package `barkid-NAME` in `parent`. Gives its folder, and the name of its component and recipe."""
    name = name.lower().replace("_", "-").removeprefix("barkid-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise PluginError(
            f"{name!r} cannot name a package. Use letters, digits and hyphens, as in edge-density."
        )
    if (
        name in registry.recipes
        or (kind, name) in registry.entries
        or name in ("plugins", "none", "true", "false")
    ):
        raise PluginError(f"The name {name!r} is taken. Choose another.")
    folder = parent / f"barkid-{name}"
    _refuse_to_overwrite(folder)
    module = name.replace("-", "_")
    words = {"name": name, "module": module, "kind": kind, "Class": name.title().replace("-", "")}
    templates = {
        str(template.relative_to(_HERE / "package").with_suffix("")): template
        for template in (_HERE / "package").rglob("*.template")
    }
    templates[f"barkid_MODULE/{kind}.py"] = _HERE / "kinds" / f"{kind}.py.template"
    templates["barkid_MODULE/recipe.toml"] = _HERE / "kinds" / f"{kind}.toml.template"
    for place, template in templates.items():
        target = folder / place.replace("MODULE", module)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(Template(template.read_text("utf-8")).substitute(words), "utf-8")
    return folder, name


def new_recipe(path: Path, base: Recipe | None = None, extends: str = "") -> None:
    """Write a commented recipe; or one that `extends` the `base`, with each of its settings ready to uncomment."""
    _refuse_to_overwrite(path)
    if base is None:
        text = (_HERE / "recipe.toml").read_text("utf-8")
    else:
        lines = [f"about = {inline_toml(f'After {base.name}')}", f"extends = {inline_toml(extends)}", ""]
        lines.append("# What it inherits. To change a setting, take away its # and edit the value.")
        table = base.table()
        del table["about"]
        text = "\n".join([*lines, *(f"# {line}" for line in _settings(table))]) + "\n"
    with replacing(path) as file:
        file.write(text.encode())


def _settings(table: dict[str, object], prefix: str = "") -> list[str]:
    lines = []
    for key, value in table.items():
        if isinstance(value, dict) and value:
            lines += _settings(value, f"{prefix}{key}.")
        else:
            lines.append(f"{prefix}{key} = {inline_toml(value)}")
    return lines


def _refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise OutputError(f"{path} exists already. Choose another name, or remove it first.")
