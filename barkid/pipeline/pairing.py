"""Make up trees that have a photo of each organ, from training photos that did not come in pairs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import attrs
import numpy as np

from barkid.contracts.features import Array


@attrs.frozen(eq=False)
class Pairs:
    """`rows[organ, pair]` is a row of that organ. All the photos of a real tree fall in one of the `groups`."""

    rows: Array
    labels: Array
    groups: Array


def pair_within_species(labels: Sequence[Array], trees: Sequence[Array], seed: int) -> Pairs:
    """Pair each organ's rows with the other organs' of the same species. Rows labelled -1 stay out."""
    random = np.random.default_rng(seed)
    found: list[tuple[Array, int]] = []
    for species in reduce(np.intersect1d, labels):
        if species < 0:
            continue
        rows = [random.permutation(np.flatnonzero(of_organ == species)) for of_organ in labels]
        for group in _group_trees(rows, trees):
            if all(group):
                count = max(map(len, group))  # every photo is used, the scarcer organ's more than once
                found.append((np.array([np.resize(members, count) for members in group]), species))
    sizes = [rows_of_group.shape[1] for rows_of_group, _ in found]
    return Pairs(
        np.hstack([np.zeros((len(labels), 0), dtype=int), *(rows_of_group for rows_of_group, _ in found)]),
        np.repeat(np.array([species for _, species in found], dtype=int), sizes),
        np.repeat(np.arange(len(found)), sizes),
    )


def _group_trees(rows: Sequence[Array], trees: Sequence[Array]) -> list[list[list[int]]]:
    """Rows by group and organ. There are as many groups as the scarcest organ has trees."""
    by_tree: list[dict[int, list[int]]] = [defaultdict(list) for _ in rows]
    for organ, members in enumerate(rows):
        for row in members:
            by_tree[organ][trees[organ][row]].append(row)
    groups: list[list[list[int]]] = [[[] for _ in rows] for _ in range(min(map(len, by_tree)))]
    group_of: dict[int, int] = {}
    for organ in sorted(range(len(rows)), key=lambda organ: len(by_tree[organ])):
        # Trees that another organ has placed go first, so that the rest can fill the gaps.
        for tree in sorted(by_tree[organ], key=lambda tree: tree not in group_of):
            if tree not in group_of:
                group_of[tree] = int(np.argmin([len(group[organ]) for group in groups]))
            groups[group_of[tree]][organ] += by_tree[organ][tree]
    return groups
