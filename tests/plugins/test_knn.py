import numpy as np
import pytest
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

from barkid import Labelled
from barkid_plugins.classifiers import _distances
from barkid_plugins.classifiers.knn import Knn


def scores_of(knn, known, labels, vectors):
    training = Labelled(np.float32(known), np.array(labels), np.arange(len(labels)))
    return knn.score(np.float32(vectors), knn.fit(training))


@pytest.mark.parametrize("distance", ["l1", "l2"])
@pytest.mark.parametrize("k", [1, 2, 7, 100])
@pytest.mark.parametrize("memory", [2**23, 100])
def test_species_rank_by_votes_and_then_by_their_nearest_photo(distance, k, memory, monkeypatch):
    monkeypatch.setattr(_distances, "_VALUES_AT_ONCE", memory)
    random = np.random.default_rng(0)
    known, vectors = np.split(np.float32(1000 + random.normal(size=(90, 8))), [60])
    labels = random.permutation(np.arange(60) % 12)
    scores = scores_of(Knn(k=k, distance=distance), known, labels, vectors)

    known, vectors = known.astype(float), vectors.astype(float)
    voters = NearestNeighbors(n_neighbors=min(k, 60), metric=distance).fit(known).kneighbors(vectors)[1]
    for row, distances in enumerate(pairwise_distances(vectors, known, metric=distance)):
        votes = np.bincount(labels[voters[row]], minlength=12)
        expected = sorted(range(12), key=lambda one: (-votes[one], distances[labels == one].min()))
        assert np.argsort(-scores[row]).tolist() == expected


def test_a_copy_of_a_training_photo_still_ranks_the_other_species():
    scores = scores_of(Knn(), [[0], [5], [2]], [0, 1, 2], [[0]])[0]
    assert scores[0] > scores[2] > scores[1]


def test_identical_vectors_give_equal_scores():
    assert scores_of(Knn(), [[3], [3]], [0, 1], [[3]]).tolist() == [[1, 1]]
