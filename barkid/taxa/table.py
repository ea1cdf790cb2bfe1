"""The table of taxa that ships with barkid, and the rows that a user adds to it."""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path

Entry = Mapping[str, str]
"""A row: `name`, and any of `family`, `synonyms` and language codes. A bar parts the names in a cell."""

NOT_LANGUAGES = ("name", "family", "synonyms", "model_labelled")


def names_in(entry: Entry, column: str) -> list[str]:
    """The names in one cell, the usual one first."""
    return [name for name in entry.get(column, "").split("|") if name]


def languages_of(entry: Entry) -> list[str]:
    return [column for column in entry if column not in NOT_LANGUAGES]


@cache
def shipped() -> list[Entry]:
    """A row for each species, genus and family. A species has the family of its genus."""
    with Path(__file__).with_name("names.csv").open(encoding="utf-8", newline="") as file:
        headings, *rows = csv.reader(file)
    return [dict(zip(headings, row, strict=True)) for row in rows]
