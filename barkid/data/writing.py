"""Write CSV and .xlsx in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

# What a spreadsheet would run as a formula. Apostrophes count too, so that `unguarded` can undo the guard.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT_FORMAT = "@"
_COLUMN_WIDTH = 24
_LONGEST_CELL = 32_767  # in Excel


def csv_line(cells: Iterable[object]) -> str:
    """One line of CSV, with its newline. An apostrophe goes before text that looks like a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    """A cell as it was before `csv_line` wrote it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def cell_text(text: str) -> str:
    """As much of a text as a workbook's cell can hold."""
    return _NOT_IN_XML.sub("\ufffd", text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…")


def write_table(file: BinaryIO, suffix: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a workbook if `suffix` is `.xlsx`, or else CSV with the mark that tells Excel it is UTF-8.

    Cells are text, numbers, dates or None. Rows are taken one at a time.
    """
    if suffix.casefold() == ".xlsx":
        _write_workbook(file, header, rows)
        return
    file.write(csv_line(header).encode("utf-8-sig", "backslashreplace"))
    for row in rows:
        file.write(csv_line(row).encode("utf-8", "backslashreplace"))


def _write_workbook(file: BinaryIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cell_of(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, cell_text(value) or None)
        cell.data_type = "s"
        cell.number_format = _TEXT_FORMAT  # also keeps what is typed into it later, such as 007
        return cell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("barkid")
    sheet.freeze_panes = "A2"
    for number in range(1, len(header) + 1):
        sheet.column_dimensions[get_column_letter(number)].width = _COLUMN_WIDTH
    try:
        sheet.append([cell_of(heading) for heading in header])
        for row in rows:
            sheet.append([cell_of(value) for value in row])
    finally:
        sheet.close()
    workbook.save(file)
