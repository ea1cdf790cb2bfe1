"""The built-in recipes, a file for each family."""

import tomllib
from pathlib import Path
from typing import Any

from barkid import hookimpl


@hookimpl
def barkid_recipes() -> dict[str, Any]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {
        name: table
        for file in files
        for name, table in tomllib.loads(file.read_text("utf-8"))["recipes"].items()
    }
