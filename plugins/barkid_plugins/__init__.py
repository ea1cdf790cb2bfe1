"""barkid's built-in methods: a folder for each kind, and a file for each method."""

import pkgutil
import sys


def methods_in(package: str) -> dict[str, str]:
    """Announce each public file of a folder without importing it.

    `late_statistics.py` holds the class `LateStatistics`, which recipes call `late-statistics`.
    """
    files = [module.name for module in pkgutil.iter_modules(sys.modules[package].__path__)]
    return {
        file.replace("_", "-"): f"{package}.{file}:{file.title().replace('_', '')}"
        for file in files
        if not file.startswith("_")
    }
