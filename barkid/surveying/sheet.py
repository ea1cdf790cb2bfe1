"""A survey's file, in any of its formats, opened so that single cells can change and all else stays."""

from abc import ABC, abstractmethod
from pathlib import Path

from barkid.data.listing import File
from barkid.data.names import word_key
from barkid.data.tables import MAX_SHEET_BYTES, Table, text_of
from barkid.errors import DataError, OutputError
from barkid.files import standing_in
from barkid.surveying.columns import WIDTHS, Cells, Counts

SUFFIXES = (".xlsx", ".csv", ".geojson")


class Sheet(ABC):
    """`rows` go by the numbers that a spreadsheet shows. `on_disk` is the file as it was read or last saved."""

    def __init__(self, path: Path, content: bytes, table: Table) -> None:
        self.path, self.on_disk, self.header = path, content, table.header
        self.columns: dict[str, int] = {}
        for at, heading in enumerate(table.headings):
            if heading and self.columns.setdefault(key := column_key(heading), at) != at:
                if key in ("tree", "photos", "species"):
                    raise DataError(
                        f"{path} has two columns headed {key!r}. Rename one.", code="not_a_survey"
                    )
                self.columns[f"{heading} ({at + 1})"] = at
        self.is_edited = False
        self.width = max(map(len, table.rows.values()))
        self.rows: dict[int, Cells] = {}
        self.unheaded: set[int] = set()  # rows with a cell in a column that has no heading
        headed = set(self.columns.values())
        for number, cells in table.body().items():
            self.rows[number] = {key: cells[at] for key, at in self.columns.items() if at < len(cells)}
            if any(text_of(cell) for at, cell in enumerate(cells) if at not in headed):
                self.unheaded.add(number)

    def put(self, number: int, cells: Cells) -> None:
        """A column that the user has deleted stays so."""
        kept = {heading: value for heading, value in cells.items() if heading in self.columns}
        self.rows.setdefault(number, {}).update(kept)
        self._put(number, kept)
        self.is_edited = True

    def append(self, cells: Cells) -> int:
        self.put(number := self._next_row(), cells)
        return number

    def add_column(self, heading: str) -> None:
        if heading not in self.columns:
            self.columns[heading], self.width = self.width, self.width + 1
            self._put(self.header, {heading: heading})

    def has_own_cells(self, number: int) -> bool:
        own = (cell for heading, cell in self.rows[number].items() if heading not in WIDTHS)
        return number in self.unheaded or any(map(text_of, own))

    def is_unchanged(self) -> bool:
        return read_content(self.path) == self.on_disk

    def save(self, content: bytes | None = None) -> None:
        """Whole or not at all, and never over what another program has saved since it was read."""
        content = content or self.content()
        with standing_in(self.path, lambda: self.is_unchanged() and not _lock_of(self.path)) as temporary:
            temporary.write_bytes(content)
        self.on_disk = content

    def summarise(self, counts: Counts) -> None:  # noqa: B027
        """Only a workbook has room for it."""

    @abstractmethod
    def remove(self, number: int) -> bool:
        """Take a row out, if nothing can depend on its place. After that the sheet is only good for saving."""

    @abstractmethod
    def content(self) -> bytes: ...

    @abstractmethod
    def _put(self, number: int, cells: Cells) -> None: ...

    @abstractmethod
    def _next_row(self) -> int: ...


def column_key(heading: str) -> str:
    key = word_key(heading).replace(" ", "_")
    return key if key in WIDTHS else heading


def read_content(path: Path) -> bytes:
    return File.at(path).read(MAX_SHEET_BYTES) if path.exists() else b""


def refuse_if_open(path: Path) -> None:
    """A spreadsheet program that shows the file would later save its older copy over it."""
    if lock := _lock_of(path):
        raise OutputError(
            f"{path} is open in a spreadsheet program. Close it there; or if it is not, delete {lock}.",
            code="sheet_open",
        )


def _lock_of(path: Path) -> Path | None:
    """Excel's, or LibreOffice's."""
    locks = (path.with_name(name) for name in (f"~${path.name}", f".~lock.{path.name}#"))
    return next(filter(Path.exists, locks), None)
