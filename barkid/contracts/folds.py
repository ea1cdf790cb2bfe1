"""Cross-validation folds that keep each group of photos, such as a tree, on one side."""

import numpy as np

from barkid.contracts.features import Array


def assign_folds(labels: Array, groups: Array, count: int, seed: int) -> Array:
    """The fold of each row. A group stays whole, and each species' groups are dealt across the folds.

    With fewer groups than `count`, the last folds stay empty.
    """
    _, first_row, group_of_row, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    _, species = np.unique(labels[first_row], return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    dealt = np.zeros((len(first_row) and species.max() + 1, count), dtype=np.int64)
    photos = np.zeros(count, dtype=np.int64)
    fold_of_group = np.empty(len(sizes), dtype=np.int64)
    for group in shuffled:
        fold = np.lexsort((photos, dealt[species[group]]))[0]
        fold_of_group[group] = fold
        dealt[species[group], fold] += 1
        photos[fold] += sizes[group]
    return fold_of_group[group_of_row]
