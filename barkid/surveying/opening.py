"""Open a survey, or begin one, in the format that its name ends in."""

from collections.abc import Sequence
from pathlib import Path

from barkid.errors import DataError
from barkid.surveying.columns import LINKS, WIDTHS
from barkid.surveying.sheet import SUFFIXES, Sheet, read_content
from barkid.surveying.text_sheets import CsvSheet, GeoJsonSheet


def parse_sheet(path: Path, content: bytes) -> Sheet:
    if path.suffix.casefold() == ".xlsx":
        from barkid.surveying.workbook import WorkbookSheet

        return WorkbookSheet(path, content)
    return (CsvSheet if path.suffix.casefold() == ".csv" else GeoJsonSheet)(path, content)


def find_survey(path: Path) -> Sheet | None:
    """None if there is no such file, or it is some other sheet."""
    if path.suffix.casefold() not in SUFFIXES or not path.is_file() or not (content := read_content(path)):
        return None
    sheet = parse_sheet(path, content)
    headings = sheet.columns.keys()
    return sheet if {"tree", "photos"} <= headings and {"suggested", "needs_review"} & headings else None


def open_survey(path: Path) -> Sheet:
    if sheet := find_survey(path):
        return sheet
    problem = "lacks the columns tree, photos and suggested" if path.is_file() else "is not there"
    raise DataError(f"{path} {problem}. Name a file that `barkid survey` wrote.", code="not_a_survey")


def new_survey(path: Path, names: Sequence[tuple[str, str | None]], own: Sequence[str] = ()) -> Sheet:
    """With no rows, and not yet saved. `names` are for a workbook's drop-down, and `own` are more headings."""
    headings = [*(heading for heading in WIDTHS if heading not in LINKS), *own]
    if path.suffix.casefold() == ".xlsx":
        from barkid.surveying.workbook import WorkbookSheet

        content = WorkbookSheet.blank([*WIDTHS, *own], names)
    else:
        content = CsvSheet.blank(headings) if path.suffix.casefold() == ".csv" else GeoJsonSheet.blank()
    sheet = parse_sheet(path, content)
    for heading in headings:
        sheet.add_column(heading)
    return sheet
