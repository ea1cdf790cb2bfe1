"""Photos in folders: what the folders' names, and the files beside a photo, say about it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs

from barkid.data.clef_xml import read_clef_xml
from barkid.data.doubts import are_epithets, doubt
from barkid.data.listing import File, Tell, stem_and_suffix
from barkid.data.names import NO_ORGAN, is_camera_folder, organ_in, split_in, tidy, with_genus, word_key
from barkid.data.problems import refuse, some
from barkid.data.records import Photo
from barkid.data.tables import SHEET_SUFFIXES
from barkid.errors import DataError

# Files that nobody would take for a photo, so that passing over them needs no note.
_PAPERWORK = {*SHEET_SUFFIXES, ".xml", ".xmp", ".aae", ".md", ".json", ".toml", ".html", ".pdf", ".barkid"}
_PAPERWORK_STEMS = {"readme", "license", "licence"}
_MASK_ENDINGS = ("-mask", "_mask")


@attrs.frozen
class _Place:
    """The names of the folders above a photo, apart from those that give its split or its organ."""

    labels: tuple[str, ...]
    split: str | None
    organ: str | None


@lru_cache(maxsize=256)
def _place(folders: tuple[str, ...], split_folders: frozenset[str] = frozenset()) -> _Place:
    labels, split, organ = [], None, None
    for name in folders:
        if name in split_folders:
            split = _split_among_words(name)
        elif organ_in(name):
            organ = organ_in(name)
        elif tidy(name):
            labels.append(name)
    return _Place(tuple(labels), split, organ)


def _split_among_words(name: str) -> str | None:
    splits = {split for word in re.split(r"[\W_]+", name) if (split := split_in(word))}
    return splits.pop() if len(splits) == 1 else None


def _split_folders(paths: set[tuple[str, ...]]) -> frozenset[str]:
    """Names such as `train` or `Bark101_test`, where folders for two splits lie side by side."""
    named = {
        path[: depth + 1] for path in paths for depth, name in enumerate(path) if _split_among_words(name)
    }
    splits: dict[tuple[str, ...], set[str | None]] = {}
    for path in named:
        splits.setdefault(path[:-1], set()).add(_split_among_words(path[-1]))
    return frozenset(path[-1] for path in named if len(splits[path[:-1]]) > 1)


class _Contents:
    """Sorts files into photos, with their masks and XML files, and the rest."""

    def __init__(self) -> None:
        self.lone_xml: list[File] = []
        self.passed_over: list[File] = []
        self.problems: list[str] = []

    def photos(self, folders: Iterable[list[File]]) -> Iterator[tuple[File, Photo, bool]]:
        """Each photo's file, what the files beside it say, and whether one of those is CLEF's XML."""
        for files in folders:
            stems = {file.stem for file in files if file.is_photo}
            xml = {file.stem: file for file in files if file.suffix == ".xml"}
            masks = {
                file.stem[:-5]: file
                for file in files
                if file.is_photo and file.stem.endswith(_MASK_ENDINGS) and file.stem[:-5] in stems
            }
            self.lone_xml += [file for stem, file in xml.items() if stem not in stems]
            for file in files:
                if not file.is_photo:
                    if file.suffix not in _PAPERWORK and file.stem not in _PAPERWORK_STEMS:
                        self.passed_over.append(file)
                elif masks.get(file.stem[:-5]) is not file:
                    described = self.described(xml[file.stem], file) if file.stem in xml else None
                    photo = described or Photo(file.source, file.name)
                    if file.stem in masks:
                        photo = attrs.evolve(photo, mask=masks[file.stem].source)
                    yield file, photo, described is not None

    def described(self, xml: File, photo: File) -> Photo | None:
        try:
            return read_clef_xml(xml, photo)
        except DataError as error:
            self.problems.append(str(error))
            return None

    def tell_of_others(self, tell: Tell) -> None:
        if self.passed_over:
            names = some(self.passed_over)
            tell(f"Left out what barkid cannot read as a photo: {names}. Export RAW photos as JPEG.")


def labelled_photos(root: Path, folders: Sequence[list[File]], levels: str | None, tell: Tell) -> list[Photo]:
    """The photos of a folder or zip that is named as DATA. Those whose species it does not give have none."""
    contents = _Contents()
    found = list(contents.photos(folders))
    if any(described for _, _, described in found) or not found:
        pairs = _with_lone_xml([(file, photo) for file, photo, _ in found], contents)
        refuse(str(root), contents.problems)
        split_folders = _split_folders({file.folders for file, _ in pairs})
        photos = [
            attrs.evolve(photo, split=_place(file.folders, split_folders).split or photo.split)
            for file, photo in pairs
        ]
    else:
        photos = _named_by_folders(root, [(file, photo) for file, photo, _ in found], levels, tell)
        if not any(photo.species for photo in photos):
            refuse(str(root), contents.problems)
    contents.tell_of_others(tell)
    return photos


def _with_lone_xml(pairs: list[tuple[File, Photo]], contents: _Contents) -> list[tuple[File, Photo]]:
    """CLEF gave out its test photos' species later, in a folder of XML files alone."""
    unnamed = {file.stem: at for at, (file, photo) in enumerate(pairs) if not photo.species}
    named = {file.stem for file, photo in pairs if photo.species}
    for xml in contents.lone_xml:
        absent = File.at(Path(xml.name).with_suffix(".jpg"), xml.folders)
        if not (photo := contents.described(xml, absent)):
            continue
        stem = stem_and_suffix(photo.extra.get("FileName", ""))[0] or xml.stem
        if stem in unnamed:
            file, _ = pairs[unnamed[stem]]
            pairs[unnamed[stem]] = file, attrs.evolve(photo, source=file.source, name=file.name)
        elif stem not in named:
            pairs.append((absent, photo))
    return pairs


def _named_by_folders(
    root: Path, pairs: Sequence[tuple[File, Photo]], levels: str | None, tell: Tell
) -> list[Photo]:
    paths = {file.folders for file, _ in pairs}
    split_folders = _split_folders(paths)
    places = {path: _place(_without_other_organs(path, paths), split_folders) for path in paths}
    roles = levels.split("/") if levels else _likely_levels(root, places, tell)
    if split_folders and levels and "species" in roles:
        _refuse_strays(root, places, roles.index("species"))
    if deep := sorted("/".join(path) for path, place in places.items() if place.labels[len(roles) :]):
        tell(f"In {root}, folders below {'/'.join(roles)} are not told apart: {some(deep)}.")
    own_name = "" if "species" in roles else _own_name(root)
    fields = {path: _fields(place, roles, own_name) for path, place in places.items()}
    named = [each for each in fields.values() if each["species"]]
    if not levels and are_epithets(genus := tidy(_own_name(root)), {tidy(each["species"]) for each in named}):
        for each in named:  # or Quercus/alba and Populus/alba, named together, would be one species
            each["species"] = with_genus(genus, each["species"])
    return [attrs.evolve(photo, **fields[file.folders]) for file, photo in pairs]


def _own_name(root: Path) -> str:
    return Path(os.path.abspath(root)).name if root.is_dir() else root.stem  # noqa: PTH100 (links keep their names)


def _without_other_organs(path: tuple[str, ...], paths: set[tuple[str, ...]]) -> tuple[str, ...]:
    """`other` is no organ beside `bark`, but a class beside `Oak`."""

    def beside_an_organ(depth: int) -> bool:
        return any(each[:depth] == path[:depth] and each[depth:] and organ_in(each[depth]) for each in paths)

    return tuple(
        name for depth, name in enumerate(path) if not (word_key(name) in NO_ORGAN and beside_an_organ(depth))
    )


def _likely_levels(root: Path, places: dict[tuple[str, ...], _Place], tell: Tell) -> list[str]:
    """Species and tree, inside any wrappers, unless the names speak against it."""
    wrappers = _wrappers([place.labels for place in places.values()])
    roles = [*["other"] * len(wrappers), "species", "tree"]
    if any(place.split for place in places.values()):
        _refuse_strays(root, places, len(wrappers))
    labels = {place.labels[len(wrappers) :] for place in places.values()}
    if reason := doubt(tidy(wrappers[-1] if wrappers else _own_name(root)), labels, len(wrappers)):
        raise DataError(
            f"In {root}, {reason} If they are species after all, pass --folders {'/'.join(roles)}.",
            code="ambiguous_folders",
        )
    if wrappers:
        tell(f"{root} holds only {'/'.join(wrappers)}, so the folders in that are taken as the species.")
    return roles


def _fields(place: _Place, roles: Sequence[str], own_name: str) -> dict[str, Any]:
    def named(role: str) -> list[str]:
        return [label for each, label in zip(roles, place.labels, strict=False) if each == role]

    species = own_name or " ".join(named("species"))
    return {
        "species": with_genus(" ".join(named("genus")), species) if species else None,
        "tree": "/".join(named("tree")) or None,
        "collection": "/".join(named("source")) or None,
        "organ": place.organ,
        "split": place.split,
    }


def _wrappers(labels: list[tuple[str, ...]]) -> list[str]:
    """The sole folders that are wrapped round those of the species."""
    wrappers: list[str] = []
    while True:
        inner = [path[len(wrappers) :] for path in labels if len(path) > len(wrappers)]
        if len({path[0] for path in inner}) != 1 or all(len(path) == 1 for path in inner):
            return wrappers
        wrappers.append(inner[0][0])


def _refuse_strays(root: Path, places: dict[tuple[str, ...], _Place], skip: int) -> None:
    """A folder beside train/ and test/ could be a species or a third split."""
    species = {place.labels[skip : skip + 1] for place in places.values() if place.split}
    strays = [
        "/".join(path)
        for path, place in places.items()
        if not place.split and place.labels[skip:] and place.labels[skip : skip + 1] not in species
    ]
    if strays:
        raise DataError(
            f"{root} has folders for train and test, and photos outside them in {some(sorted(strays))}. "
            "Move those into one of the two, or out of the way."
        )


def input_photos(
    folders: Iterable[list[File]], above: tuple[str, ...], organ: str | None, tell: Tell
) -> Iterator[Photo]:
    """The photos of a folder or zip that is named as INPUT. A tree is called by its path, after `above`.

    The user's `organ` wins over the folders' names.
    """
    contents = _Contents()
    for file, photo, described in contents.photos(folders):
        if described:
            yield photo
        else:
            place = _place(file.folders)
            tree = "/".join(above + place.labels)
            named = not is_camera_folder(tree.rpartition("/")[2])
            yield attrs.evolve(photo, tree=tree if tree and named else None, organ=organ or place.organ)
    for problem in contents.problems:
        tell(problem)
    contents.tell_of_others(tell)
