"""Make a survey, add to one, or write one in another format."""

import logging
import os
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import attrs

from barkid.data.layout import Layout
from barkid.data.numbers import number_columns
from barkid.data.records import Photo
from barkid.errors import BarkidError, DataError, OutputError, PhotoError
from barkid.files import StrPath, check_output, is_device
from barkid.model import Model, Outcome
from barkid.outputs import Kind, Output
from barkid.pipeline.prediction import Failure
from barkid.runtime.pool import Progress
from barkid.surveying.columns import TIME_AND_PLACE, WIDTHS, Cells, Counts, is_tree, photos_in, text_in
from barkid.surveying.converting import convert, refuse_losses, tree_values
from barkid.surveying.darwin_core import occurrence_lines
from barkid.surveying.grouping import Limits
from barkid.surveying.opening import find_survey, new_survey, open_survey
from barkid.surveying.record import Record
from barkid.surveying.rerun import News, find_news, rows_of_photos
from barkid.surveying.roll import Entry, read_roll, release_walks
from barkid.surveying.sheet import SUFFIXES, Sheet, column_key, refuse_if_open
from barkid.surveying.trees import MOST_PHOTOS, Namer, entries_of, rename_photos
from barkid.taxa.languages import language
from barkid.taxa.restricting import allowed_species

log = logging.getLogger("barkid")

SURVEY, OCCURRENCES = Kind("a survey", SUFFIXES), Kind("occurrences", (".csv",))


@attrs.frozen
class Survey:
    """What `survey` has written.

    Attributes:
        trees: each row's cells by their headings, with `photos` as a list.
        added: how many of the trees are new.
        counts: for `species`, `genus` and `family`, each name with its common name and its number of trees.
        errors: a message for each photo that could not be read.
    """

    trees: list[Cells]
    added: int
    counts: Counts
    errors: list[str]


def survey(
    inputs: StrPath | Iterable[StrPath],
    output: StrPath,
    model: Model | StrPath | None = None,
    *,
    species: Iterable[str] | None = None,
    lang: str | None = None,
    layout: Layout | None = None,
    pause: float | None = None,
    subfolders: bool | None = None,
    restore: bool = False,
    darwin_core: bool = False,
    force: bool = False,
    workers: int | None = None,
    scheduler: str = "processes",
    progress: Progress | None = None,
) -> Survey:
    """Group photos into trees, name them, and write a row for each to an .xlsx, .csv or .geojson file.

    If `output` is a survey already, only new photos are read and added. If the one input is a survey, it is
    written in the format of `output`. `pause` is the most seconds between two photos of a tree. `subfolders` says
    whether each is one tree, and `restore` brings back deleted rows. Notes go to the logger `barkid`.
    """
    paths = [Path(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    path = Path(output)
    if pause is not None and not pause > 0:
        raise BarkidError(f"The pause must be over 0 seconds, not {pause}.")
    check_output(path, paths)
    refuse_if_open(path)
    source = find_survey(paths[0]) if len(paths) == 1 else None
    old = None if source or darwin_core else _earlier(path, force)
    target = None if old else _claim(path, paths, darwin_core, force)
    home = source or old
    record = Record.of(home.path) if home else Record()
    if old and record.species and species is None:
        log.warning("The last run was limited by --species, and this one is not. Pass it each time.")
    namer = _namer(record, home.path if home else path, model, species, lang)

    if source:
        refuse_losses(source, darwin_core=darwin_core)
        sheet, errors = source if darwin_core else convert(source, path, namer), []
    else:
        entries = read_roll(paths, path, layout or Layout(), subfolders)
        check_output(path, (each.photo.source for each in entries if isinstance(each.photo.source, Path)))
        news = find_news(entries, old, record, restore=restore) if old else News(entries, {})
        known = {news.moved.get(name) or name: row for name, row in rows_of_photos(old).items()}
        release_walks(news.entries, known)
        photos = [entry.photo for entry in news.entries]
        predicted = namer.model.predict_many(photos, workers=workers, scheduler=scheduler, progress=progress)
        outcomes = dict(zip(news.entries, predicted, strict=True))
        errors = [each.error for each in outcomes.values() if isinstance(each, Failure)]
        if not old and len(errors) == len(outcomes):
            raise errors[0] if errors else PhotoError("No photos were given.")
        if old and not old.is_unchanged():  # the user has worked on while the photos were read
            old = open_survey(path)
        sheet = old or new_survey(path, namer.names, _own_headings(photos))
    before = sum(map(is_tree, sheet.rows.values()))
    if not source:
        _follow(sheet, record, news.moved)
        _add(sheet, record, namer, outcomes, Limits() if pause is None else Limits(pause=pause))

    sheet.summarise(counts := namer.counts(sheet))
    if target:
        with target.writing() as temporary:
            lines = occurrence_lines(sheet.rows.values(), namer)
            temporary.write_bytes("".join(lines).encode(errors="replace") if darwin_core else sheet.content())
    elif sheet.is_edited:
        sheet.save()
    if not (source or darwin_core or is_device(path)):
        record.save(path)
    trees = [tree_values(cells) for cells in sheet.rows.values() if is_tree(cells)]
    return Survey(trees, len(trees) - before, counts, list(map(str, errors)))


def _earlier(path: Path, force: bool) -> Sheet | None:
    try:
        return find_survey(path)
    except DataError:
        if force:
            return None
        raise


def _claim(path: Path, inputs: Sequence[Path], darwin_core: bool, force: bool) -> Output:
    kind = OCCURRENCES if darwin_core else SURVEY
    if path.suffix.casefold() not in kind.suffixes:
        raise OutputError(
            f"Cannot write {kind.name} as {path}. End its name in {' or '.join(kind.suffixes)}.",
            code="output_format",
        )
    return Output(path, kind, inputs, force=force)


def _namer(
    record: Record,
    sheet: Path,
    model: Model | StrPath | None,
    species: Iterable[str] | None,
    lang: str | None,
) -> Namer:
    loaded = record.load_model(model, sheet)
    allowed = allowed_species(species, loaded.species, loaded.taxa)
    record.species = None if allowed is None else sorted(allowed)
    record.lang = language(lang or record.lang, loaded.taxa)
    return Namer(loaded, record.species, record.lang)


def _own_headings(photos: Sequence[Photo]) -> list[str]:
    """Of the sheets among the inputs, whose columns are carried over."""
    headings = dict.fromkeys(heading for photo in photos if photo.row for heading in photo.extra)
    return [heading for heading in headings if column_key(heading) not in WIDTHS]


def _follow(sheet: Sheet, record: Record, moved: dict[str, str | None]) -> None:
    for number, cells in sheet.rows.items():
        if not moved.keys().isdisjoint(photos_in(cells)):
            rename_photos(sheet, number, moved)
    record.photos = {new: known for name, known in record.photos.items() if (new := moved.get(name, name))}


def _add(sheet: Sheet, record: Record, namer: Namer, outcomes: dict[Entry, Outcome], limits: Limits) -> None:
    rows, ids = rows_of_photos(sheet), {text_in(cells, "tree") for cells in sheet.rows.values()}
    record.pass_over([*ids, *(entry.tree.id for entry in outcomes if entry.tree)])
    photos = [entry.photo for entry in outcomes]
    numbers = number_columns(photos)
    for heading in _own_headings(photos):
        sheet.add_column(heading)
    for entries in namer.group(outcomes, limits):
        given, own = entries[0].tree, [outcomes[entry] for entry in entries]
        number = (
            next((rows[each.name] for each in given.entries if each.name in rows), None) if given else None
        )
        if number and len(earlier := entries_of(sheet, number)) + len(entries) <= MOST_PHOTOS:
            again = namer.model.try_predict([entry.photo for entry in earlier])
            cells = namer.cells([*earlier, *entries], [*again, *own])
            placed = [heading for heading in TIME_AND_PLACE if text_in(sheet.rows[number], heading)]
            cells = namer.fresh(cells, sheet.rows[number])
            sheet.put(number, {heading: cell for heading, cell in cells.items() if heading not in placed})
        else:
            name = _unused(given.id, ids) if given else record.new_id()
            ids.add(name)
            sheet.append(_carried(entries, numbers) | namer.cells(entries, own) | {"tree": name})
        record.photos |= {entry.name: (entry.mark, entry.capture.clock) for entry in entries}


def _unused(name: str, taken: set[str]) -> str:
    return next(each for n in count(1) if (each := f"{name} ({n})" if n > 1 else name) not in taken)


def _carried(entries: Sequence[Entry], numbers: dict[tuple[str, str], dict[object, float]]) -> Cells:
    """The user's species and own cells, each from the first of a tree's rows that has one."""
    cells: Cells = {}
    for photo in (entry.photo for entry in reversed(entries)):
        if row := photo.row:
            for heading, cell in zip(row.headings, row.cells, strict=False):
                if heading in photo.extra and column_key(heading) not in WIDTHS and cell not in ("", None):
                    cells[heading] = numbers.get((row.sheet, heading), {}).get(cell, cell)
            cells |= {"species": photo.species} if photo.species else {}
    return cells
