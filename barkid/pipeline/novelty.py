"""Tell a photo that is unlike the training photos, without keeping any of them.

The training vectors are summed up as a Gaussian: its main axes, and one variance for all other directions.
A photo is novel when its Mahalanobis distance passes that of nearly all photos of trees left out of the fit.
"""

from collections.abc import Callable, Sequence

import numpy as np

from barkid.contracts.features import Array, State
from barkid.contracts.folds import assign_folds
from barkid.pipeline.featurizer import Parts
from barkid.recipes.recipe import Unknown

Refit = Callable[[Sequence[str], Array, Array], tuple[Parts, Parts]]
"""These branches' vectors of two sets of rows, with their encoders fitted on the first alone."""

_FOLDS = 4
_MAX_PHOTOS = 4000
_FEWEST_PHOTOS = 20


def fit_novelty(settings: Unknown, parts: Parts, refit: Refit, rows: Array, trees: Array, seed: int) -> State:
    """Learn from these `rows` of each branch's vectors. The state is empty where they are too few to judge by."""
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:_MAX_PHOTOS])
    folds = assign_folds(np.zeros(len(rows)), trees[rows], _FOLDS, seed)
    if settings.refuse == 0 or len(rows) < _FEWEST_PHOTOS or len(rows) - np.bincount(folds).max() < 4:
        return {}
    names, distances = settings.features or tuple(parts), []
    for fold in np.unique(folds):
        # An encoder that had seen the photos that are left out would make them look familiar.
        learned, new = (
            _watched(settings, each) for each in refit(names, rows[folds != fold], rows[folds == fold])
        )
        distances.append(_distances(new, _fit_gaussian(learned, settings.components, seed)))
    limit = np.quantile(np.concatenate(distances), 1 - settings.refuse, method="higher")
    vectors = np.hstack([parts[name][rows] for name in names])
    return {**_fit_gaussian(vectors, settings.components, seed), "limit": np.array(max(limit, 1e-6))}


def novelty_scores(settings: Unknown, parts: Parts, state: State) -> Array:
    """For each photo, its distance as a share of the limit. Above 1, it is unknown."""
    vectors = _watched(settings, parts)
    return _distances(vectors, state) / state["limit"] if state else np.zeros(len(vectors))


def _watched(settings: Unknown, parts: Parts) -> Array:
    return np.hstack([parts[name] for name in settings.features or parts])


def _fit_gaussian(vectors: Array, components: int, seed: int) -> dict[str, Array]:
    from sklearn.utils.extmath import randomized_svd

    mean = vectors.mean(axis=0)
    centred = vectors - mean
    count = max(1, min(components, len(vectors) // 4, vectors.shape[1]))
    _, strengths, axes = randomized_svd(centred, count, n_iter=3, random_state=seed)
    variances = strengths**2 / len(vectors)
    total = float(np.einsum("ij,ij->", centred, centred, dtype=np.float64)) / len(vectors)
    rest = max(
        (total - variances.sum()) / max(1, vectors.shape[1] - count), 1e-4 * total / vectors.shape[1], 1e-20
    )
    return {"mean": mean, "axes": axes, "variances": variances + rest, "rest": np.array(rest)}


def _distances(vectors: Array, gaussian: State) -> Array:
    centred = vectors - gaussian["mean"]
    along = centred @ gaussian["axes"].T
    across = centred - along @ gaussian["axes"]
    return np.sqrt(
        (along**2 / gaussian["variances"]).sum(axis=1) + (across**2).sum(axis=1) / gaussian["rest"]
    )
