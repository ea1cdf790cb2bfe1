"""A list of species, such as those that grow in one region."""

import logging
from pathlib import Path

from barkid.data.listing import File
from barkid.data.names import tidy, word_key
from barkid.data.tables import read_table, text_of
from barkid.errors import DataError


def read_species_list(path: Path) -> list[str]:
    """The names in a sheet's `species` column or, with no such heading, in its only column or only row."""
    table = read_table(File.at(path), {"species"}, logging.getLogger("barkid").info)
    headings = list(map(word_key, table.headings))
    if "species" in headings:
        at = headings.index("species")
        cells = [row[at] for row in table.body().values() if at < len(row)]
    else:
        cells = [cell for row in table.rows.values() for cell in row if text_of(cell)]
        if 1 < len(table.rows) < len(cells):
            raise DataError(f"{path} has several columns. Put the heading 'species' over that of the names.")
    if not (names := list(dict.fromkeys(filter(None, (tidy(text_of(cell)) for cell in cells))))):
        raise DataError(f"{path} lists no species. Put one name on each line.")
    return names
