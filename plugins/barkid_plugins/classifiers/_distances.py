"""Products and distances between two sets of vectors, in memory that does not grow with their length."""

import numpy as np

from barkid import Array

_VALUES_AT_ONCE = 2**23


def slices(count: int, cost: int) -> list[slice]:
    """Cut `count` items, each of which needs `cost` values of memory, into parts of a modest size."""
    step = max(1, _VALUES_AT_ONCE // max(cost, 1))
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def products(rows: Array, others: Array, centre: Array) -> Array:
    """Dot products about `centre`, as float64. Centring keeps a large mean from using up float32's digits."""
    result = np.zeros((len(rows), len(others)))
    for columns in slices(len(centre), max(len(rows), len(others))):
        left = rows[:, columns] - centre[columns]
        result += left @ (left if others is rows else others[:, columns] - centre[columns]).T
    return result


def squared_distances(rows: Array, others: Array, centre: Array) -> Array:
    """Squared Euclidean distances, as float64. `centre` is any point amid the vectors."""
    result = products(rows, others, centre)
    result *= -2
    result += squared_lengths(rows, centre)[:, None]
    result += squared_lengths(others, centre)
    return np.maximum(result, 0, out=result)


def squared_lengths(rows: Array, centre: Array) -> Array:
    parts = (rows[part] - centre for part in slices(len(rows), len(centre)))
    return np.concatenate([np.vecdot(part, part) for part in parts])
