"""A list of species, such as those that grow in one region."""

import logging
from pathlib import Path

from barkid.data.listing import File
from barkid.data.names import completed, tidy, word_key
from barkid.data.tables import read_table, text_of
from barkid.errors import DataError


def read_species_list(path: Path) -> list[str]:
    """The names in a sheet's `species` column or, with no such heading, in its only column or only row."""
    table = read_table(File.at(path), {"species"}, logging.getLogger("barkid").info)
    headings = list(map(word_key, table.headings))
    if "species" in headings:
        rows = (dict(zip(headings, map(text_of, row), strict=False)) for row in table.body().values())
        cells = [completed(row.get("genus", ""), row.get("species", "")) for row in rows]
    else:
        cells = [text for row in table.rows.values() for text in map(text_of, row) if text]
        if 1 < len(table.rows) < len(cells):
            raise DataError(f"{path} has several columns. Put the heading 'species' over that of the names.")
    if not (names := list(dict.fromkeys(filter(None, map(tidy, cells))))):
        raise DataError(f"{path} lists no species. Put one name on each line.")
    return names
