import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from barkid import Labelled
from barkid_plugins.classifiers.lda import Lda


def fitted_scores(classifier, vectors, labels, trees, scored):
    return classifier.score(scored, classifier.fit(Labelled(np.float32(vectors), labels, trees)))


@pytest.mark.parametrize("length", [5, 90])
def test_scores_follow_the_formula_with_more_rows_than_features_or_fewer(length):
    rng = np.random.default_rng(0)
    trees = rng.permutation(np.repeat(np.arange(9), [1, 2, 3, 4, 5, 6, 7, 8, 4]))
    labels = trees % 3
    vectors, scored = 5 + rng.normal(size=(40, length)), 5 + rng.normal(size=(6, length))
    weights = np.array([(trees == tree).sum() ** -0.5 for tree in trees])
    means = np.array([np.average(vectors[labels == at], 0, weights[labels == at]) for at in range(3)])
    tree_means = np.array([vectors[trees == tree].mean(axis=0) for tree in trees])
    offsets = vectors - tree_means + 3 * (tree_means - means[labels])
    scatter = offsets.T @ offsets
    metric = np.linalg.inv(scatter + 2 * np.trace(scatter) / 40 * np.eye(length))
    means, centred = means - vectors.mean(axis=0), scored - vectors.mean(axis=0)
    expected = centred @ metric @ means.T / np.sqrt(np.diag(means @ metric @ means.T))
    scores = fitted_scores(Lda(shrinkage=2, between_trees=3), vectors, labels, trees, scored)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_a_species_of_few_trees_is_damped():
    trees, labels = np.array([0, 1, 2, 3, 3, 3, 3, 4]), np.array([0, 1, 1, 2, 2, 2, 2, 2])
    vectors = np.random.default_rng(0).normal(size=(8, 5))
    plain, damped = (fitted_scores(Lda(few_trees=few), vectors, labels, trees, vectors) for few in (0, 2))
    np.testing.assert_allclose(damped, plain * np.sqrt([1 / 3, 2 / 4, 3 / 5]), rtol=1e-5)


def test_two_species_are_split_as_scikit_learn_splits_them():
    rng = np.random.default_rng(1)
    labels, mixing = np.arange(400) % 2, rng.normal(size=(4, 4)) + 3 * np.eye(4)
    vectors = rng.normal(size=(400, 4)) @ mixing + labels[:, None]
    scores = fitted_scores(Lda(shrinkage=0.01), vectors, labels, np.arange(400), vectors)
    expected = LinearDiscriminantAnalysis().fit(vectors, labels).decision_function(vectors)
    margins = scores[:, 1] - scores[:, 0]
    np.testing.assert_allclose(margins / margins.std(), expected / expected.std(), atol=0.01)


def test_one_photo_a_species_is_enough_and_identical_photos_tie():
    rows = np.arange(3)
    assert fitted_scores(Lda(), np.eye(3), rows, rows, np.eye(3)).argmax(axis=1).tolist() == [0, 1, 2]
    assert not fitted_scores(Lda(), np.ones((3, 2)), rows, rows, np.zeros((1, 2))).any()
