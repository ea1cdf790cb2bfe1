"""Where photos have no tree id, join those that look alike, to be left out together.

Photos of one tree are far more alike than photos of two, so leaving out one photo at a time promises too much.
Nothing tells how many trees there are, so few are assumed: too few only lengthens the shortlist.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.grouped import TrainingRows

_FEWEST_GROUPS = 3
_PHOTOS_A_GROUP = 100
_MOST_TO_CLUSTER = 2000


def with_lookalikes_joined(rows: TrainingRows, parts: Sequence[Array]) -> TrainingRows:
    """By each branch's vectors. Where whole sources are left out, there is no need."""
    has_id = np.array([bool(photo.tree) or rows.sources is not None for photo in rows.photos])
    whole = np.array([view is None for view in rows.views])
    # Species, because a router's labels are organs.
    _, species = np.unique([str(photo.species) for photo in rows.photos], return_inverse=True)
    return attrs.evolve(rows, trees=join_lookalikes(parts, species, rows.trees, has_id, whole))


def join_lookalikes(
    parts: Sequence[Array], labels: Array, groups: Array, has_id: Array, original: Array
) -> Array:
    """Each row's new group. None is split, and one with an id stays as it is."""
    names, first_row, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    loose = np.bincount(group_of_row, has_id) == 0
    if not loose.any():
        return groups
    centres = [part.mean(axis=0) for part in parts]
    joined = names.copy()
    for label in np.unique(labels[first_row[loose]]):
        members = np.flatnonzero(loose & (labels[first_row] == label))
        rows = np.flatnonzero(np.isin(group_of_row, members) & original)
        count = max(_FEWEST_GROUPS, len(rows) // _PHOTOS_A_GROUP)
        if len(members) > count:
            centred = [part[rows] - centre for part, centre in zip(parts, centres, strict=True)]
            looks = _looks(centred, np.searchsorted(members, group_of_row[rows]))
            _, first, cluster = np.unique(_clusters(looks, count), return_index=True, return_inverse=True)
            joined[members] = names[members[first]][cluster]
    return joined[group_of_row]


def _looks(parts: Sequence[Array], groups: Array) -> Array:
    """The direction of each group's mean vector, in which every branch counts the same."""
    from scipy.sparse import csr_array

    summing = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    sums = [summing @ part for part in parts]
    return np.hstack([each / np.maximum(np.linalg.norm(each, axis=1, keepdims=True), 1e-30) for each in sums])


def _clusters(looks: Array, count: int) -> Array:
    """By Ward's method, which gives groups of like size. Of very many, the rest follow the nearest in a sample."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.metrics import euclidean_distances

    step = -(-len(looks) // _MOST_TO_CLUSTER)
    distances = euclidean_distances(looks, looks[::step])
    tree = linkage(squareform(distances[::step], checks=False), "ward")
    return np.asarray(fcluster(tree, count, "maxclust")[distances.argmin(axis=1)])
