"""Leave out whole sources where the data has them: photos of one source share a camera, a place and a habit."""

import numpy as np

from barkid.contracts.features import Array

_FEWEST_SCORED = 20
_LARGEST_SHARE = 0.6
_BORROWED_WEIGHT = 0.25
_ROWS_OF_A_SOURCE = 100


def by_source(
    labels: Array, trees: Array, has_id: Array, sources: Array, own: Array
) -> tuple[Array, Array, Array | None]:
    """Each row's tree, weight and source, as `Labelled` has them. Rows that are not the organ's `own` are borrowed."""
    weights = np.where(own, 1, _BORROWED_WEIGHT).astype(np.float32)
    if (left_out := _to_leave_out(labels, trees, sources, own)) is None:
        return trees, weights, None
    cells = np.column_stack([labels, sources, own])
    _, first, cell = np.unique(
        np.column_stack([cells, has_id]), axis=0, return_index=True, return_inverse=True
    )
    # With no ids, one source's photos of a species may well be of one tree.
    trees = np.where(has_id, trees, trees[first][cell])
    # A source's trees count as the root of their number, so that no one source stands for a species.
    counts = np.bincount(np.unique(np.column_stack([cell, trees]), axis=0)[:, 0])
    return trees, weights * counts[cell].astype(np.float32) ** -0.5, left_out


def _to_leave_out(labels: Array, trees: Array, sources: Array, scored: Array) -> Array | None:
    """None where too few of the `scored` rows have a species that others have."""
    _, first_row, tree = np.unique(trees, return_index=True, return_inverse=True)
    _, source, sizes = np.unique(sources[first_row][tree], return_inverse=True, return_counts=True)
    # A model without the bulk of its photos would say little about the model with them.
    source = np.where(sizes[source] > _LARGEST_SHARE * len(source), -1, source)
    cells = np.unique(np.column_stack([labels, source]), axis=0)
    elsewhere = np.bincount(cells[:, 0])[labels] > 1
    return source if (elsewhere & scored & (source >= 0)).sum() >= _FEWEST_SCORED else None


def evenly(rows: Array, sources: Array | None, seed: int) -> Array:
    """Of the `rows` that are true, so many that no large source speaks for everyone's photos."""
    if sources is None or not rows.any():
        return rows
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(rows))
    of_sources = [shuffled[sources[shuffled] == source] for source in np.unique(sources[rows])]
    most = max(_ROWS_OF_A_SOURCE, int(np.median([len(each) for each in of_sources])))
    return np.isin(np.arange(len(rows)), np.concatenate([each[:most] for each in of_sources]))
