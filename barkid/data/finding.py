"""Find the photo that a sheet's cell names."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from barkid.data.listing import File, name_key, stem_and_suffix
from barkid.photos.sources import PHOTO_SUFFIXES

_URL = re.compile(r"(https?|ftp|file)://", re.IGNORECASE)

Finder = Callable[[str], list[File]]
"""Gives every file that a cell may mean: none if it is missing, and several if it is ambiguous."""


def path_in(cell: str, folder: Path) -> Path:
    """The path that a cell spells out, with either kind of slash."""
    return folder / cell.replace("\\", "/")


def can_be_one_path(first: str, second: str, folder: Path) -> bool:
    """Whether two cells that lead to one file do so rightly, and not for want of the folders that they name."""
    if all(os.path.isfile(path_in(cell, folder)) for cell in (first, second)):  # noqa: PTH113
        return True
    queries = {cell.partition("?")[2] for cell in (first, second)} - {""}
    return len(queries) < 2 and _ends_alike(_parts(first)[:-1], _parts(second)[:-1])


def _parts(cell: str) -> list[str]:
    """The folders and the name in a path or URL, in the form in which they are compared."""
    path = unquote(re.split("[?#]", cell)[0]) if _URL.match(cell) else cell
    *folders, name = map(name_key, re.split(r"[\\/]+", path))
    return [*(part for part in folders if part not in ("", ".", "..")), name]


def beside(folder: Path) -> Finder:
    """Follows a path from `folder`. If nothing is there, it forgives case and a missing extension."""

    @cache
    def names_in(parent: Path) -> dict[str, list[str]]:
        names = defaultdict(list)
        try:
            for name in sorted(os.listdir(parent)):  # noqa: PTH208 (only the names are wanted)
                stem, suffix = stem_and_suffix(name)
                for key in {stem + suffix, stem} if suffix in PHOTO_SUFFIXES else {stem + suffix}:
                    names[key].append(name)
        except OSError, ValueError:
            return {}
        return names

    def find(cell: str) -> list[File]:
        path = path_in(cell, folder)
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
            return [File.at(path)]
        written = path_in(cell, Path())
        paths = [folder / written.anchor]
        for part in written.parts[bool(written.anchor) :]:
            paths = [each / name for each in paths for name in _spellings(part, names_in(each))]
        return [File.at(each) for each in paths if os.path.isfile(each)]  # noqa: PTH113

    return find


def _spellings(part: str, names: dict[str, list[str]]) -> list[str]:
    alike = names.get(name_key(part), [])
    return [part] if part == ".." or part in alike else alike


def among(files: Iterable[File], otherwise: Finder) -> Finder:
    """Looks a name up at any depth, with or without its extension. Folders before it narrow the choice."""
    # By name, and by name and folder: a data set may have a 1.jpg for each of thousands of trees.
    index: dict[tuple[str, str | None], list[File]] = defaultdict(list)
    for file in files:
        if file.is_photo:
            for key in product(
                {file.stem, file.stem + file.suffix}, (None, name_key("".join(file.folders[-1:])))
            ):
                index[key].append(file)

    def find(cell: str) -> list[File]:
        *folders, name = _parts(cell)
        if not folders:
            return index.get((name, None)) or otherwise(cell)
        near = index.get((name, folders[-1])) or index.get((name, ""), [])
        fitting = [file for file in near if _ends_alike(file.folders, folders)]
        return [file for file in fitting if len(file.folders) == len(folders)] or otherwise(cell) or fitting

    return find


def _ends_alike(found: Sequence[str], written: Sequence[str]) -> bool:
    """Either may go further up: the sheet may have been written on another computer."""
    return all(a == b for a, b in zip(map(name_key, reversed(found)), reversed(written), strict=False))
