"""A data set whose photos have all been read once: known to be readable, and grouped by tree."""

from collections.abc import Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.grouping import group_photos
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.likeness import Fingerprint
from barkid.pipeline.bench import Bench
from barkid.pipeline.jobs import PhotoJob
from barkid.pipeline.shot import Shot


@attrs.frozen(eq=False)
class Collection:
    """`groups` numbers the photos that must stay on one side of a split: a tree, or what seems to be one."""

    photos: tuple[Photo, ...]
    groups: Array
    notes: tuple[str, ...] = ()

    def take(self, rows: Array | Sequence[int]) -> "Collection":
        return Collection(tuple(self.photos[row] for row in rows), self.groups[np.asarray(rows, dtype=int)])


def fingerprints(photos: Sequence[Photo], bench: Bench) -> list[Fingerprint | PhotoError]:
    """Each photo's fingerprint, or why it cannot be read."""
    return list(bench.pool.track("Reading photos", PhotoJob(_attempt, bench).map(photos), len(photos)))


def _attempt(photo: Photo, bench: Bench) -> Fingerprint | PhotoError:
    try:
        return Shot(photo, bench).fingerprint()
    except PhotoError as error:
        return PhotoError(*error.args)  # without the traceback, which holds on to the file's bytes


def collect(photos: Sequence[Photo], bench: Bench, *, skip_unreadable: bool = False) -> Collection:
    outcomes = fingerprints(photos, bench)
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
    return Collection(kept, groups.numbers, (*skipped, *groups.notes))
