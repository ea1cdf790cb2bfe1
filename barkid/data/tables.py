"""The cells of a CSV file or a workbook, as spreadsheets and people save them."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from datetime import datetime, time
from itertools import islice
from typing import Any

import attrs

from barkid.data.geojson import feature_rows, read_features
from barkid.data.listing import File, Tell
from barkid.data.names import trimmed, word_key
from barkid.data.problems import some, too_large
from barkid.data.records import MAX_CELLS, MAX_COLUMNS, unpacked
from barkid.data.writing import unguarded
from barkid.errors import DataError

MAX_SHEET_BYTES = 64 * 2**20
MAX_ROWS = 250_000
HEADER_WITHIN = 50

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm"}
_OTHER_WORKBOOKS = {".xls", ".xlsb", ".ods", ".numbers"}
SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".geojson", *_WORKBOOK_SUFFIXES, *_OTHER_WORKBOOKS}

_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(?P<delimiter>[^\w"\r\n ])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LINE = re.compile(r"(?!\Z)[^\r\n]*(?:\r\n?|\n)?")
_MOST_DELIMITERS = 1_000_000  # in a row, with those inside its cells
_ENOUGH_FOR_A_HEADER = 100_000
_LAST_ROW_IN_EXCEL = 1_048_576

Cells = Sequence[object]
Packed = dict[int, str | tuple[object, ...]]


@attrs.frozen(eq=False)
class Rows(Mapping[int, Cells]):
    """Rows by the numbers that a spreadsheet shows, each packed as in `Row` until it is asked for."""

    packed: Packed

    def __getitem__(self, number: int) -> Cells:
        return unpacked(self.packed[number])

    def __iter__(self) -> Iterator[int]:
        return iter(self.packed)

    def __len__(self) -> int:
        return len(self.packed)


@attrs.frozen
class Table:
    """The rows that are not empty. `header` is the number of one of those."""

    rows: Rows
    header: int
    delimiter: str | None

    @property
    def is_workbook(self) -> bool:
        return not self.delimiter

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(map(text_of, self.rows[self.header]))

    def body(self) -> Rows:
        """The rows below the header, without its repeats."""
        header = self.rows.packed[self.header]
        return Rows({n: row for n, row in self.rows.packed.items() if n > self.header and row != header})


def read_table(file: File, known: Set[str], tell: Tell) -> Table:
    """The header is the row with the most of the `known` headings, which are given by their `word_key`."""
    if file.suffix in _OTHER_WORKBOOKS:
        raise DataError(
            f"{file.name} is a kind of workbook that barkid cannot read. Save it as .xlsx or CSV."
        )
    content = file.read(MAX_SHEET_BYTES)
    if file.suffix == ".geojson":
        return table_of_features(file.name, read_features(file.name, content))
    if file.suffix in _WORKBOOK_SUFFIXES or content.startswith(b"PK\x03\x04"):
        from barkid.data.workbooks import read_tabs

        titles, rows = best_tabs(file.name, read_tabs(file.name, content), known)
        if titles[1:]:
            raise DataError(
                f"{file.name} has headings in the tabs {some(list(map(repr, titles)))}, and only one can be read. "
                "Save each as a file, or hide the others.",
                code="ambiguous_tabs",
            )
        return table_of_rows(file.name, rows, known)
    return csv_table(file.name, content, known, tell)


def csv_table(name: str, content: bytes, known: Set[str], tell: Tell) -> Table:
    rows, delimiter = _csv_rows(name, decode(name, content, tell), known)
    return table_of_rows(name, rows, known, delimiter)


def table_of_features(name: str, collection: dict[str, Any]) -> Table:
    return Table(Rows(dict(enumerate(feature_rows(name, collection), 1))), 1, None)


def table_of_rows(name: str, rows: Packed, known: Set[str], delimiter: str | None = None) -> Table:
    if not rows:
        raise DataError(f"{name} is empty.")
    header = max(islice(rows, HEADER_WITHIN), key=lambda number: _likeness(unpacked(rows[number]), known))
    return Table(Rows(rows), header, delimiter)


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


def _filled(name: str, rows: Iterable[Cells], pack: Callable[[Any], str | tuple[object, ...]]) -> Packed:
    filled: Packed = {}
    widest = 0
    for number, cells in enumerate(rows, 1):
        end = len(cells)
        if end > MAX_COLUMNS:
            raise too_large(name, f"{MAX_COLUMNS:,} columns")
        while end and not (cells[end - 1] not in ("", None) and text_of(cells[end - 1])):
            end -= 1
        if end:
            filled[number] = pack(cells[:end])
        widest = max(widest, end)
        if widest * len(filled) > MAX_CELLS:  # short rows are filled out later
            raise too_large(name, f"{MAX_CELLS:,} cells")
        if len(filled) > MAX_ROWS or number > _LAST_ROW_IN_EXCEL:
            raise too_large(name, f"{MAX_ROWS:,} rows")
    return filled


def decode(name: str, content: bytes, tell: Tell) -> str:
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


def _csv_rows(name: str, text: str, known: Set[str]) -> tuple[Packed, str]:
    if declared := _SEPARATOR_LINE.match(text):
        text, delimiter = text[declared.end() :], declared["delimiter"]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(text[:_ENOUGH_FOR_A_HEADER], each, known))
    if text.count(delimiter) > MAX_CELLS:
        raise too_large(name, f"{MAX_CELLS:,} cells")
    longest = csv.field_size_limit(MAX_SHEET_BYTES)  # a stand's outline is longer than the default
    try:
        return _filled(name, _records(name, text, delimiter), "\0".join), delimiter
    finally:
        csv.field_size_limit(longest)


def _records(name: str, text: str, delimiter: str) -> Iterator[Cells]:
    def lines() -> Iterator[str]:
        count = 0
        for line in _LINE.finditer(text):
            count = count * bool(record) + line[0].count(delimiter)
            if count > _MOST_DELIMITERS:  # before csv makes an object of each cell
                raise csv.Error("it does not end") if record else too_large(name, f"{MAX_COLUMNS:,} columns")
            record.append(line[0])
            yield line[0]

    record: list[str] = []
    done = 0
    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(record) > 1:  # a stray quotation mark must not swallow rows unseen
                list(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield [unguarded(cell) for cell in cells] if "'" in "".join(record) else cells
            done += 1
            record.clear()
    except csv.Error as error:
        raise DataError(
            f"{name}, row {done + 1}: {error}. Look there for a quotation mark that is out of place."
        ) from error


def _fit(start: str, delimiter: str, known: Set[str]) -> tuple[int, int]:
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = islice((cells for cells in reader if any(cells)), HEADER_WITHIN)
    return max((_likeness(cells, known) for cells in rows), default=(0, 0))


def best_tabs(
    name: str, tabs: Iterable[tuple[str, Sequence[Cells]]], known: Set[str]
) -> tuple[list[str], Packed]:
    """The titles of the tabs with the most of the `known` headings, and the rows of the first."""
    best, rows, titles = -1, Packed(), [""]
    for title, tab in tabs:
        rating = max((_likeness(cells, known)[0] for cells in tab[:HEADER_WITHIN]), default=-1)
        if rating > best:
            best, rows, titles = rating, _filled(name, tab, tuple), [title]
        elif rating == best > 0:
            titles.append(title)
    return titles, rows
