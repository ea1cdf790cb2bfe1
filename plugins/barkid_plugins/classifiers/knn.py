import logging
from typing import Literal

import attrs
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Classifier, Labelled, State
from barkid_plugins.classifiers._distances import slices, squared_distances

_MANY_ROWS = 15_000


@attrs.frozen(kw_only=True)
class Knn(Classifier):
    """The k nearest training photos vote. The model holds every training vector.

    Species with as many votes, or with none, are ranked by how near their nearest photo is.

    Args:
        k: how many photos vote.
        distance: "l1" sums absolute differences, and "l2" is Euclidean.
    """

    citation = "Cover and Hart 1967, Nearest Neighbor Pattern Classification"

    k: int = attrs.field(default=1, validator=[ge(1), le(1000)])
    distance: Literal["l1", "l2"] = "l1"

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        if (count := len(training.labels)) > _MANY_ROWS:
            logging.getLogger("barkid").warning(
                f"knn compares all pairs of its {count:,} training rows to calibrate, which can take hours. "
                "The time of the classifier ridge (--set classifier=ridge) grows only with their number."
            )
        return super().fit_with_held_out(training)

    def fit(self, training: Labelled) -> State:
        return {"vectors": training.vectors, "labels": training.labels}

    def score(self, vectors: Array, state: State) -> Array:
        known, labels = state["vectors"], state["labels"]
        parts = slices(len(vectors), max(known.shape))
        return np.concatenate([self._rank(self._distances(vectors[part], known), labels) for part in parts])

    def _distances(self, vectors: Array, known: Array) -> Array:
        if self.distance == "l2":
            return np.sqrt(squared_distances(vectors, known, known.mean(axis=0)))
        from scipy.spatial.distance import cdist

        return np.hstack([cdist(vectors, known[part], "cityblock") for part in slices(*known.shape)])

    def _rank(self, distances: Array, labels: Array) -> Array:
        sizes = np.bincount(labels)
        nearest = np.minimum.reduceat(distances[:, np.argsort(labels)], sizes.cumsum() - sizes, axis=1)
        usual = nearest.mean(axis=1, keepdims=True)
        closeness = 1 / (1 + nearest / np.where(usual > 0, usual, 1))
        if self.k == 1:
            return closeness
        votes = np.zeros_like(closeness)
        voters = labels[np.argsort(distances, axis=1, kind="stable")[:, : self.k]]
        np.add.at(votes, (np.arange(len(votes))[:, None], voters), 1)
        # Closeness, which is at most 1, already puts a species with one vote above those with none.
        return np.maximum(votes - 1, 0) + closeness
