"""Which photos must stay on one side of any split."""

from collections.abc import Hashable, Iterator, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.bursts import Burst, find_bursts
from barkid.data.records import Photo
from barkid.photos.duplicates import duplicate_pairs
from barkid.photos.likeness import Fingerprint


@attrs.frozen(eq=False)
class Groups:
    """For each photo, the number of its group and that of its set of `copies`; and notes for the user.

    Both are numbered in order of first appearance.
    """

    numbers: Array
    copies: Array
    notes: tuple[str, ...] = ()


def group_photos(photos: Sequence[Photo], fingerprints: Sequence[Fingerprint]) -> Groups:
    """Join the photos of each tree, duplicates under any labels, and bursts where there is no tree id."""
    first: dict[Hashable, int] = {}
    trees = [
        (first.setdefault((photo.species, photo.tree), row), row)
        for row, photo in enumerate(photos)
        if photo.tree
    ]
    bursts = list(find_bursts(photos, fingerprints))
    duplicates = duplicate_pairs(fingerprints)
    pairs = [*trees, *((burst.rows[0], row) for burst in bursts for row in burst.rows)]
    numbers = _connected(len(photos), np.concatenate([duplicates, np.array(pairs, dtype=int).reshape(-1, 2)]))
    copies = _connected(len(photos), duplicates)
    notes = [*_burst_notes(len(photos), len(photos) - len(trees), bursts)]
    if copied := np.count_nonzero(np.bincount(copies)[copies] > 1):
        notes.append(f"{copied} photos are duplicates of one another, and are kept together.")
    return Groups(numbers, copies, tuple(notes))


def _connected(count: int, pairs: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _burst_notes(total: int, without_id: int, bursts: Sequence[Burst]) -> Iterator[str]:
    if not without_id:
        return
    lack = (
        "There are no tree ids" if without_id == total else f"{without_id} of {total} photos have no tree id"
    )
    yield f"{lack}, so photos of one tree may fall on both sides of a split and flatter the scores."
    for timed, sign in ((True, "capture time"), (False, "file number")):
        if sizes := [len(burst.rows) for burst in bursts if burst.timed == timed]:
            count = f"{len(sizes)} apparent burst{'s' * (len(sizes) > 1)}"
            yield f"{sum(sizes)} photos are kept together in {count}, going by {sign} and likeness."
    if cut := sum(len(burst.rows) for burst in bursts if burst.cut):
        yield f"{cut} of them are in long runs of similar photos, which were cut at their clearest breaks."
    if not bursts:
        yield "No bursts were found."
