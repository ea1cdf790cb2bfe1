"""The tabs of an .xlsx workbook, read by calamine once they are known to fit in memory."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

import python_calamine as calamine
from openpyxl.utils import column_index_from_string

from barkid.data.listing import check_compression
from barkid.data.problems import too_large
from barkid.data.records import MAX_COLUMNS
from barkid.errors import DataError

MAX_UNPACKED_BYTES = 128 * 2**20
MAX_WORKBOOK_CELLS = 4_000_000
_ENDS = b"/c>", b":c>", b"/row>", b"/>"  # of cells, of rows, and of either if empty


def read_tabs(name: str, content: bytes) -> Iterator[tuple[str, list[list[object]]]]:
    """The title and rows of each visible tab. Formulas give their saved values."""

    def shown(cell: object, row: int, column: int) -> object:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            return scan.padded.get((row, column, str(int(cell))), int(cell))
        return cell.value if isinstance(cell, calamine.CellError) else cell

    def rows(title: str) -> Iterator[list[object]]:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
        if sheet.start:
            left = sheet.start[1]
            for row, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
                yield [None] * left + [shown(cell, row, at) for at, cell in enumerate(cells, left + 1)]

    try:
        scan = _Scan(name, zipfile.ZipFile(io.BytesIO(content)))
        workbook = calamine.load_workbook(io.BytesIO(content))
        for tab in workbook.sheets_metadata:
            if tab.visible == calamine.SheetVisibleEnum.Visible:
                yield tab.name, list(rows(tab.name))
    except DataError, MemoryError:
        raise
    except Exception as error:  # zipfile, expat and calamine each have several of their own
        raise DataError(
            f"{name} is damaged, locked with a password, or no .xlsx workbook. Save it again as .xlsx or CSV."
        ) from error


class _Scan:
    """calamine sets aside memory for every empty cell up to the last full one, and copies each shared text.

    It also drops number formats, so `padded` has the ids such as 007 that are a number in the format 000.
    """

    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self.name, self.unpacked = name, 0
        self.padded: dict[tuple[int, int, str], str] = {}
        self.zeros: dict[str, int] = {}
        self.zeros_of_style: list[int] = []
        self.text_sizes: list[int] = []
        archive.getinfo("xl/workbook.xml")
        self._unpack(sum(part.file_size for part in archive.infolist()))
        for part in sorted(archive.infolist(), key=lambda part: "sheet" in part.filename.lower()):
            check_compression(part)
            if re.search(r"(sheet|strings|styles).*\.xml$", part.filename, re.IGNORECASE):
                xml = archive.open(part).read(part.file_size)
                if max(map(xml.count, _ENDS)) > MAX_WORKBOOK_CELLS:  # which spares the seconds of parsing
                    raise too_large(name, f"{MAX_WORKBOOK_CELLS:,} cells in a tab")
                self.tag, self.cell, self.row, self.column, self.height, self.width = "", {"": ""}, 0, 0, 0, 0
                parser = expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
                parser.Parse(xml, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self.tag = tag = name.rpartition(":")[2]
        if tag == "c":
            self.cell, self.column = attributes, self.column + 1
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self.row, self.column = int(place[len(letters) :]), column_index_from_string(letters)
            if self.column > MAX_COLUMNS:
                raise too_large(self.name, f"{MAX_COLUMNS:,} columns")
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.height * self.width > MAX_WORKBOOK_CELLS:
                span = f"{self.height:,} rows of {self.width:,} columns"
                raise too_large(self.name, f"{MAX_WORKBOOK_CELLS:,} cells in a tab ({span})")
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.text_sizes.append(0)
        elif tag == "numFmt" and re.fullmatch("0{2,30}", attributes["formatCode"]):
            self.zeros[attributes["numFmtId"]] = len(attributes["formatCode"])
        elif tag == "cellXfs":
            self.zeros_of_style.clear()
        elif tag == "xf":
            self.zeros_of_style.append(self.zeros.get(attributes.get("numFmtId", ""), 0))

    def _text(self, text: str) -> None:
        if self.tag == "t" and not self.row and self.text_sizes:
            self.text_sizes[-1] += len(text)
        elif self.tag == "v" and text.isdigit():
            if self.cell.get("t") == "s":
                self._unpack(self.text_sizes[int(text)])
            elif self.zeros and (zeros := self.zeros_of_style[int(self.cell.get("s", 0))]):
                self.padded[self.row, self.column, text] = text.zfill(zeros)

    def _unpack(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > MAX_UNPACKED_BYTES:
            raise too_large(self.name, f"{MAX_UNPACKED_BYTES // 2**20} MB unpacked")
