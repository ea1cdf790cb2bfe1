"""Choose the branches' scales by leaving out trees.

A sample of the rows is enough, and each branch's products of those rows are taken once. A scale changes only on
clear evidence, so the choice learns too little of the labels to flatter the scores that calibrate the model.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import logsumexp

from barkid import Array
from barkid_plugins.classifiers._ridge_path import Targets, dual_path

_FEWEST_ROWS, _MOST_ROWS = 600, 2000
_ROWS_OF_A_TREE, _TREES_OF_A_SPECIES = 8, 4
_FEWEST_TREES = 12
_STEPS, _FACTORS = 3, (2.0, 0.5)
_STANDARD_ERRORS, _LEAST_GAIN = 2.0, 0.005
_PENALTIES = (0.1, 0.5)
_SHARPNESSES = (2, 3, 4.5, 7, 10, 15, 22)


def tuned_scales(parts: Sequence[Array], scales: Array, labels: Array, trees: Array) -> Array:
    sample = _sample(labels, trees)
    if len(sample) < _FEWEST_TREES:
        return scales
    rows, sizes = np.concatenate(sample), np.array([len(tree) for tree in sample])
    _, species = np.unique(labels[rows], return_inverse=True)
    if not species.any():
        return scales
    weights = np.repeat(sizes, sizes).astype(np.float32) ** -0.5
    targets = Targets(species, weights / weights.mean())
    centred = (part[rows] - targets.mean(part[rows]) for part in parts)
    kernels = np.array([part @ part.T for part in centred])

    losses = _losses(kernels, scales, targets, sizes)
    for _ in range(_STEPS):
        others = [
            np.where(np.arange(len(scales)) == branch, factor * scales, scales)
            for branch, factor in product(range(len(scales)), _FACTORS)
        ]
        gains = np.array([losses - _losses(kernels, other, targets, sizes) for other in others])
        doubts = _STANDARD_ERRORS * gains.std(axis=1, ddof=1) / np.sqrt(len(sample))
        margins = gains.mean(axis=1) - np.maximum(doubts, _LEAST_GAIN)
        if margins.max() <= 0:
            break
        scales, losses = others[margins.argmax()], losses - gains[margins.argmax()]
    return scales


def _sample(labels: Array, trees: Array) -> list[Array]:
    """Some rows of each of some trees, from species that have two or more. Species get equal room."""
    random = np.random.default_rng(0)
    room = np.clip(len(labels) // 2, _FEWEST_ROWS, _MOST_ROWS)
    of_species: dict[int, dict[int, list[int]]] = {}
    species_of_tree: dict[int, int] = {}
    for row in random.permutation(len(labels)):
        # A tree under two labels, as copies of a photo can be, must not be on both sides.
        if species_of_tree.setdefault(trees[row], labels[row]) == labels[row]:
            of_species.setdefault(labels[row], {}).setdefault(trees[row], []).append(row)
    usable = [list(of_trees.values()) for of_trees in of_species.values() if len(of_trees) > 1]
    # A few trees of each species, and then of each species one more in turn.
    turns = [
        (max(place, _TREES_OF_A_SPECIES - 1), number, place, rows[:_ROWS_OF_A_TREE])
        for number, of_trees in enumerate(usable)
        for place, rows in enumerate(of_trees)
    ]
    sample = []
    for _, _, place, rows in sorted(turns):
        if room <= 0 and place != 1:
            break
        sample.append(np.array(rows))
        room -= len(rows)
    return sample


def _losses(kernels: Array, scales: Array, targets: Targets, sizes: Array) -> Array:
    """Each tree's mean log-loss when it is left out of a ridge, at the best penalty and temperature."""
    path = dual_path(np.tensordot(np.square(scales), kernels, 1), targets)
    rows, starts = np.arange(sizes.sum()), np.cumsum(sizes) - sizes
    variance = max(float(path.eigenvalues.mean()), 1e-20)
    options = []
    for scores in path.left_out(np.split(rows, starts[1:]), [each * variance for each in _PENALTIES], True):
        leads = scores - scores[rows, targets.labels, None]
        for sharpness in _SHARPNESSES:
            options.append(np.add.reduceat(logsumexp(sharpness * leads, axis=1), starts) / sizes)
    return np.asarray(min(options, key=np.sum))
