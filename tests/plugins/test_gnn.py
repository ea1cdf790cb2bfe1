import numpy as np
import pytest
from scipy.spatial.distance import seuclidean
from sklearn.preprocessing import StandardScaler

from barkid import Labelled
from barkid_plugins.classifiers.gnn import Gnn


def scores(gnn, vectors, labels, queries):
    training = Labelled(np.asarray(vectors, dtype=np.float32), np.asarray(labels), np.arange(len(labels)))
    return gnn.score(np.asarray(queries, dtype=np.float32), gnn.fit(training))


def test_the_score_is_minus_the_squared_distance_to_the_ellipsoid():
    random = np.random.default_rng(0)
    labels = np.arange(60) % 3
    vectors = random.normal(labels[:, None], 1 + labels[:, None], (60, 4)) * [1, 10, 100, 0.1]
    queries = vectors[:5] + np.array([9, 0, 0, 0])
    scaler = StandardScaler().fit(vectors)
    expected = np.empty((5, 3))
    for row, species in np.ndindex(expected.shape):
        query, own = scaler.transform(queries)[row], scaler.transform(vectors[labels == species])
        mahalanobis = seuclidean(query, own.mean(axis=0), own.var(axis=0, ddof=1))
        expected[row, species] = -((np.linalg.norm(query - own.mean(axis=0)) * (1 - 1 / mahalanobis)) ** 2)
    assert scores(Gnn(shrinkage=1e-9), vectors, labels, queries) == pytest.approx(expected, abs=2e-3)


def test_inside_two_ellipsoids_the_nearer_centre_wins():
    found = scores(Gnn(), [[-10], [10], [-8], [12]], [0, 0, 1, 1], [[0.5], [1.5]])
    assert found == pytest.approx(0, abs=1e-3)
    assert found.argmax(axis=1).tolist() == [0, 1]


def test_lone_photos_and_constant_features_are_no_trouble():
    found = scores(Gnn(), [[0, 0.1], [1, 0.1], [5, 0.1]], [0, 1, 2], [[0, 0.1], [1.2, 900], [4, 0.1]])
    assert found.argmax(axis=1).tolist() == [0, 1, 2]
