"""Read registry.toml: the built-in plugins and recipes, and every default that names one of them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def catalogue() -> dict[str, Any]:
    # A wheel has the file inside the package, and a checkout beside it.
    package = Path(__file__).parents[1]
    paths = (folder / "registry.toml" for folder in (package, package.parent))
    return tomllib.loads(next(filter(Path.is_file, paths)).read_text("utf-8"))


def default(key: str) -> Any:
    """A value of the table `[defaults]`."""
    return catalogue()["defaults"][key]
