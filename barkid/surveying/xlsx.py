"""Change single cells of an .xlsx file, and leave every other part of it as it is.

openpyxl builds a workbook anew, which drops the results of formulas, shapes, and Excel's newer drop-downs.
"""

import io
import posixpath
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any
from urllib.parse import quote

from lxml import etree
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, to_excel

from barkid.data.writing import cell_text

Element = Any

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"
_ID = f"{{{_OFFICE}}}id"
_MOST_LINKS = 65_530  # with more, Excel calls the file damaged
_BEFORE_LINKS = """sheetData sheetCalcPr sheetProtection protectedRanges scenarios autoFilter sortState
    dataConsolidate customSheetViews mergeCells phoneticPr conditionalFormatting dataValidations""".split()  # noqa: SIM905
_TIED_TO_ROWS = ("mergeCells", "conditionalFormatting", "drawing", "legacyDrawing", "tableParts", "rowBreaks")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")


class Package:
    """The parts of the zip. Only those that are asked for are parsed and written anew."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            self._parts = {name: archive.read(name) for name in archive.namelist()}
        self._parsed: dict[str, Element] = {}
        self._book_part = next(self.related("", "officeDocument"))[1]
        self.book = self.xml(self._book_part)
        settings = self.book.find(f"{_MAIN}workbookPr")
        from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
        self.epoch = CALENDAR_MAC_1904 if from_1904 else CALENDAR_WINDOWS_1900
        if (calculation := self.book.find(f"{_MAIN}calcPr")) is not None:
            calculation.set("fullCalcOnLoad", "1")  # a formula may count the rows that are added

    def xml(self, part: str) -> Element:
        if part not in self._parsed:
            self._parsed[part] = etree.fromstring(self._parts[part], etree.XMLParser(resolve_entities=False))
        return self._parsed[part]

    def relations(self, part: str) -> Element:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        self._parts.setdefault(listing, f'<Relationships xmlns="{_PACKAGE}"/>'.encode())
        return self.xml(listing)

    def related(self, part: str, kind: str) -> Iterator[tuple[str, str]]:
        """The id and name of each part of a kind that `part` refers to."""
        for each in self.relations(part):
            if each.get("Type") == f"{_OFFICE}/{kind}":
                target = posixpath.join("/", posixpath.dirname(part), each.get("Target"))
                yield each.get("Id"), posixpath.normpath(target).lstrip("/")

    def tab(self, title: str) -> Tab:
        ids = {each.get("name"): each.get(_ID) for each in self.book.iter(f"{_MAIN}sheet")}
        return Tab(self, dict(self.related(self._book_part, "worksheet"))[ids[title]], list(ids).index(title))

    def has_formulas(self) -> bool:
        return any(_FORMULA.search(content) for name, content in self._parts.items() if name.endswith(".xml"))

    def content(self) -> bytes:
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self._parts.items():
                if name in self._parsed:
                    content = etree.tostring(self._parsed[name], encoding="UTF-8", standalone=True)
                archive.writestr(name, content)
        return file.getvalue()


class Tab:
    """Rows and columns count from 1."""

    def __init__(self, package: Package, part: str, index: int) -> None:
        self._package, self._part, self._index, self._root = package, part, index, package.xml(part)
        self._data = self._root.find(f"{_MAIN}sheetData")
        self._rows: dict[int, Element] = {}
        self._cells: dict[int, dict[int, Element]] = defaultdict(dict)
        number = 0
        for row in self._data:  # a writer may leave the numbers out
            number, column = int(row.get("r", number + 1)), 0
            row.set("r", str(number))
            self._rows[number] = row
            for cell in row.iterfind(f"{_MAIN}c"):
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                cell.set("r", _place(number, column))
                self._cells[number][column] = cell
        self._links = {each.get("ref"): each for each in self._root.iter(f"{_MAIN}hyperlink")}
        self._relations = {each.get("Id"): each for each in package.relations(part)}

    def last_row(self) -> int:
        """With a value in it. A formula that gives "" was filled down for the rows to come."""
        filled = (number for number, cells in self._cells.items() if any(map(_shows, cells.values())))
        return max(filled, default=0)

    def last_column(self) -> int:
        return max((at for cells in self._cells.values() for at, c in cells.items() if len(c)), default=0)

    def has_formula(self, row: int, column: int) -> bool:
        cell = self._cells[row].get(column)
        return cell is not None and cell.find(f"{_MAIN}f") is not None

    def usual_styles(self, header: int) -> dict[int, str]:
        """Each column's most common style below the header: one highlighted row must not spread."""
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for number, cells in self._cells.items():
            for column, cell in cells.items() if number > header else ():
                counts[column][cell.get("s", "0")] += 1
        room = self.last_column() + 64  # a style may reach to the last of 16,384 columns
        styles = {
            column: each.get("style")
            for each in self._root.iter(f"{_MAIN}col")
            for column in range(int(each.get("min")), min(int(each.get("max")), room) + 1)
            if each.get("style")
        }
        return styles | {column: count.most_common(1)[0][0] for column, count in counts.items()}

    def style(self, row: int, column: int) -> str | None:
        cell = self._cells[row].get(column)
        return None if cell is None else cell.get("s")

    def put(self, row: int, column: int, value: object, style: str | None = None) -> None:
        """`style` is for a cell that is not there yet. Text is never read as a formula."""
        cell = self._cell(row, column, style)
        cell[:] = []
        cell.attrib.pop("t", None)
        if isinstance(value, date):
            naive = value.replace(tzinfo=None) if isinstance(value, datetime) else value
            value = to_excel(naive, self._package.epoch)  # type: ignore[no-untyped-call]
        if isinstance(value, int | float) and not isinstance(value, bool):
            etree.SubElement(cell, f"{_MAIN}v").text = repr(value)
        elif value is not None and value != "":
            cell.set("t", "inlineStr")
            text = etree.SubElement(etree.SubElement(cell, f"{_MAIN}is"), f"{_MAIN}t")
            text.text = cell_text(str(value))

    def link(self, row: int, column: int, path: str | None) -> None:
        """To a file, by its path from the workbook's folder."""
        if (old := self._links.pop(place := _place(row, column), None)) is not None:
            old.getparent().remove(old)
        if path and len(self._links) < _MOST_LINKS:
            number = len(self._relations)
            while (key := f"barkid{number}") in self._relations:
                number += 1
            self._relations[key] = etree.SubElement(
                self._package.relations(self._part),
                f"{{{_PACKAGE}}}Relationship",
                Id=key,
                Type=f"{_OFFICE}/hyperlink",
                Target=re.sub(r"[^\w/.:()+,=&'-]", lambda sign: quote(sign[0], errors="replace"), path),
                TargetMode="External",
            )
            attributes = {"ref": place, _ID: key}
            self._links[place] = etree.SubElement(
                self._listing(), f"{_MAIN}hyperlink", attributes, {"r": _OFFICE}
            )

    def remove(self, row: int) -> bool:
        """Move the rows below up by one, unless something may refer to them by number."""
        if self._package.has_formulas() or any(
            self._root.find(_MAIN + tag) is not None for tag in _TIED_TO_ROWS
        ):
            return False
        if any(":" in place for place in self._links):
            return False
        self._data.remove(self._rows.pop(row))
        for column in self._cells.pop(row):
            self.link(row, column, None)
        for number in sorted(each for each in self._rows if each > row):
            self._rows[number].set("r", str(number - 1))
            for column, cell in self._cells[number].items():
                cell.set("r", _place(number - 1, column))
        for place, link in self._links.items():
            if (at := coordinate_to_tuple(place))[0] > row:
                link.set("ref", _place(at[0] - 1, at[1]))
        return True

    def finish(self, header: int | None = None) -> None:
        """Stretch the filter or table that starts at `header` over the rows that were added."""
        last = self.last_row()
        if (size := self._root.find(f"{_MAIN}dimension")) is not None:
            widest = max(max(cells, default=1) for cells in self._cells.values())
            size.set("ref", f"A1:{_place(max(self._rows), widest)}")
        tables = [self._package.xml(part) for _, part in self._package.related(self._part, "table")]
        tables = [table for table in tables if table.get("totalsRowCount", "0") == "0"]
        filters = [each for parent in (self._root, *tables) for each in parent.iterfind(f"{_MAIN}autoFilter")]
        for each in tables + filters:
            left, top, right, bottom = range_boundaries(each.get("ref"))
            if top == header and left and right and bottom and bottom < last:
                each.set("ref", f"{_place(top or 1, left)}:{_place(last, right)}")
                for name in self._package.book.iter(f"{_MAIN}definedName"):
                    if (name.get("name"), name.get("localSheetId")) == (
                        "_xlnm._FilterDatabase",
                        str(self._index),
                    ):
                        name.text = re.sub(r"\d+$", str(last), name.text)
        if not self._links and (empty := self._root.find(f"{_MAIN}hyperlinks")) is not None:
            self._root.remove(empty)
        used = {link.get(_ID) for link in self._links.values()}
        for key in [key for key in self._relations if key.startswith("barkid") and key not in used]:
            self._package.relations(self._part).remove(self._relations.pop(key))

    def _listing(self) -> Element:
        if (listing := self._root.find(f"{_MAIN}hyperlinks")) is None:
            before = [each for each in self._root if etree.QName(each).localname in _BEFORE_LINKS]
            before[-1].addnext(listing := etree.Element(f"{_MAIN}hyperlinks"))
        return listing

    def _cell(self, row: int, column: int, style: str | None) -> Element:
        if row not in self._rows:
            _insert(self._data, self._rows, row, etree.Element(f"{_MAIN}row", r=str(row)))
        if column not in self._cells[row]:
            self._rows[row].attrib.pop("spans", None)
            cell = etree.Element(f"{_MAIN}c", r=_place(row, column), s=style or "0")
            _insert(self._rows[row], self._cells[row], column, cell)
        return self._cells[row][column]


def _insert(parent: Element, children: dict[int, Element], number: int, child: Element) -> None:
    if before := next((each for each in range(number - 1, 0, -1) if each in children), None):
        children[before].addnext(child)
    else:
        parent.insert(0, child)
    children[number] = child


def _shows(cell: Element) -> bool:
    return len(cell) > 0 and (cell.get("t") != "str" or bool(cell.findtext(f"{_MAIN}v")))


def _place(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"
