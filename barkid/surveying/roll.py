"""The photos that a survey is given, with their times, places and any ids of their trees."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import attrs

from barkid.data.finding import among, beside
from barkid.data.layout import Layout
from barkid.data.listing import list_files
from barkid.data.manifests import read_manifest
from barkid.data.names import is_camera_folder, word_key
from barkid.data.problems import some
from barkid.data.reading import read_inputs
from barkid.data.records import Photo
from barkid.data.trees import group_by_tree
from barkid.errors import DataError
from barkid.photos.capture import Capture, read_capture
from barkid.surveying.columns import capture_in, has_unread_position, text_in, time_in
from barkid.surveying.grouping import metres, middle
from barkid.surveying.record import relative_name

log = logging.getLogger("barkid")

_MADE_BY_A_PROGRAM = re.compile(
    r"(19|20)\d\d([-_. ]?(0[1-9]|1[0-2]))([-_. ]?[0-3]\d|_[_a-z])?"
    r"|(whatsapp|telegram|signal|messenger)( images)?|sent|screenshots?|downloads?|pictures|photos|images",
    re.IGNORECASE,
)
_FEW, _MANY, _FAR_METRES = 12, 50, 100


@attrs.define(eq=False, slots=False)
class Entry:
    """`name` is the photo's path from the survey's folder. `tree` is the id that the user gave, if any."""

    photo: Photo
    name: str
    tree: GivenTree | None = None

    @cached_property
    def _header(self) -> tuple[Capture, str]:
        return read_capture(self.photo.source)

    @property
    def mark(self) -> str:
        return self._header[1]

    @cached_property
    def capture(self) -> Capture:
        cells: dict[str, object] = {word_key(key): text for key, text in self.photo.extra.items()}
        if (row := self.photo.row) and text_in(cells, "time") and not time_in(cells):
            log.info(
                "Some times in %s are not written as 2027-05-31 14:05, so the photos' own count.", row.sheet
            )
        if row and has_unread_position(cells):
            log.info("Some positions in %s are not in decimal degrees, so the photos' own count.", row.sheet)
        return capture_in(cells, self._header[0]) if row else self._header[0]


@attrs.define(eq=False)
class GivenTree:
    id: str
    entries: list[Entry]
    is_folder: bool


def read_roll(inputs: Sequence[Path], sheet: Path, layout: Layout, subfolders: bool | None) -> list[Entry]:
    """Each photo once. No photo is opened. An id holds within its own input only."""
    entries: dict[str, Entry] = {}
    for path in inputs:
        photos = _read(path, layout)
        own = [Entry(photo, relative_name(photo.name, sheet)) for photo in photos]
        own = [entry for entry in own if entries.setdefault(entry.name, entry) is entry]
        for name, members in _by_id([entry for entry in own if entry.photo.tree]):
            is_folder = not (members[0].photo.row or layout.tree_pattern)
            if not (is_folder and (subfolders is False or (subfolders is None and _is_a_store(name)))):
                tree = GivenTree(name, members, is_folder and subfolders is None)
                for entry in members:
                    entry.tree = tree
    return list(entries.values())


def _read(path: Path, layout: Layout) -> list[Photo]:
    if not path.exists():
        raise DataError(f"There is no {path}. Name a folder of photos.", code="input_missing")
    if is_field_log(path):
        files = list(chain.from_iterable(list_files(path, log.info)))
        manifest = next(file for file in files if file.stem == "manifest")
        return read_manifest(manifest, layout, among(files, beside(path)), log.info, labelled=False)
    photos = list(read_inputs([path], layout))
    # A file name that the pattern does not fit stands for its own id there.
    return [attrs.evolve(each, tree=None) if each.tree == each.name else each for each in photos]


def is_field_log(path: Path) -> bool:
    """A zip of photos with a `manifest.csv`, as the phone's page saves it."""
    if path.suffix.casefold() != ".zip" or not path.is_file():
        return False
    files = chain.from_iterable(list_files(path, log.info))
    return any(file.stem + file.suffix == "manifest.csv" for file in files)


def _by_id(entries: Sequence[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """A species may stand on one of a tree's rows only. One id with two species is two trees."""
    by_source = {id(entry.photo.source): entry for entry in entries}
    for photos in group_by_tree(attrs.evolve(entry.photo, species=None) for entry in entries):
        members = [by_source[id(photo.source)] for photo in photos]
        several = len({entry.photo.species for entry in members} - {None}) > 1
        parts = defaultdict(list)
        for entry in members:
            parts[several and entry.photo.species].append(entry)
        yield from ((str(photos[0].tree), part) for part in parts.values())


def _is_a_store(folder: str) -> bool:
    last = folder.rpartition("/")[2]
    return bool(is_camera_folder(last) or _MADE_BY_A_PROGRAM.fullmatch(last))


def release_walks(entries: Sequence[Entry], rows_of: dict[str, int]) -> None:
    """Take the id from folders that hold a whole walk, not a tree. `rows_of` are the photos surveyed earlier."""
    walks = []
    for tree in dict.fromkeys(entry.tree for entry in entries):
        if tree and tree.is_folder and len(tree.entries) > _FEW and _is_a_walk(tree, rows_of):
            walks.append(tree.id)
            for entry in tree.entries:
                entry.tree = None
    if walks:
        log.info(
            "These folders hold more than one tree would, so their photos are grouped by time and position: %s. "
            "If each is one tree, pass --subfolders.",
            some(walks),
        )


def _is_a_walk(tree: GivenTree, rows_of: dict[str, int]) -> bool:
    if len(tree.entries) > _MANY or len({rows_of.get(entry.name) for entry in tree.entries} - {None}) > 2:
        return True
    captures = [entry.capture for entry in tree.entries if entry.name not in rows_of]
    centre = middle(captures)
    far = [
        each for each in captures if centre and each.position and metres(centre, each.position) > _FAR_METRES
    ]
    return len(far) > 2
