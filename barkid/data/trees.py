"""Which of the photos to identify are of one tree."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath

import attrs

from barkid.data.names import is_camera_folder, word_key
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.files import StrPath

_MOST_NAMED_OF_A_TREE = 12  # more are a shell's `*`, not a choice
_PLOT = re.compile(
    r"((sub)?plot|site|stand|transect|quadrat|parcel(le|a)?|compartment|block|location|locality|area|forest|wood"
    r"|park|street|placette|(probe)?fläche|bestand|standort|abteilung|rodal|sitio) ?(id|no|nr|number|name|code)?\.?"
)


def group_by_tree(photos: Iterable[Photo], named: Iterable[StrPath] = ()) -> list[list[Photo]]:
    """The photos of each tree, in order of first mention, for `Model.identify_many`.

    An id that several sheets or plots use gets their names before it. A sheet's row with no id is a tree of its
    own, and all other photos with none are one tree. Those in a camera's folder must be among the `named` files.
    """
    trees: dict[Hashable, list[Photo]] = defaultdict(list)
    for photo in _with_unique_ids(list(photos)):
        trees[(photo.species, photo.tree) if photo.tree else photo.row].append(photo)
    _refuse_a_camera_roll(trees.get(None, []), set(map(Path, named)))
    return list(trees.values())


def _with_unique_ids(photos: Sequence[Photo]) -> Iterator[Photo]:
    places = list(_places(photos))
    used: dict[Hashable, set[str]] = defaultdict(set)
    for photo, place in zip(photos, places, strict=True):
        for heading, value in place.items():
            used[photo.species, photo.tree, heading].add(word_key(value))
    spelled: dict[str, str] = {}
    for photo, place in zip(photos, places, strict=True):
        above = [
            spelled.setdefault(word_key(value), value)
            for heading, value in place.items()
            if value and len(used[photo.species, photo.tree, heading]) > 1
        ]
        yield attrs.evolve(photo, tree="/".join([*above, photo.tree])) if above and photo.tree else photo


def _places(photos: Sequence[Photo]) -> Iterator[dict[str, str]]:
    """Each photo's sheet and plot. A plot is often written on its first row only."""
    place: dict[str, str] = {}
    headings: list[str] = []
    for photo in photos:
        sheet = photo.row.sheet if photo.row else ""
        if place.get("") != sheet:
            place, headings = {"": sheet}, [each for each in photo.extra if _PLOT.fullmatch(word_key(each))]
        place = place | {each: photo.extra[each] for each in headings if photo.extra.get(each)}
        yield place


def _refuse_a_camera_roll(loose: Sequence[Photo], named: set[Path]) -> None:
    roll = [photo for photo in loose if is_camera_folder(PurePath(photo.name).parent.name)]
    chosen = len(roll) <= _MOST_NAMED_OF_A_TREE and all(Path(photo.name) in named for photo in roll)
    if len(loose) > 1 and not chosen:
        raise DataError(
            f"{PurePath(roll[0].name).parent} is a camera's folder, which does not say which photos are of one "
            "tree. Drop --per-tree, or tell the trees by subfolders, --tree-pattern or a sheet.",
            code="ambiguous_trees",
        )
