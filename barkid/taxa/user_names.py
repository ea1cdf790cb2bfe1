"""A user's sheet of names, which a model then carries."""

import logging
import re
from pathlib import Path

from barkid.data.listing import File
from barkid.data.names import is_missing, tidy, word_key
from barkid.data.problems import refuse, some, too_large
from barkid.data.tables import Table, read_table, text_of
from barkid.errors import DataError
from barkid.files import StrPath
from barkid.taxa.languages import code_of, is_language
from barkid.taxa.lookup import Taxa
from barkid.taxa.table import names_in

log = logging.getLogger("barkid")

Names = StrPath | Taxa | None

MAX_NAMES = 20_000
MAX_CELL = 500

_COLUMN_OF_HEADING = {
    **dict.fromkeys(["name", "species", "taxon", "latin", "latin name", "scientific name"], "name"),
    **dict.fromkeys(["synonym", "synonyms"], "synonyms"),
    "scientificname": "name",
    "family": "family",
}
_EXAMPLE = (
    "Head the Latin names 'name', and each column of common names with its language, such as 'en' or 'it'."
)


def read_names(source: Names) -> Taxa:
    """The shipped table, under the rows of a CSV or Excel sheet with `name`, `family`, `synonyms` and languages."""
    if source is None or isinstance(source, Taxa):
        return source or Taxa()
    table = read_table(File.at(Path(source)), set(_COLUMN_OF_HEADING), log.info)
    if len(table.rows) > MAX_NAMES + 1:
        raise too_large(source, f"{MAX_NAMES:,} rows of names")
    columns = _columns(table, str(source))
    entries, problems = [], []
    for number, cells in table.body().items():
        texts = list(map(text_of, cells))
        entry = {
            column: cell for at, column in columns.items() if (cell := _tidied(texts[at : at + 1], column))
        }
        if len(texts) > len(table.headings):
            problems.append(f"row {number} has more cells than headings. Part the names in a cell with |.")
        elif any(len(cell) > MAX_CELL for cell in entry.values()):
            problems.append(f"row {number} has a cell of over {MAX_CELL} characters.")
        elif entry and "name" not in entry:
            problems.append(f"row {number} has no name to say which species it is about.")
        elif entry.keys() - {"name"}:
            entries.append(entry)
    refuse(str(source), problems)
    if not entries:
        raise DataError(f"{source} adds no names. {_EXAMPLE}")
    refuse(str(source), _conflicts(entries))
    return Taxa() | Taxa(tuple(entries))


def _columns(table: Table, where: str) -> dict[int, str]:
    columns = {}
    for at, heading in enumerate(table.headings):
        column = _COLUMN_OF_HEADING.get(word_key(heading))
        # `id` and `no` are languages, but here they mostly number the rows.
        cells = (text_of(cell) for row in table.body().values() for cell in row[at : at + 1])
        if column or (is_language(code_of(heading)) and not any(re.search(r"\d$", cell) for cell in cells)):
            columns[at] = column or code_of(heading)
    used = list(columns.values())
    if "name" not in used:
        raise DataError(f"{where} has no column 'name'. {_EXAMPLE}")
    if twice := [table.headings[at] for at, column in columns.items() if used.count(column) > 1]:
        raise DataError(f"{where} has the columns {some(twice)}, which mean the same. Keep one. {_EXAMPLE}")
    if unused := [
        repr(heading) for at, heading in enumerate(table.headings) if heading and at not in columns
    ]:
        log.info("%s", f"{where}: {some(unused)} is no language, so it is not read. {_EXAMPLE}")
    return columns


def _tidied(cell: list[str], column: str) -> str:
    parts = (
        cell
        if column == "name"
        else re.split(r"[|;\n]" if column == "synonyms" else r"[|;,\n]", "".join(cell))
    )
    text = "|".join(name for name in map(tidy, parts) if not is_missing(name))
    return word_key(text).rstrip(".").capitalize() if column == "family" else text


def _conflicts(entries: list[dict[str, str]]) -> list[str]:
    """A synonym can stand for one taxon only."""
    lineage = Taxa().lineage
    owners = {lineage(entry["name"]): entry["name"] for entry in entries}
    return [
        f"{synonym!r} stands for both {owner} and {entry['name']}. Keep one."
        for entry in entries
        for synonym in names_in(entry, "synonyms")
        if lineage(owner := owners.setdefault(lineage(synonym), entry["name"])) != lineage(entry["name"])
    ]
