"""Look a data set over for what would spoil training or flatter its scores."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, Unpack

import attrs

from barkid.data.grouping import group_photos
from barkid.data.names import species_key
from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.files import StrPath
from barkid.mislabelled import DoubtedLabel, doubted_labels
from barkid.model import Model, load
from barkid.photos.likeness import Fingerprint
from barkid.pipeline.grouped import fingerprints
from barkid.recipes.registry import default_registry
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions

_SHORTEST_WITH_TYPO = 6
_AUTHOR = re.compile(r"(?<=\w) (\(.*|[A-Z]\w*\..*|L)$")


@attrs.frozen
class SpeciesCount:
    """`trees` counts tree ids, and `groups` the sets of photos that evaluation keeps on one side."""

    species: str
    photos: int
    trees: int
    groups: int
    test_photos: int


@attrs.frozen
class Unreadable:
    photo: str
    reason: str


@attrs.frozen
class Duplicates:
    """Copies of one photo, and the species of each. They are `exact` if all are the same file."""

    photos: tuple[str, ...]
    species: tuple[str, ...]
    exact: bool
    on_both_sides: bool

    @property
    def under_two_species(self) -> bool:
        return len(set(self.species)) > 1


@attrs.frozen
class SharedTree:
    """A tree with photos on both sides of the split."""

    species: str
    tree: str
    train_photos: int
    test_photos: int


@attrs.frozen(kw_only=True)
class Findings:
    """What `check` found. Files that cannot be read are counted nowhere but in `unreadable`.

    `test_photos_like_training` are those that only duplicates and bursts tie to a training photo.
    `doubted` and `not_in_model` are empty without a model.
    """

    species: tuple[SpeciesCount, ...]
    unreadable: tuple[Unreadable, ...]
    duplicates: tuple[Duplicates, ...]
    trees_on_both_sides: tuple[SharedTree, ...]
    test_photos_like_training: tuple[str, ...]
    similar_names: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    doubted: tuple[DoubtedLabel, ...] = ()
    not_in_model: tuple[str, ...] = ()

    @property
    def photos(self) -> int:
        return sum(count.photos for count in self.species)

    @property
    def test_photos_sharing_a_tree(self) -> int:
        return sum(tree.test_photos for tree in self.trees_on_both_sides)

    def to_dict(self) -> dict[str, Any]:
        """What `barkid check --format json` prints."""
        return {
            "photos": self.photos,
            "test_photos_sharing_a_tree": self.test_photos_sharing_a_tree,
            **attrs.asdict(self),
            "under_two_species": [attrs.asdict(each) for each in self.duplicates if each.under_two_species],
        }


def check(data: Data, model: Model | StrPath | None = None, **options: Unpack[RunOptions]) -> Findings:
    """Read every photo of one data set or a list of them, and report what is amiss.

    With a `model`, or its file, also list the photos whose label it doubts, most doubtful first.
    """
    model = model if model is None or isinstance(model, Model) else load(model)
    dataset = read_data(data, names=model.taxa if model else None)
    with RunContext.open(model.recipe.registry if model else default_registry(), options) as context:
        read = dict(zip(dataset.photos, fingerprints(dataset.photos, context), strict=True))
        prints = {photo: found for photo, found in read.items() if isinstance(found, Fingerprint)}
        photos = list(prints)
        doubted, not_in_model = doubted_labels(model, photos, context) if model else ((), ())
    groups = group_photos(photos, list(prints.values()))
    group_of = dict(zip(photos, groups.numbers.tolist(), strict=True))
    trees = _sets(photos, [photo.tree and (photo.species, photo.tree) for photo in photos])
    shared = [tree for tree in trees if tree[0].tree and _on_both_sides(tree)]
    explained = {photo for tree in shared for photo in tree}
    trained_on = {group_of[photo] for photo in photos if photo.split != "test"}
    return Findings(
        species=_counts(photos, group_of),
        unreadable=tuple(
            Unreadable(photo.name, str(error).removeprefix(f"{photo.name}: "))
            for photo, error in read.items()
            if isinstance(error, PhotoError)
        ),
        duplicates=tuple(
            Duplicates(
                tuple(photo.name for photo in copies),
                tuple(str(photo.species) for photo in copies),
                exact=len({prints[photo].digest for photo in copies}) == 1,
                on_both_sides=_on_both_sides(copies),
            )
            for copies in _sets(photos, groups.copies.tolist())
            if len(copies) > 1
        ),
        trees_on_both_sides=tuple(
            SharedTree(str(tree[0].species), str(tree[0].tree), len(tree) - _tests(tree), _tests(tree))
            for tree in shared
        ),
        test_photos_like_training=tuple(
            photo.name
            for photo in photos
            if photo.split == "test" and group_of[photo] in trained_on and photo not in explained
        ),
        similar_names=tuple(similar_names({str(photo.species) for photo in dataset.photos})),
        notes=(*dataset.notes, *groups.notes),
        doubted=doubted,
        not_in_model=not_in_model,
    )


def similar_names(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs that differ only by an author, accents, spacing, or one wrong, missing or moved letter."""
    by_variant: dict[str, set[str]] = defaultdict(set)
    for name in names:
        letters = _letters(name)
        by_variant[letters].add(name)
        # Names one slip apart are equal once a letter is dropped from one or both.
        if len(letters) >= _SHORTEST_WITH_TYPO:
            for at, letter in enumerate(letters):
                if not letter.isdigit():
                    by_variant[letters[:at] + letters[at + 1 :]].add(name)
    yield from sorted({pair for alike in by_variant.values() for pair in combinations(sorted(alike), 2)})


def _letters(name: str) -> str:
    genus, _, rest = name.replace("_", " ").partition(" ")
    bare = species_key(f"{genus} {_AUTHOR.sub('', rest)}")
    return re.sub(r"\W", "", unicodedata.normalize("NFD", bare))


def _counts(photos: Sequence[Photo], group_of: dict[Photo, int]) -> tuple[SpeciesCount, ...]:
    counts = (
        SpeciesCount(
            str(mine[0].species),
            photos=len(mine),
            trees=len({photo.tree for photo in mine if photo.tree}),
            groups=len({group_of[photo] for photo in mine}),
            test_photos=_tests(mine),
        )
        for mine in _sets(photos, [photo.species for photo in photos])
    )
    return tuple(sorted(counts, key=lambda count: species_key(count.species)))


def _sets(photos: Sequence[Photo], keys: Sequence[Hashable]) -> Iterable[list[Photo]]:
    sets: dict[Hashable, list[Photo]] = defaultdict(list)
    for photo, key in zip(photos, keys, strict=True):
        sets[key].append(photo)
    return sets.values()


def _tests(photos: Sequence[Photo]) -> int:
    return sum(photo.split == "test" for photo in photos)


def _on_both_sides(photos: Sequence[Photo]) -> bool:
    return 0 < _tests(photos) < len(photos)
