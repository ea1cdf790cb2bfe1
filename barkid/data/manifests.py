"""Manifests and field sheets: a row for each photo, or a row for each tree."""

import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from barkid.data.columns import Columns, find_columns, known_headings
from barkid.data.finding import Finder, path_in
from barkid.data.layout import Layout
from barkid.data.listing import File, Tell
from barkid.data.names import organ_named, split_in, tidy, word_key
from barkid.data.problems import refuse, some
from barkid.data.records import Photo, Row
from barkid.data.tables import read_table, text_of
from barkid.data.urls import refuse_export_sheet, refuse_only_urls
from barkid.errors import DataError

_BETWEEN_NAMES = re.compile(r"\s*[,;\n]\s*")
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "-", "?", "\u2013", "\u2014"}


def read_manifest(file: File, layout: Layout, find: Finder, tell: Tell, *, labelled: bool) -> list[Photo]:
    """The photos in the order of the rows. With `labelled`, each needs a species."""
    table = read_table(file, known_headings(layout.columns), tell)
    refuse_export_sheet(file.name, table.headings, layout)
    columns = find_columns(file.name, table.headings, layout.columns, labelled, tell)
    headings = table.headings
    if table.is_workbook:  # a remark may stand in a column with no heading
        headings += ("",) * (max(map(len, table.rows.values())) - len(headings))
    reader = _RowReader(file, columns, find, labelled)
    photos: list[Photo] = []
    idle: list[Row] = []
    for number, cells in table.body().items():
        row = Row(file.name, number, headings, (*cells, *[None] * (len(headings) - len(cells))))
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

    def photos(self, row: Row) -> Iterator[Photo]:
        if len(row.cells) > len(row.headings):
            self._problem(
                row, 'there are more cells than headings. Put "quotes" round text with a separator in it.'
            )
            return
        texts = [text_of(cell) for cell in row.cells]
        files = [
            (file, organ)
            for at, organ in self.columns.photos.items()
            if _value(texts[at])
            for file in self._files(row, texts[at])
        ]
        if not files:
            self.without_photo.append(row.number)
            return
        cells = {role: [_value(texts[at]) for at in each] for role, each in self.columns.roles.items()}
        said = {role: " ".join(values).strip() for role, values in cells.items()}
        species = tidy(said.get("species", "")) or None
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
        extra = {heading: texts[at] for heading, at in self.columns.others.items()}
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

    def _files(self, row: Row, cell: str) -> list[File]:
        """A cell names one photo, or else several with commas or semicolons between them."""
        found = {cell: self.find(cell)}
        if not found[cell] and _BETWEEN_NAMES.search(cell):
            parts = {part: self.find(part) for part in _BETWEEN_NAMES.split(cell) if part}
            found = parts if any(parts.values()) else found
        for name, files in found.items():
            if len(files) > 1:
                choices = some(files)
                self._problem(row, f"{name} could be any of {choices}. Write its folder or extension too.")
            if not files:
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
            return organ_named(word) if word else None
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


def _value(text: str) -> str:
    """R, pandas and people all have their ways to write that there is none."""
    return "" if text.casefold() in _NO_VALUE else text
