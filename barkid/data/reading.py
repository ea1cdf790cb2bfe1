"""Read whatever users name as DATA or INPUT."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import attrs

from barkid.data.answer_sheets import is_log
from barkid.data.finding import among, beside
from barkid.data.folders import input_photos, labelled_photos
from barkid.data.in_memory import changed, checked
from barkid.data.layout import Layout
from barkid.data.listing import MAX_DEPTH, File, Tell, is_listable, list_files
from barkid.data.manifests import read_manifest
from barkid.data.names import (
    VALIDATION,
    organ_in,
    shown_spellings,
    species_key,
)
from barkid.data.problems import some
from barkid.data.records import DataSet, Photo
from barkid.data.tables import SHEET_SUFFIXES
from barkid.data.urls import refuse_export_folders
from barkid.errors import DataError
from barkid.files import StrPath
from barkid.taxa.labels import match_labels
from barkid.taxa.user_names import Names, read_names

__all__ = ["Data", "Layout", "read_data", "read_inputs"]

log = logging.getLogger("barkid")

Data = DataSet | StrPath | Sequence[DataSet | Photo | StrPath]

_LAYOUTS = (
    "Put the photos in a folder for each species, or name a manifest with the columns path and species."
)


def read_data(
    data: Data, layout: Layout | None = None, *, needs_species: bool = True, names: Names = None
) -> DataSet:
    """One labelled data set, from one or several folders, zips, manifests, data sets or `Photo`s.

    Without `needs_species`, photos that have none are kept. Labels that name one species become one, and `names`
    is a sheet of further names.
    """
    layout = layout or Layout()
    given = [data] if isinstance(data, str) or not isinstance(data, Iterable) else list(data)
    parts = [_part(each, layout, needs_species) for each in given]
    photos = [
        changed(photo, dataset=photo.dataset or _name_of(each, number, len(given)))
        for number, (each, part) in enumerate(zip(given, parts, strict=True), 1)
        for photo in part.photos
    ]
    if not photos:
        raise DataError(f"No photos were given. {_LAYOUTS}")
    if layout.tree_pattern and (misfits := [each.name for each in photos if not layout.tree_in(each.name)]):
        raise DataError(f"The tree pattern '{layout.tree_pattern}' finds no id in {some(misfits)}.")
    if needs_species and (unnamed := [photo.name for photo in photos if not photo.species]):
        raise DataError(f"These photos have no species: {some(unnamed)}. Give each one, or leave it out.")
    matches = match_labels([photo.species for photo in photos if photo.species], (), read_names(names))
    shown = matches.mapping
    if len(set(shown.values())) == len(shown) and all(isinstance(each, DataSet | Photo) for each in given):
        shown = {name: name for name in shown}  # a program finds its own labels in the answers
    return DataSet(
        tuple(
            changed(
                photo,
                species=shown.get(photo.species or ""),
                tree=layout.tree_in(photo.name) or photo.tree,
                organ=photo.organ or layout.organ,
            )
            for photo in photos
        ),
        (*(note for part in parts for note in part.notes), *matches.notes),
        tuple(file for part in parts for file in part.files),
    )


def _name_of(given: object, number: int, among: int) -> str | None:
    if isinstance(given, str | os.PathLike):
        return Path(given).as_posix()
    return f"data set {number}" if isinstance(given, DataSet) and among > 1 else None


def _part(given: object, layout: Layout, labelled: bool) -> DataSet:
    if isinstance(given, str | os.PathLike):
        return _read_one(Path(given), layout, labelled)
    dataset = DataSet((given,)) if isinstance(given, Photo) else given
    if not isinstance(dataset, DataSet):
        raise DataError(f"A {type(given).__name__} is no data set. Pass paths, DataSets or barkid.Photos.")
    notes = list(dataset.notes)
    photos = _with_two_splits([checked(photo) for photo in dataset.photos], "the data set", notes.append)
    return DataSet(tuple(photos), tuple(notes), dataset.files)


def _read_one(path: Path, layout: Layout, labelled: bool) -> DataSet:
    notes: list[str] = []
    if is_listable(path):
        photos, files = _read_folder(path, layout, labelled, notes)
    elif File.at(path).is_photo:
        raise DataError(f"{path} is one photo, not a data set. {_LAYOUTS}")
    else:
        photos, files = _read_sheet(File.at(path), layout, notes.append, labelled=labelled), [path]
    if layout.photo_folder and layout.photo_folder.is_file():
        files.append(layout.photo_folder)
    return DataSet(tuple(_with_two_splits(photos, path, notes.append)), tuple(notes), tuple(files))


def _read_sheet(sheet: File, layout: Layout, tell: Tell, *, labelled: bool) -> list[Photo]:
    find = beside(Path(sheet.name).parent)
    folder = layout.photo_folder or (None if isinstance(sheet.source, Path) else sheet.source.archive)
    if folder:
        find = among(chain.from_iterable(list_files(folder, tell)), find)
    return read_manifest(sheet, layout, find, tell, labelled=labelled)


def _read_folder(
    root: Path, layout: Layout, labelled: bool, notes: list[str]
) -> tuple[list[Photo], list[Path]]:
    folders = list(list_files(root, notes.append))
    files = [] if root.is_dir() else [root]
    on_folders: list[str] = []
    sheets = [file for file in next(filter(None, folders), []) if file.suffix in (".csv", ".xlsx")]
    sheets = [sheet for sheet in sheets if sheet.stem == "manifest"] or sheets
    sheet = sheets[0] if len(sheets) == 1 and not layout.folders else None
    doubt = None
    try:
        photos = labelled_photos(root, folders, layout.folders, on_folders.append)
    except DataError as error:
        if error.code != "ambiguous_folders":
            raise
        photos, doubt = [], error
    species = {species_key(photo.species) for photo in photos if photo.species}
    needed = layout.columns or (labelled and len(species) < 2 and not doubt) or (sheet and is_log(sheet))
    if sheet and (needed or doubt or sheet.stem == "manifest"):
        on_sheet = [f"The species are read from {sheet.name}."]
        with suppress(*[] if needed else [DataError]):  # it may be a sheet about something else
            rows = _read_sheet(sheet, layout, on_sheet.append, labelled=labelled)
            named = {species_key(photo.species) for photo in rows if photo.species}
            if needed or (named and species.isdisjoint(named)):
                notes += on_sheet
                return rows, files or [Path(sheet.name)]
    if doubt and labelled:
        raise doubt
    if doubt:  # a sheet to fill in starts with no species
        notes.append(str(doubt))
        photos = labelled_photos(root, folders, "other/" * MAX_DEPTH + "species", on_folders.append)
    notes += on_folders
    if layout.columns and not sheets:
        notes.append(f"{root} is no sheet, so --column does not apply to it.")
    if sheets:
        notes.append(
            f"{root} is read as a folder. To go by a sheet in it, name that instead: {some(sheets)}."
        )
    if not photos or (labelled and not species):
        refuse_export_folders([] if photos else [root])
        problem = f"No photo in {root} has a species." if photos else f"There are no photos in {root}."
        raise DataError(" ".join([problem, _LAYOUTS, *notes]))
    if labelled and (loose := [photo.name for photo in photos if not photo.species]):
        notes.append(f"Left out the photos that have no species: {some(loose)}.")
        photos = [photo for photo in photos if photo.species]
    organs = {photo.organ for photo in photos}
    if layout.organ and None not in organs and not any(photo.extra for photo in photos):
        if len(organs) > 1:
            raise DataError(
                f"The folders of {root} name several organs. Drop --organ, or name one organ's photos."
            )
        photos = [attrs.evolve(photo, organ=layout.organ) for photo in photos]
    return list(_with_organ(photos, root, layout)), files


def _with_organ(photos: Iterable[Photo], root: Path, layout: Layout) -> Iterator[Photo]:
    """The name of the folder itself is the last thing to go by."""
    organ = layout.organ or organ_in(root.stem)
    return (attrs.evolve(photo, organ=organ) if organ and not photo.organ else photo for photo in photos)


def _with_two_splits(photos: list[Photo], path: object, tell: Tell) -> list[Photo]:
    splits = {photo.split for photo in photos}
    if VALIDATION not in splits:
        return photos
    split = "train" if "test" in splits else "test"
    tell(f"The validation photos of {path} count as {split}.")
    return [attrs.evolve(photo, split=split) if photo.split == VALIDATION else photo for photo in photos]


def read_inputs(paths: Sequence[StrPath], layout: Layout | None = None) -> Iterator[Photo]:
    """The photos to identify, in the order given. Notes go to the logger `barkid`, at the level INFO.

    Sheets and zips are read at once, so that a wrong one fails before any work; folders as they are reached.
    """
    layout = layout or Layout()
    given = [Path(path) for path in paths]
    several_folders = sum(map(is_listable, given)) > 1
    sources = [_inputs(path, layout, several_folders) for path in given]
    return _laid_out(chain.from_iterable(sources), layout, given)


def _inputs(path: Path, layout: Layout, several_folders: bool) -> Iterable[Photo]:
    file = File.at(path)
    if path.suffix.casefold() in {".zip", *SHEET_SUFFIXES} and not os.path.exists(path):  # noqa: PTH110
        return [Photo(path, file.name)]
    if is_listable(path):
        own = path.parent if organ_in(path.stem) else path
        above = (own.as_posix(),) if several_folders and own.name else ()
        return _with_organ(input_photos(list_files(path, _log), above, layout.organ, _log), path, layout)
    if file.suffix not in SHEET_SUFFIXES:
        return [Photo(path, file.name)]
    try:
        photos = _read_sheet(file, layout, _log, labelled=False)
    except DataError as error:
        if file.suffix != ".txt":
            raise
        _log(str(error))
        return [Photo(path, file.name)]  # such as the notes that `photos/*` sweeps up
    shown = shown_spellings(photo.species for photo in photos if photo.species)
    return [changed(photo, species=shown.get(photo.species or "")) for photo in photos]


def _laid_out(photos: Iterable[Photo], layout: Layout, given: Sequence[Path]) -> Iterator[Photo]:
    count, misfits = 0, []
    for photo in photos:
        count += 1
        tree = layout.tree_in(photo.name)
        if layout.tree_pattern and not tree:
            misfits.append(photo.name)
            tree = photo.tree or photo.name
        elif tree and photo.tree and not photo.species and not photo.row:
            tree = f"{photo.tree}/{tree}"  # tree 1 in two species' folders is two trees
        yield attrs.evolve(photo, tree=tree or photo.tree, organ=photo.organ or layout.organ)
    if misfits:
        _log(f"The tree pattern '{layout.tree_pattern}' finds no id in {some(misfits)}.")
    if given and not count:
        refuse_export_folders(given)
        raise DataError(f"There are no photos in {some(given)}.")


def _log(note: str) -> None:
    log.info("%s", note)
