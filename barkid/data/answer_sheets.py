"""Sheets that hold barkid's answers beside the user's `species`: surveys, field logs and `identify`'s results.

Only `species` labels a photo. A row without one is not yet confirmed, and is left out of training.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from barkid.data.finding import Finder, path_in
from barkid.data.listing import File, Tell
from barkid.data.names import is_missing, organ_in, tidy, word_key
from barkid.data.problems import refuse, some
from barkid.data.records import Photo, Row
from barkid.data.tables import Rows, Table, text_of
from barkid.errors import DataError
from barkid.photos.sources import ZipMember

KNOWN_HEADINGS = {"tree", "photos", "species", "suggested", "needs review"}
_ANSWERS = {"suggested", "needs review", "species 1", "barkid species 1"}


def has_answers(headings: Sequence[str]) -> bool:
    return not _ANSWERS.isdisjoint(map(word_key, headings))


def is_log(sheet: File) -> bool:
    """Whether it is a field log's manifest, beside which folders are named for trees and not for species."""
    if sheet.stem + sheet.suffix != "manifest.csv":
        return False
    with sheet.opened() as file:
        return has_answers(re.split('[,;\t"]', file.readline(1000).decode(errors="replace")))


def lists_photos(headings: Sequence[str]) -> bool:
    """Whether its only column for photos is barkid's, with all those of a tree in one cell."""
    keys = set(map(word_key, headings))
    return has_answers(headings) and "path" not in keys and not keys.isdisjoint({"photos", "barkid photos"})


def names_in(cell: str) -> list[str]:
    names = (name.strip().replace("%3B", ";").replace("\\", "/") for name in re.split(r"[;\r\n]", cell))
    return list(filter(None, names))


def in_one_cell(names: Iterable[str]) -> str:
    return "; ".join(name.replace(";", "%3B") for name in names)


def file_at(name: str, folder: Path) -> File:
    """A photo by its path from a sheet's folder, which may lead into a zip."""
    archive, inside, member = name.partition(".zip/")
    file = File.at(path_in(name, folder))
    if inside and (path := path_in(f"{archive}.zip", folder)).is_file():
        return attrs.evolve(file, source=ZipMember(path, member))
    if not name.isascii() and is_absent(file.source):  # macOS may have stored its accents apart
        return attrs.evolve(file, source=path_in(unicodedata.normalize("NFD", name), folder))
    return file


def confirmed(name: str, table: Table, mapped: Mapping[str, str], tell: Tell) -> Table:
    """Without the rows that have no species."""
    heading = mapped.get("species", "species")
    if word_key(heading) == "suggested":
        raise DataError(
            f"{name}: {heading!r} is barkid's own answer, from which it would learn its own mistakes. "
            "Copy the names that you have checked into the column 'species'.",
            code="nothing_confirmed",
        )
    keys, body = {word_key(part) for part in (heading, *heading.split(","))}, table.body()
    places = [at for at, each in enumerate(table.headings) if word_key(each) in keys]
    kept = {
        number: body.packed[number]
        for number, cells in body.items()
        if any(at < len(cells) and not is_missing(text_of(cells[at])) for at in places)
    }
    if not kept:
        raise DataError(
            f"No row of {name} is confirmed, and barkid does not learn from its own suggestions. Write the "
            f"species that you have checked into a column {heading!r}; `barkid review` does that for a survey.",
            code="nothing_confirmed",
        )
    if left := len(body) - len(kept):
        tell(f"Left out {left:,} of the {len(body):,} rows of {name}, in which {heading!r} is empty.")
    return attrs.evolve(table, rows=Rows({table.header: table.rows.packed[table.header]} | kept))


def listed_photos(
    sheet: File, table: Table, mapped: Mapping[str, str], find: Finder, tell: Tell
) -> list[Photo]:
    """Those of a sheet that `lists_photos`, but for the ones that a survey has `left_out`."""
    photos: dict[str, Photo] = {}
    problems = []
    headings = table.headings + ("",) * (max(map(len, table.rows.values())) - len(table.headings))
    for number, packed in table.body().packed.items():
        row = Row(sheet.name, number, headings, packed, table.delimiter)
        for photo in _photos_of(row, mapped, find):
            first = photos.setdefault(photo.name, photo)
            if first.row and word_key(first.species or "") != word_key(photo.species or ""):
                problems.append(
                    f"Rows {first.row.number} and {number} differ on the species of {photo.name}."
                )
    refuse(sheet.name, problems)
    if not photos:
        raise DataError(f"{sheet.name} names no photo that can be used.")
    if missing := [each.name for each in photos.values() if is_absent(each.source)]:
        tell(f"Cannot find these photos of {sheet.name}: {some(missing)}. Name their folder with --photos.")
    return list(photos.values())


def is_absent(source: object) -> bool:
    return isinstance(source, Path) and not os.path.isfile(source)  # noqa: PTH113 (Path.is_file can raise)


def _photos_of(row: Row, mapped: Mapping[str, str], find: Finder) -> Iterator[Photo]:
    texts = {
        heading: text_of(cell) for heading, cell in zip(row.headings, row.cells, strict=False) if heading
    }
    by_key = {word_key(heading): text for heading, text in texts.items()}

    def said(*headings: str) -> str:
        text = next((by_key[key] for key in map(word_key, headings) if key in by_key), "")
        return "" if is_missing(text) else text

    names, left_out = names_in(said("barkid_photos", "photos")), names_in(said("left_out"))
    from_identify = "suggested" not in by_key and "needs review" not in by_key
    organs = [] if from_identify else said("organs").split(";")  # `identify` lists those that it guessed
    tree = said(mapped.get("tree", "barkid_tree"), "tree") or f"{Path(row.sheet).stem} row {row.number}"
    species = " ".join(map(said, mapped.get("species", "species").split(",")))
    for at, name in enumerate(names):
        file = file_at(name, Path(row.sheet).parent)
        if is_absent(file.source):
            # `identify` names photos as they were typed, from wherever it was run.
            typed = file_at(name, Path())
            found = [typed] if from_identify and not is_absent(typed.source) else find(name)
            file = found[0] if len(found) == 1 else file
        if name not in left_out:
            organ = organ_in(organs[at]) if len(organs) == len(names) else None
            yield Photo(file.source, file.name, tidy(species) or None, tree, organ, extra=texts, row=row)
