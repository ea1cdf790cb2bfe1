"""Photos that are known to be readable and are grouped by tree, and the training rows made of them."""

import copy
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.contracts.learning import Labelled
from barkid.data.grouping import group_photos
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.likeness import Fingerprint
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.sources import by_source
from barkid.recipes.recipe import Training, View
from barkid.runtime.cache import cache_key
from barkid.runtime.context import Digests, RunContext
from barkid.runtime.pool import Pool


@attrs.frozen(eq=False)
class GroupedPhotos:
    """`groups` numbers the photos that must stay on one side of a split: a tree, or what seems to be one."""

    photos: tuple[Photo, ...]
    groups: Array
    notes: tuple[str, ...] = ()

    def take(self, rows: Array | Sequence[int]) -> GroupedPhotos:
        return GroupedPhotos(
            tuple(self.photos[row] for row in rows), self.groups[np.asarray(rows, dtype=int)]
        )


@attrs.frozen(eq=False)
class TrainingRows:
    """Each row is a photo or an augmented view of it. `labels` are numbers among `species`.

    `original`, `weights` and `sources` are as `Labelled` has them.
    """

    photos: Sequence[Photo]
    views: Sequence[View | None]
    labels: Array
    trees: Array
    original: Array
    weights: Array
    sources: Array | None
    species: tuple[str, ...]
    seed: int
    pool: Pool

    @classmethod
    def of(
        cls,
        grouped: GroupedPhotos,
        settings: Training,
        context: RunContext,
        names: Sequence[str] = (),
        borrowed: int = 0,
    ) -> TrainingRows:
        """Balanced and augmented as the recipe says. The last `borrowed` photos are of other organs.

        The classes are `names`, or else the photos' species.
        """
        names = names or [str(photo.species) for photo in grouped.photos]
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        labels, kept = np.array([numbers[name] for name in names]), np.arange(len(names))
        if settings.balance:
            most = np.bincount(labels).min() if settings.balance is True else settings.balance
            shuffled = np.random.default_rng(context.seed).permutation(kept)
            kept = np.sort(
                np.concatenate([shuffled[labels[shuffled] == each][:most] for each in numbers.values()])
            )
        part, labels = grouped.take(kept), labels[kept]
        has_id = np.array([bool(photo.tree) for photo in part.photos])
        _, collections = np.unique([photo.collection or "" for photo in part.photos], return_inverse=True)
        own = kept < len(names) - borrowed
        trees, weights, sources = by_source(labels, part.groups, has_id, collections, own)
        plain = cls(
            part.photos,
            [None] * len(kept),
            labels,
            trees,
            own,
            weights,
            sources,
            tuple(numbers),
            context.seed,
            context.pool,
        )
        views = [None, *dict.fromkeys(settings.augment)]
        rows = plain.take(np.repeat(np.arange(len(kept)), len(views)))
        unchanged = np.arange(len(rows.labels)) % len(views) == 0
        return attrs.evolve(rows, views=views * len(kept), original=rows.original & unchanged)

    def take(self, rows: Array) -> TrainingRows:
        """These rows, with their species renumbered from 0."""
        kept, labels = np.unique(self.labels[rows], return_inverse=True)
        return attrs.evolve(
            self,
            photos=[self.photos[row] for row in rows],
            views=[self.views[row] for row in rows],
            labels=labels,
            trees=self.trees[rows],
            original=self.original[rows],
            weights=self.weights[rows],
            sources=None if self.sources is None else self.sources[rows],
            species=tuple(self.species[label] for label in kept),
        )

    def labelled(self, vectors: Array) -> Labelled:
        return Labelled(
            vectors, self.labels, self.trees, self.original, self.seed, self.pool, self.weights, self.sources
        )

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


def unreadable_notes(errors: Sequence[PhotoError], total: int, skip: bool) -> list[str]:
    """Raises one error for them all, unless they are to be skipped and some photo is left."""
    count, listed = (
        f"{len(errors)} of {total} photos cannot be read",
        "".join(f"\n  {each}" for each in errors),
    )
    if errors and not (skip and len(errors) < total):
        raise PhotoError(f"{count}:{listed}\nReplace or remove them, or pass --skip-unreadable.")
    return [f"{count}, and are left out:{listed}"] * bool(errors)


def read_and_group(
    photos: Sequence[Photo], context: RunContext, *, skip_unreadable: bool = False
) -> GroupedPhotos:
    outcomes = fingerprints(photos, context)
    readable = [
        (photo, found)
        for photo, found in zip(photos, outcomes, strict=True)
        if isinstance(found, Fingerprint)
    ]
    skipped = unreadable_notes(
        [each for each in outcomes if isinstance(each, PhotoError)], len(photos), skip_unreadable
    )
    kept = tuple(photo for photo, _ in readable)
    groups = group_photos(kept, [found for _, found in readable])
    return GroupedPhotos(kept, groups.numbers, (*skipped, *groups.notes))


def on_readable[T](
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
