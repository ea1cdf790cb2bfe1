"""The cells of a CSV file or a workbook, as spreadsheets and people save them."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from typing import Any

import attrs

from barkid.data.listing import File, Tell, check_compression
from barkid.data.names import trimmed, word_key
from barkid.data.writing import unguarded
from barkid.errors import DataError

MAX_SHEET_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_ROWS = 250_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384
HEADER_WITHIN = 50

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm"}
_OTHER_WORKBOOKS = {".xls", ".xlsb", ".ods", ".numbers"}
SHEET_SUFFIXES = {".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES, *_OTHER_WORKBOOKS}

_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(?P<delimiter>[^\w"\r\n ])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_ENOUGH_FOR_A_HEADER = 100_000
_LAST_ROW_IN_EXCEL = 1_048_576

Cells = Sequence[object]


@attrs.frozen
class Table:
    """The rows that are not empty, by the numbers that a spreadsheet shows. `header` is one of those."""

    rows: dict[int, Cells]
    header: int
    is_workbook: bool

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(map(text_of, self.rows[self.header]))

    def body(self) -> dict[int, Cells]:
        """The rows below the header, without its repeats."""
        header = self.rows[self.header]
        return {number: row for number, row in self.rows.items() if number > self.header and row != header}


def read_table(file: File, known: Set[str], tell: Tell) -> Table:
    """The header is the row with the most of the `known` headings, which are given by their `word_key`."""
    if file.suffix in _OTHER_WORKBOOKS:
        raise DataError(
            f"{file.name} is a kind of workbook that barkid cannot read. Save it as .xlsx or CSV."
        )
    content = file.read(MAX_SHEET_BYTES)
    is_workbook = file.suffix in _WORKBOOK_SUFFIXES or content.startswith(b"PK\x03\x04")
    if is_workbook:
        rows = _workbook_rows(file.name, content, known, tell)
    else:
        rows = _filled(file.name, _text_rows(file.name, _decode(file.name, content, tell), known))
    if not rows:
        raise DataError(f"{file.name} is empty.")
    header = max(islice(rows, HEADER_WITHIN), key=lambda number: _likeness(rows[number], known))
    return Table(rows, header, is_workbook)


def text_of(cell: object) -> str:
    """A cell as its spreadsheet shows it."""
    if isinstance(cell, str):
        return trimmed(cell)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _likeness(cells: Cells, known: Set[str]) -> tuple[int, int]:
    """Where no row has a known heading, the first of the fullest is the one to show to the user."""
    texts = [text_of(cell) for cell in cells[:MAX_COLUMNS]]
    count = len(known & set(map(word_key, texts)))
    return count, 0 if count else sum(map(bool, texts))


def _filled(name: str, rows: Iterable[Cells]) -> dict[int, Cells]:
    filled: dict[int, Cells] = {}
    count = widest = 0
    for number, cells in enumerate(rows, 1):
        count += len(cells)
        if count > MAX_CELLS or len(cells) > MAX_COLUMNS:
            raise _too_many_cells(name)
        end = len(cells)
        while end and not text_of(cells[end - 1]):
            end -= 1
        if end:
            filled[number] = cells[:end]
        widest = max(widest, end)
        if widest * len(filled) > MAX_CELLS:  # short rows are filled out later
            raise _too_many_cells(name)
        if len(filled) > MAX_ROWS or number > _LAST_ROW_IN_EXCEL:
            raise DataError(f"{name} has over {MAX_ROWS:,} rows, which is the limit. Divide it.")
    return filled


def _too_many_cells(name: str) -> DataError:
    return DataError(
        f"{name} has over {MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns, which is the limit. Delete some."
    )


def _decode(name: str, content: bytes, tell: Tell) -> str:
    """Excel saves UTF-8, UTF-16 with a mark, or the Windows code page, which no file names."""
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if marked else ("utf-8-sig", "cp1252"):
        try:
            text = content.decode(encoding)
        except UnicodeError:
            continue
        if "\0" in text:
            break
        if encoding == "cp1252" and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
            tell(f"{name} is read as Windows-1252. If {word[0]!r} looks wrong, save it as CSV UTF-8.")
        return text
    raise DataError(f"{name} is not a sheet, or is in an unknown encoding. Save it as CSV UTF-8 or .xlsx.")


def _text_rows(name: str, text: str, known: Set[str]) -> Iterator[Cells]:
    if declared := _SEPARATOR_LINE.match(text):
        text, delimiter = text[declared.end() :], declared["delimiter"]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(text[:_ENOUGH_FOR_A_HEADER], each, known))
    if text.count(delimiter) > MAX_CELLS:
        raise _too_many_cells(name)
    lines, done, start = io.StringIO(text, newline=""), 0, 0
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            record = text[start : lines.tell()].rstrip("\r\n")
            if "\n" in record or "\r" in record:  # a stray quotation mark must not swallow rows unseen
                list(csv.reader([record], delimiter=delimiter, skipinitialspace=True, strict=True))
            done, start = done + 1, lines.tell()
            yield [unguarded(cell) for cell in cells]
    except csv.Error as error:
        raise DataError(
            f"{name}, row {done + 1}: {error}. Look there for a quotation mark that is out of place."
        ) from error


def _fit(start: str, delimiter: str, known: Set[str]) -> tuple[int, int]:
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = islice((cells for cells in reader if any(cells)), HEADER_WITHIN)
    return max((_likeness(cells, known) for cells in rows), default=(0, 0))


def _workbook_rows(name: str, content: bytes, known: Set[str], tell: Tell) -> dict[int, Cells]:
    from openpyxl import load_workbook

    try:
        _check_unpacked_size(name, content)
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and drop-down lists that it does not keep
            closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as workbook,
        ):
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            ratings = [_rating(sheet, known) for sheet in sheets]
            best = max(ratings)
            chosen, *alike = (sheet for sheet, each in zip(sheets, ratings, strict=True) if each == best)
            if alike and best:
                others = ", ".join(repr(sheet.title) for sheet in alike)
                tell(f"Only the tab {chosen.title!r} of {name} is read, not {others}. Save each as a file.")
            return _filled(name, _sheet_rows(chosen))
    except DataError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parts raise on a damaged file
        raise DataError(
            f"{name} is damaged, locked with a password, or no .xlsx workbook. Save it again as .xlsx or CSV."
        ) from error


def _check_unpacked_size(name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES // 2**20
            raise DataError(f"{name} unpacks to over {limit} MB, which is the limit. Save it as CSV.")
        for member in members:
            check_compression(member)
            # Reading a part whole, as openpyxl does, inflates all of it before its stated size is looked at.
            with archive.open(member) as part:
                while part.read(2**20):
                    pass


def _rating(sheet: Any, known: Set[str]) -> int:
    return max((_likeness(cells, known)[0] for cells in islice(_sheet_rows(sheet), HEADER_WITHIN)), default=0)


def _sheet_rows(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    for cells in sheet.iter_rows():
        yield [_value(cell) for cell in cells]


def _value(cell: Any) -> object:
    """The number 7 in the format 000 is the id 007 to whoever looks at the sheet."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
