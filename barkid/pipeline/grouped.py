"""Photos that are known to be readable and are grouped by tree, and the training rows made of them."""

import copy
from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.contracts.learning import Labelled
from barkid.data.grouping import group_photos
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.likeness import Fingerprint
from barkid.pipeline.photo import LoadedPhoto
from barkid.recipes.recipe import Training, View
from barkid.runtime.cache import cache_key
from barkid.runtime.context import Digests, RunContext
from barkid.runtime.pool import Pool

T = TypeVar("T")


@attrs.frozen(eq=False)
class GroupedPhotos:
    """`groups` numbers the photos that must stay on one side of a split: a tree, or what seems to be one."""

    photos: tuple[Photo, ...]
    groups: Array
    notes: tuple[str, ...] = ()

    def take(self, rows: Array | Sequence[int]) -> "GroupedPhotos":
        return GroupedPhotos(
            tuple(self.photos[row] for row in rows), self.groups[np.asarray(rows, dtype=int)]
        )


@attrs.frozen(eq=False)
class TrainingRows:
    """Each row is a photo or an augmented view of it. `labels` are numbers among `species`."""

    photos: Sequence[Photo]
    views: Sequence[View | None]
    labels: Array
    trees: Array
    species: tuple[str, ...]
    seed: int
    pool: Pool

    @classmethod
    def of(
        cls, grouped: GroupedPhotos, settings: Training, context: RunContext, names: Sequence[str] = ()
    ) -> "TrainingRows":
        """Balanced and augmented as the recipe says. The classes are `names`, or else the photos' species."""
        names = names or [str(photo.species) for photo in grouped.photos]
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        labels, kept = np.array([numbers[name] for name in names]), np.arange(len(names))
        if settings.balance:
            most = np.bincount(labels).min() if settings.balance is True else settings.balance
            shuffled = np.random.default_rng(context.seed).permutation(kept)
            kept = np.sort(
                np.concatenate([shuffled[labels[shuffled] == each][:most] for each in numbers.values()])
            )
        views = [None, *dict.fromkeys(settings.augment)]
        part = grouped.take(rows := np.repeat(kept, len(views)))
        return cls(
            part.photos,
            views * len(kept),
            labels[rows],
            part.groups,
            tuple(numbers),
            context.seed,
            context.pool,
        )

    @property
    def original(self) -> Array:
        return np.array([view is None for view in self.views], dtype=bool)

    def take(self, rows: Array) -> "TrainingRows":
        """These rows, with their species renumbered from 0."""
        kept, labels = np.unique(self.labels[rows], return_inverse=True)
        photos, views = [self.photos[row] for row in rows], [self.views[row] for row in rows]
        species = tuple(self.species[label] for label in kept)
        return TrainingRows(photos, views, labels, self.trees[rows], species, self.seed, self.pool)

    def labelled(self, vectors: Array) -> Labelled:
        return Labelled(vectors, self.labels, self.trees, self.original, self.seed, self.pool)

    def key(self) -> str:
        """Within a run, equal only for the same rows."""
        return cache_key(
            list(map(id, self.photos)), self.views, self.labels.tolist(), self.trees.tolist(), self.species
        )


def fingerprints(photos: Sequence[Photo], context: RunContext) -> list[Fingerprint | PhotoError]:
    """Each photo's fingerprint, or why it cannot be read."""
    read = context.executor.map(_read, (LoadedPhoto(photo, context) for photo in photos), len(photos))
    outcomes = list(context.pool.track("Reading photos", read, len(photos)))
    context.digests.update(
        (photo, digests) for photo, (_, digests) in zip(photos, outcomes, strict=True) if digests
    )
    return [outcome for outcome, _ in outcomes]


def _read(photo: LoadedPhoto) -> tuple[Fingerprint | PhotoError, Digests | None]:
    try:
        return photo.fingerprint(), photo.digests
    except PhotoError as error:
        return copy.copy(error), None  # without the traceback, which holds on to the file's bytes


def read_and_group(
    photos: Sequence[Photo], context: RunContext, *, skip_unreadable: bool = False
) -> GroupedPhotos:
    outcomes = fingerprints(photos, context)
    readable = [
        (photo, found)
        for photo, found in zip(photos, outcomes, strict=True)
        if isinstance(found, Fingerprint)
    ]
    failures = "".join(f"\n  {outcome}" for outcome in outcomes if isinstance(outcome, PhotoError))
    count = f"{len(photos) - len(readable)} of {len(photos)} photos cannot be read"
    if failures and not (skip_unreadable and readable):
        raise PhotoError(f"{count}:{failures}\nReplace or remove them, or pass --skip-unreadable.")
    kept = tuple(photo for photo, _ in readable)
    groups = group_photos(kept, [found for _, found in readable])
    skipped = (f"{count}, and are left out:{failures}",) if failures else ()
    return GroupedPhotos(kept, groups.numbers, (*skipped, *groups.notes))


def on_readable(
    photos: Sequence[Photo], context: RunContext, work: Callable[[GroupedPhotos], T], *, skip_unreadable: bool
) -> T:
    """`work` on what `read_and_group` gives; and again without any photo that goes or changes meanwhile."""
    grouped = read_and_group(photos, context, skip_unreadable=skip_unreadable)
    while True:
        try:
            return work(grouped)
        except PhotoError:
            if not skip_unreadable:
                raise
            before, grouped = grouped, read_and_group(photos, context, skip_unreadable=True)
            if len(grouped.photos) >= len(before.photos):
                raise
