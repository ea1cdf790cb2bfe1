"""The decisions of a review. Each is saved at once and whole, and can be undone."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from barkid.data.names import tidy
from barkid.errors import DataError, OutputError
from barkid.files import StrPath, check_output
from barkid.model import Model
from barkid.surveying.columns import MERGED, WIDTHS, Cells, text_in
from barkid.surveying.opening import open_survey, parse_sheet
from barkid.surveying.record import Record
from barkid.surveying.roll import Entry
from barkid.surveying.sheet import Sheet, refuse_if_open
from barkid.surveying.trees import MOST_PHOTOS, Namer, entries_of
from barkid.taxa.languages import language

_UNDO_BYTES = 200_000_000


class Review:
    """Trees go by their rows' numbers, which hold for one `version` of the file."""

    def __init__(self, path: StrPath, model: Model | StrPath | None = None, lang: str | None = None) -> None:
        self.sheet: Sheet = open_survey(path := Path(path))
        check_output(path)
        refuse_if_open(path)
        record = Record.of(path)
        loaded = record.load_model(model, path)
        allowed = [name for name in record.species or () if name in loaded.species]
        self.namer = Namer(loaded, allowed or None, language(lang or record.lang, loaded.taxa))
        self._earlier: deque[bytes] = deque()

    @property
    def version(self) -> str:
        return hashlib.sha256(self.sheet.on_disk).hexdigest()[:16]

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def refresh(self) -> None:
        """Take up what another program has saved. Steps from before then cannot be undone without losing that."""
        if not self.sheet.is_unchanged():
            self.sheet = open_survey(self.sheet.path)
            self._earlier.clear()

    def name(self, version: str, row: int, species: str) -> None:
        """Confirm or correct a tree's species."""
        with self._step(version, row) as sheet:
            if not tidy(species):
                raise DataError("The name is empty.")
            sheet.add_column("species")
            sheet.put(row, {"species": tidy(species), "needs_review": None})

    def part(self, version: str, row: int, photos: Sequence[int]) -> None:
        """Give some of a tree's photos, by their places in its row, a row of their own."""
        with self._step(version, row) as sheet:
            entries = entries_of(sheet, row)
            leaving = [entry for at, entry in enumerate(entries) if at in photos]
            if not 0 < len(leaving) < len(entries):
                raise DataError("Choose some of the tree's photos, and leave it at least one.")
            record = Record.of(sheet.path)
            record.pass_over(text_in(cells, "tree") for cells in sheet.rows.values())
            old = dict(sheet.rows[row])
            sheet.put(row, self._cells([entry for entry in entries if entry not in leaving], old))
            note = f"parted from {text_in(old, 'tree')}"
            new = self._cells(leaving, old | {"species": None})
            sheet.append(new | {"tree": record.new_id(), "barkid_note": note})
            record.save(sheet.path)

    def merge(self, version: str, row: int, other: int) -> None:
        """Join two trees in the upper row. The lower one stays, without photos, if it has cells of the user's."""
        with self._step(version, row, other) as sheet:
            kept, gone = sorted((row, other))
            entries = entries_of(sheet, kept) + entries_of(sheet, gone)
            names = list(
                dict.fromkeys(filter(None, (text_in(sheet.rows[n], "species") for n in (kept, gone))))
            )
            if kept == gone or not 0 < len(entries) <= MOST_PHOTOS:
                raise DataError(f"Choose two trees, with at most {MOST_PHOTOS} photos between them.")
            if len(names) > 1:
                raise DataError(
                    f"One is confirmed as {names[0]}, and the other as {names[1]}. Correct one first."
                )
            if names and not text_in(sheet.rows[kept], "species"):
                sheet.put(kept, {"species": names[0]})
            filled = {heading: cell for heading, cell in sheet.rows[kept].items() if cell not in ("", None)}
            sheet.put(kept, self._cells(entries, sheet.rows[gone] | filled))
            if sheet.has_own_cells(gone) or not sheet.remove(gone):
                sheet.add_column("barkid_note")
                emptied: Cells = {heading: None for heading in WIDTHS if heading not in ("tree", "species")}
                sheet.put(gone, emptied | {"barkid_note": MERGED + text_in(sheet.rows[kept], "tree")})
            else:
                self.sheet = parse_sheet(sheet.path, sheet.content())
                self.sheet.on_disk = sheet.on_disk

    def undo(self, version: str) -> None:
        self._check(version)
        if not self._earlier:
            raise DataError("There is nothing to undo.")
        self.sheet.save(self._earlier[-1])
        self.sheet = parse_sheet(self.sheet.path, self._earlier.pop())

    def _cells(self, entries: list[Entry], old: Cells) -> Cells:
        outcomes = self.namer.model.try_predict([entry.photo for entry in entries])
        return self.namer.fresh(self.namer.cells(entries, outcomes), old)

    def _check(self, version: str) -> None:
        self.refresh()
        if version != self.version:
            raise OutputError(
                f"{self.sheet.path.name} was changed elsewhere, so that step was not saved. This is how it is now.",
                code="sheet_changed",
            )
        check_output(self.sheet.path)
        refuse_if_open(self.sheet.path)

    @contextmanager
    def _step(self, version: str, *rows: int) -> Iterator[Sheet]:
        self._check(version)
        if not self.sheet.rows.keys() >= set(rows):
            raise DataError("There is no such tree.")
        before = self.sheet.on_disk
        try:
            yield self.sheet
            self.sheet.summarise(self.namer.counts(self.sheet))
            self.sheet.save()
        except BaseException:
            self.sheet = parse_sheet(self.sheet.path, before)
            raise
        self._earlier.append(before)
        while len(self._earlier) > max(1, _UNDO_BYTES // len(before)):
            self._earlier.popleft()
