"""The tables of a Darwin Core archive, a row at a time: GBIF's have over 200 columns and run to gigabytes."""

import csv
import io
from collections.abc import Iterator, Mapping, Set
from functools import partial
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from barkid.data.listing import File
from barkid.errors import DataError

MAX_META_BYTES = 2**20
MAX_TABLE_BYTES = 4 * 2**30
MAX_ROWS = 1_000_000
MAX_LINE = 2**20

ID = "coreid"
Record = dict[str, str]


class Archive:
    """`files` are those beside its `meta.xml`, by name. No other file is read, whatever that names."""

    def __init__(self, meta: File, files: Mapping[str, File]) -> None:
        self._meta, self._files = meta, files
        try:
            self._root = ElementTree.fromstring(meta.read(MAX_META_BYTES))
        except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
            raise self._damaged(str(error)) from error

    def tables(self, row_type: str) -> list[Element]:
        return [table for table in self._root if _term(table.get("rowType", "")) == row_type]

    def records(self, table: Element, terms: Set[str]) -> Iterator[Record]:
        """The filled cells of `terms` by their short names, and the occurrence's id under `ID`."""
        places: list[tuple[str, int | None, str]] = []
        for field in table:
            term = ID if field.tag.endswith(("}id", "}coreid")) or field.tag in ("id", ID) else None
            term = term or _term(field.get("term", ""))
            if term == ID or term in terms:
                index = self._number(field, "index") if "index" in field.attrib else None
                places.append((term, index, field.get("default", "")))
        for location in table.iterfind("{*}files/{*}location"):
            name = (location.text or "").strip()
            for cells in self._body(table, name, {at: term for term, at, _ in places if at is not None}):
                yield {
                    term: text
                    for term, at, default in places
                    if (text := ("" if at is None else cells[at].strip()) or default)
                }

    def _body(self, table: Element, name: str, terms: Mapping[int, str]) -> Iterator[list[str]]:
        """Cells go by position, so a table that was saved in another form would give other columns' values."""
        header_lines, width = self._number(table, "ignoreHeaderLines"), 0
        for number, cells in enumerate(self._rows(table, name), 1):
            if not any(map(str.strip, cells)):
                continue
            if number <= header_lines:
                headings = list(map(str.strip, cells))
                fits = all(headings[at : at + 1] == [term] for at, term in terms.items() if term in headings)
            else:
                width = width or len(cells)
                fits = len(cells) == width > max(terms, default=0)
            if not fits:
                raise self._damaged(f"row {number} of {name} has other columns than it says")
            if width:
                yield cells

    def _rows(self, table: Element, name: str) -> Iterator[list[str]]:
        if not (file := self._files.get(name)):
            raise self._damaged(f"it names {name!r}, which is not beside it")
        _check_size(file, self._number(table, "ignoreHeaderLines"))
        delimiter = table.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
        quote = table.get("fieldsEnclosedBy", '"')
        if len(delimiter) != 1 or len(quote) > 1 or delimiter in (quote, "\n", "\r"):
            raise self._damaged(f"it parts the cells of {name} in an unknown way")
        try:
            with file.opened() as raw:
                text = io.TextIOWrapper(raw, table.get("encoding", "utf-8"), "replace", newline="\n")
                lines = map(partial(_whole_line, file), iter(partial(text.readline, MAX_LINE), ""))
                yield from (
                    csv.reader(lines, delimiter=delimiter, quotechar=quote, strict=True)
                    if quote
                    else (line.split(delimiter) for line in lines)
                )
        except (csv.Error, LookupError) as error:
            raise DataError(f"Cannot read {file}: {error}. Download the export again.") from error

    def _number(self, element: Element, key: str) -> int:
        text = element.get(key, "0").strip()
        if not (text.isdecimal() and len(text) < 10):
            raise self._damaged(f"its {key} is {text[:20]!r}")
        return int(text)

    def _damaged(self, why: str) -> DataError:
        return DataError(f"Cannot read {self._meta}: {why}. Download the export again.")


def _term(uri: str) -> str:
    return uri.rpartition("/")[2]


def _check_size(file: File, header_lines: int) -> None:
    """Lines are counted in a small part of the time that parsing them takes."""
    if _size(file) > MAX_TABLE_BYTES:
        raise _too_large(f"{file} is over {MAX_TABLE_BYTES // 2**30} GB")
    with file.opened() as raw:
        lines = accumulate(chunk.count(b"\n") for chunk in iter(partial(raw.read, 2**20), b""))
        if any(count > MAX_ROWS + header_lines for count in lines):
            raise _too_large(f"{file} has over {MAX_ROWS:,} rows")


def _size(file: File) -> int:
    if isinstance(file.source, Path):
        return file.source.stat().st_size
    assert file.archive
    return file.archive.getinfo(file.source.member).file_size


def _whole_line(file: File, line: str) -> str:
    if len(line) == MAX_LINE:
        raise _too_large(f"{file} has a line of over {MAX_LINE:,} characters")
    return line


def _too_large(what: str) -> DataError:
    return DataError(f"{what}, which is the limit. Export fewer observations.", code="too_large")
