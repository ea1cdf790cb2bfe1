"""Manifests and field sheets: a row for each photo, or a row for each tree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from barkid.data.answer_sheets import confirmed, has_answers, listed_photos, lists_photos
from barkid.data.columns import Columns, find_columns, known_headings
from barkid.data.finding import Finder, can_be_one_path, path_in
from barkid.data.layout import Layout
from barkid.data.listing import File, Tell, stem_and_suffix
from barkid.data.names import NO_ORGAN, completed, is_missing, organ_named, split_in, tidy, word_key
from barkid.data.problems import refuse, some
from barkid.data.records import ORGANS, Photo, Row
from barkid.data.tables import read_table, text_of
from barkid.data.urls import refuse_export_sheet, refuse_only_urls
from barkid.errors import DataError
from barkid.photos.sources import PHOTO_SUFFIXES

_BETWEEN_NAMES = re.compile(r"\s*[,;|\n]\s*")
_PLACEHOLDER = re.compile(r"""['",;„“”″〃]+|ditto|dito|idem|do\.|#[A-Z/0]+[!?]""", re.IGNORECASE)


def read_manifest(file: File, layout: Layout, find: Finder, tell: Tell, *, labelled: bool) -> list[Photo]:
    """The photos in the order of the rows. With `labelled`, each needs a species."""
    table = read_table(file, known_headings(layout.columns), tell)
    refuse_export_sheet(file.name, table.headings, layout)
    mapped = layout.columns
    if labelled and has_answers(table.headings):
        table = confirmed(file.name, table, mapped, tell)
        mapped = {"species": "species", **mapped}  # so that the genus that barkid suggested is no part of it
    if lists_photos(table.headings) and mapped.keys().isdisjoint({"path", *ORGANS}):
        return listed_photos(file, table, mapped, find, tell)
    columns = find_columns(file.name, table.headings, mapped, labelled, tell)
    headings = table.headings
    if table.is_workbook:  # a remark may stand in a column with no heading
        headings += ("",) * (max(map(len, table.rows.values())) - len(headings))
    reader = _RowReader(file, columns, find, labelled)
    photos: list[Photo] = []
    idle: list[Row] = []
    for number, packed in table.body().packed.items():
        row = Row(file.name, number, headings, packed, table.delimiter)
        named = list(reader.photos(row))
        photos += named
        idle += [] if named else [row]
        if photos and (nearest := photos[-1].row):
            nearest.idle.extend(idle)
            idle = []
    if reader.problems:
        refuse(
            file.name, reader.problems + [f"Row {row}: cannot find {cell}." for row, cell in reader.missing]
        )
    if not photos:
        raise DataError(
            f"{file.name} names no photo. Put each photo's path or name in a row under the header."
        )
    refuse_only_urls(file.name, [cell for _, cell in reader.missing], len(photos))
    if reader.without_photo:
        tell(f"Left out the rows of {file.name} that name no photo: {some(reader.without_photo)}.")
    if reader.missing:
        names = some([f"{cell} (row {row})" for row, cell in reader.missing])
        hint = "" if layout.photo_folder else " If the photos lie elsewhere, name their folder with --photos."
        tell(f"Cannot find these photos of {file.name}: {names}.{hint}")
    return photos


@attrs.frozen(eq=False, repr=False)
class _Others(Mapping[str, str]):
    """A row's other columns, read from it when they are asked for: a large sheet has millions."""

    row: Row
    positions: Mapping[str, int]

    def __getitem__(self, heading: str) -> str:
        return text_of(self.row.cells[self.positions[heading]])

    def __contains__(self, heading: object) -> bool:
        return heading in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return repr(dict(self))


@attrs.define
class _RowReader:
    """Turns rows into photos, and gathers what is wrong with them."""

    sheet: File
    columns: Columns
    find: Finder
    labelled: bool
    problems: list[str] = attrs.field(factory=list)
    missing: list[tuple[int, str]] = attrs.field(factory=list)
    without_photo: list[int] = attrs.field(factory=list)
    first_mention: dict[str, tuple[int, str]] = attrs.field(factory=dict)
    genus_of: dict[str, str] = attrs.field(factory=dict)

    def photos(self, row: Row) -> Iterator[Photo]:
        written = row.cells
        if len(written) > len(row.headings):
            self._problem(
                row, 'there are more cells than headings. Put "quotes" round text with a separator in it.'
            )
            return
        self._check_quotes(row, written)
        files = [
            (file, organ)
            for at, organ in self.columns.photos.items()
            if (cell := _value(written[at]))
            for file in self._files(row, cell)
        ]
        if not files:
            self.without_photo.append(row.number)
            return
        cells = {  # an id is the same with a no-break space in it
            role: [
                _value(written[at]) if role == "mask" else " ".join(_value(written[at]).split())
                for at in each
            ]
            for role, each in self.columns.roles.items()
        }
        said = {role: " ".join(values).strip() for role, values in cells.items()}
        for role in ("species", "genus", "tree") if self.labelled else ("tree",):
            for cell in filter(_PLACEHOLDER.fullmatch, cells.get(role, ())):
                self._problem(row, f"the {role} is {cell!r}. Write it out on every row.")
        species = self._species(row, tidy(said.get("species", "")), said.get("genus")) or None
        if self.labelled and not species:
            self._problem(row, f"{files[0][0].name} has no species. Fill it in, or delete the row.")
        tree = self._tree(row, cells.get("tree", []))
        if not tree and (len(files) > 1 or len(self.columns.photos) > 1):
            tree = f"{Path(row.sheet).stem} row {row.number}"
        organ, split = self._organ(row, said.get("organ")), self._split(row, said.get("split"))
        is_scan = word_key(said.get("organ", "")) == "leafscan"
        if said.get("mask") and len(files) > 1:
            self._problem(row, "one mask cannot serve several photos. Give each photo a row.")
        mask = self._files(row, said["mask"])[0].source if said.get("mask") else None
        extra = _Others(row, self.columns.others)
        for file, organ_of_column in files:
            yield Photo(
                file.source,
                file.name,
                species=species,
                tree=tree,
                organ=organ_of_column or organ,
                split=split,
                type=said.get("type") or ("LeafScan" if is_scan else None),
                author=said.get("author") or None,
                collection=said.get("source") or None,
                mask=mask,
                extra=extra,
                row=row,
            )

    def _check_quotes(self, row: Row, cells: Sequence[object]) -> None:
        """Two stray quotation marks, or two ditto marks, make one valid cell of the rows between them."""
        if not row.delimiter or not ("\n" in row.packed or "\r" in row.packed):
            return
        for at, cell in enumerate(map(str, cells)):
            lines = [line.split(row.delimiter) for line in re.split(r"[\r\n]", cell)]
            if len(lines) > 1 and cell.count(row.delimiter) >= len(row.headings) - 1 > 0:
                parts = [text for line in lines if len(line) > 1 for text in map(str.strip, line) if text]
                lost = list(filter(self._is_photo, parts))
                if lost and not (at in self.columns.photos and lost == parts):  # which is a list of photos
                    self._problem(row, f"a quotation mark swallows the row of {lost[0]}. Take the mark away.")

    def _is_photo(self, text: str) -> bool:
        return bool(self.find(text)) or stem_and_suffix(text)[1] in PHOTO_SUFFIXES

    def _species(self, row: Row, name: str, genus: str | None) -> str:
        """With a column for the genus, that for the species may hold the epithet alone."""
        if genus is None or not name:
            return name
        whole = completed(genus, name)
        if self.labelled and not genus and name.islower() and " " not in name and self.genus_of:
            self._problem(row, f"{name!r} has no genus. Fill it in on every row.")
        first = self.genus_of.setdefault(word_key(whole), word_key(genus)) if genus else ""
        if self.labelled and first != word_key(genus) and " " not in whole:
            self._problem(row, f"{name!r} is in two genera. Join them with --column species=genus,species.")
        return whole

    def _files(self, row: Row, cell: str) -> list[File]:
        """A cell names one photo, or else several with commas, semicolons or bars between them."""
        found = {cell: self.find(cell)}
        if _BETWEEN_NAMES.search(cell):
            parts = {part: self.find(part) for part in _BETWEEN_NAMES.split(cell) if part}
            # Only the end of a path need fit, so a list of paths is found too: as its last photo.
            is_one = found[cell] and _BETWEEN_NAMES.search(found[cell][0].name)
            found = parts if any(parts.values()) and not is_one else found
        for name, files in found.items():
            if len(files) > 1:
                choices = some(files)
                self._problem(row, f"{name} could be any of {choices}. Write its folder or extension too.")
            elif files:
                number, other = self.first_mention.setdefault(files[0].name, (row.number, name))
                if other != name and not can_be_one_path(name, other, Path(self.sheet.name).parent):
                    self._problem(
                        row,
                        f"{name} and {other} (row {number}) both lead to {files[0]}. "
                        "Put the photos in the folders that the sheet names.",
                    )
            else:
                self.missing.append((row.number, name))
                files.append(File.at(path_in(name, Path(self.sheet.name).parent)))
        return [files[0] for files in found.values()]

    def _tree(self, row: Row, parts: list[str]) -> str | None:
        if any(parts) and not all(parts):
            empty = row.headings[self.columns.roles["tree"][parts.index("")]]
            self._problem(row, f"the tree's id lacks its {empty!r}. Fill it in on every row.")
        return "/".join(parts) if any(parts) else None

    def _organ(self, row: Row, word: str | None) -> str | None:
        try:
            return organ_named(word) if word and word_key(word) not in NO_ORGAN else None
        except DataError as error:
            self._problem(row, str(error))
            return None

    def _split(self, row: Row, word: str | None) -> str | None:
        split = split_in(word) if word else None
        if word and not split and self.labelled:
            self._problem(row, f"the split is {word!r}. Write train or test.")
        return split

    def _problem(self, row: Row, text: str) -> None:
        self.problems.append(f"Row {row.number}: {text}")


def _value(cell: object) -> str:
    return "" if is_missing(text := text_of(cell)) else text
