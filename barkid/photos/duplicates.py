"""Find copies of one photo: the same file, or one saved again, resized, brightened, turned or mirrored."""

from collections.abc import Sequence

import numpy as np

from barkid.contracts.features import Array
from barkid.photos.likeness import Fingerprint, likenesses, unit_rows

_SAME = 0.85
_SAME_IF_PLAIN = 0.95  # different leaves of one species, laid out alike on white, get past 0.9
_SAME_COLOUR = 32

_HASHED_FREQUENCIES = 16
_ORDERS, _NEIGHBOURS = 32, 4
_MOST_DIFFERING_BITS = 0.3 * 32 * _ORDERS
_PRIOR_SIZE, _PRIOR_PHOTOS = 155, 8
_AT_ONCE = 4096


def duplicate_pairs(fingerprints: Sequence[Fingerprint]) -> Array:
    """Pairs of rows, enough to connect all copies of each photo."""
    first: dict[str, int] = {}
    exact = [(first.setdefault(each.digest, row), row) for row, each in enumerate(fingerprints)]
    distinct = np.array(list(first.values()), dtype=np.int64)
    near = distinct[_near_pairs(likenesses([fingerprints[row] for row in distinct]))]
    return np.concatenate([np.array(exact, dtype=np.int64).reshape(-1, 2), near])


def _near_pairs(records: Array) -> Array:
    if len(records) < 2:
        return np.empty((0, 2), dtype=np.int64)
    pairs = _candidates(_hashes(records["detail"]))
    return np.concatenate([part[_are_copies(*records[part.T])] for part in _parts(pairs)])


def _hashes(detail: Array) -> Array:
    """Random-hyperplane hashes (Charikar 2002) of what turning and mirroring leave unchanged."""
    sizes = np.abs(detail[:, :_HASHED_FREQUENCIES, :_HASHED_FREQUENCIES]).view(np.uint8)
    rows, columns = np.triu_indices(_HASHED_FREQUENCIES)
    steady = sizes[:, rows, columns] + sizes[:, columns, rows]
    # Small whole numbers sum exactly, so the bits do not depend on the order in which BLAS adds them.
    planes = np.random.default_rng(0).integers(-7, 8, (len(rows), 32 * _ORDERS)).astype(np.float32)
    # The prior keeps the centre off the photos themselves when there are only a few.
    centre = (steady.sum(axis=0) + _PRIOR_PHOTOS * _PRIOR_SIZE) // (len(steady) + _PRIOR_PHOTOS)
    bits = [np.packbits((part - centre.astype(np.float32)) @ planes > 0, axis=1) for part in _parts(steady)]
    return np.concatenate(bits).view("<u4")


def _candidates(hashes: Array) -> Array:
    """Rows with similar hashes that are neighbours when sorted by one of them; never all pairs."""
    count, found = len(hashes), []
    for keys in hashes.T:
        order = np.argsort(keys, kind="stable")
        ranked = hashes.view(np.uint64)[order]
        for step in range(1, _NEIGHBOURS + 1):
            close = np.bitwise_count(ranked[step:] ^ ranked[:-step]).sum(axis=1) <= _MOST_DIFFERING_BITS
            one, other = order[step:][close], order[:-step][close]
            found.append(np.minimum(one, other) * count + np.maximum(one, other))
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), count))


def _are_copies(one: Array, other: Array) -> Array:
    left, right = unit_rows(one["detail"]), unit_rows(other["detail"])
    # Mirroring negates the odd frequencies along one axis; with transposing, that gives all eight views.
    mirrors = np.vander([1, -1], left.shape[1], increasing=True).astype(np.float32)
    cosines = [(mirrors @ (left * view) @ mirrors.T).max(axis=(1, 2)) for view in (right, right.mT)]
    needed = np.where(one["plain"] & other["plain"], _SAME_IF_PLAIN, _SAME)
    shift = np.abs(one["mean"].astype(int) - other["mean"]).max(axis=1)
    return (np.maximum(*cosines) >= needed) & (shift <= _SAME_COLOUR)


def _parts(rows: Array) -> list[Array]:
    return np.array_split(rows, len(rows) // _AT_ONCE + 1)
