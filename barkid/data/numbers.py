"""Which columns of a CSV file hold numbers, for a workbook to add up and sort."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from barkid import Photo

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}([.,][0-9]{3})?")


def number_columns(photos: Iterable[Photo]) -> dict[tuple[str, str], dict[object, float]]:
    """By sheet and heading, the number that each text stands for. Ids and photos' names stay text."""
    from barkid.data.names import is_missing

    texts: dict[tuple[str, str, str], set[str] | None] = defaultdict(set)
    for first, others in {photo.row: photo.extra for photo in photos}.items():
        for row in (first, *first.idle) if first and first.delimiter else ():
            for heading, cell in zip(row.headings, row.cells, strict=True):
                key = row.sheet, heading, row.delimiter or ""
                if (
                    heading in others
                    and (column := texts[key]) is not None
                    and not is_missing(text := str(cell or ""))
                ):
                    column.add(text)
                    texts[key] = column if _NUMBER.fullmatch(text.strip()) else None
    return {key[:2]: _numbers(column, key[2]) for key, column in texts.items() if column}


def _numbers(texts: set[str], delimiter: str) -> dict[object, float]:
    """Empty where 1,234 could be over a thousand, or 1.1 and 1.10 two ids."""
    doubtful = "," if delimiter == "," else ",."
    if all(map(_MAY_BE_THOUSANDS.fullmatch, texts)) and any(
        mark in text for text in texts for mark in doubtful
    ):
        return {}
    numbers = {text: float(text.replace(",", ".")) for text in texts}
    decimals = {text.strip(): number for text, number in numbers.items() if not number.is_integer()}
    marks = {mark for text in texts for mark in ",." if mark in text}
    return dict(numbers.items()) if len(marks) < 2 and len(set(decimals.values())) == len(decimals) else {}
