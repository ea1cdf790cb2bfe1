"""A survey as a workbook: its trees, a summary, and the names for a drop-down."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from lxml import etree
from openpyxl import Workbook
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from barkid.data.answer_sheets import KNOWN_HEADINGS
from barkid.data.tables import best_tabs, table_of_rows
from barkid.data.workbooks import read_tabs
from barkid.data.writing import cell_text
from barkid.errors import DataError
from barkid.surveying.columns import LINKS, WIDTHS, Cells, Counts, photos_in
from barkid.surveying.sheet import Sheet
from barkid.surveying.xlsx import Package

_SUMMARY = ["rank", "name", "common_name", "trees"]
_FORMATS = {
    "confidence": "0.0%",
    "time": "yyyy-mm-dd hh:mm:ss",
    "latitude": "0.000000",
    "longitude": "0.000000",
}
_LAST_ROW = 1_048_576


class WorkbookSheet(Sheet):
    def __init__(self, path: Path, content: bytes) -> None:
        tabs = dict(read_tabs(str(path), content))
        (title, *_), rows = best_tabs(str(path), tabs.items(), KNOWN_HEADINGS)
        super().__init__(path, content, table_of_rows(str(path), rows, KNOWN_HEADINGS))
        try:
            self._package = Package(content)
            self._tab = self._package.tab(title)
        except (KeyError, StopIteration, TypeError, ValueError, zipfile.BadZipFile, etree.Error) as error:
            raise DataError(
                f"{path} is a kind of workbook that barkid cannot add to. Save it as an ordinary .xlsx file.",
                code="not_a_survey",
            ) from error
        self.width = max(self.width, self._tab.last_column())
        self._styles, self._last = self._tab.usual_styles(self.header), self._tab.last_row()
        self._summary = [row[: len(_SUMMARY)] for row in tabs.get("summary", [])]

    @staticmethod
    def blank(headings: Sequence[str], names: Sequence[tuple[str, str | None]]) -> bytes:
        """`names` are the species to offer, each with its common name."""
        book = Workbook()
        trees, summary, listed = book.worksheets[0], book.create_sheet("summary"), book.create_sheet("names")
        trees.title = "trees"
        for tab, rows in (
            (trees, [headings]),
            (summary, [_SUMMARY]),
            (listed, [("name", "common_name"), *names]),
        ):
            tab.freeze_panes = "B2" if tab is trees else "A2"
            for number, row in enumerate(rows, 1):
                for column, text in enumerate(row, 1):
                    cell = tab.cell(number, column, cell_text(text or ""))
                    cell.data_type, cell.font = "s", Font(name="Calibri", size=11, bold=number == 1)
                    tab.column_dimensions[get_column_letter(column)].width = 28
        letters = {heading: get_column_letter(at) for at, heading in enumerate(headings, 1)}
        for heading, letter in letters.items():
            trees.column_dimensions[letter].width = WIDTHS.get(heading, 14)
            if heading in WIDTHS:  # as text, an id keeps its zeros
                trees.column_dimensions[letter].number_format = _FORMATS.get(heading, "@")
            if heading in ("photos", *LINKS):
                trees.column_dimensions[letter].font = Font(
                    name="Calibri", size=11, color="0563C1", u="single"
                )
        trees.auto_filter.ref = f"A1:{get_column_letter(len(headings))}1"
        if names:  # any other name may be typed too
            choices = DataValidation(
                type="list", formula1=f"names!$A$2:$A${len(names) + 1}", allow_blank=True
            )
            choices.add(f"{letters['species']}2:{letters['species']}{_LAST_ROW}")
            trees.add_data_validation(choices)
        book.save(file := io.BytesIO())
        return file.getvalue()

    def put(self, number: int, cells: Cells) -> None:
        if "photos" in cells:
            photos: list[str | None] = [*photos_in(cells), *[None] * (len(LINKS) + 1)]
            for heading, photo in zip(("photos", *LINKS), photos, strict=False):
                if heading in self.columns:
                    cells = {heading: photo and PurePosixPath(photo).name} | cells
                    archive, inside, _ = (photo or "").partition(".zip/")
                    self._tab.link(number, self.columns[heading] + 1, archive + inside[:-1])
        super().put(number, cells)

    def _put(self, number: int, cells: Cells) -> None:
        for heading, value in cells.items():
            column = self.columns[heading] + 1
            if not self._tab.has_formula(number, column):
                style = self._tab.style(number, 1) if number == self.header else self._styles.get(column)
                self._tab.put(number, column, value, style)
            elif heading in ("species", "photos") and (value or number <= self._last):
                raise DataError(
                    f"{self.path}, row {number}: the cell for {heading} holds a formula, which barkid does not "
                    "replace. Change it in the sheet.",
                    code="cell_has_formula",
                )
        self._last = max(self._last, number)

    def _next_row(self) -> int:
        return self._last + 1

    def remove(self, number: int) -> bool:
        return self._tab.remove(number)

    def summarise(self, counts: Counts) -> None:
        """Unless the user has taken the tab over."""
        if self._summary[:1] != [_SUMMARY] or any(
            any(row) and row[0] not in counts for row in self._summary[1:]
        ):
            return
        tab = self._package.tab("summary")
        rows: list[list[object]] = [[rank, *row] for rank, each in counts.items() for row in each]
        rows += [[None] * len(_SUMMARY)] * (len(self._summary) - 1 - len(rows))
        places = [(number, column) for number in range(len(rows)) for column in range(len(_SUMMARY))]
        if rows != self._summary[1:] and not any(
            tab.has_formula(number + 2, column + 1) for number, column in places
        ):
            for number, column in places:
                tab.put(number + 2, column + 1, rows[number][column])
            tab.finish()
            self._summary[1:], self.is_edited = rows, True

    def content(self) -> bytes:
        self._tab.finish(self.header)
        return self._package.content()
