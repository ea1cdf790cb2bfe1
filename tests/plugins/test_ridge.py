import attrs
import numpy as np
import pytest
from sklearn.linear_model import Ridge as LinearRidge
from sklearn.metrics.pairwise import rbf_kernel

from barkid import DataError, Labelled
from barkid.runtime.pool import Pool
from barkid_plugins.classifiers import _ridge_path, ridge
from barkid_plugins.classifiers.ridge import Ridge


def forest(length, trees=16, species=4, noise=1.0):
    """Trees of one to four rows, far from the origin, in which rows of one tree look alike."""
    rng = np.random.default_rng(0)
    tree = rng.permutation(np.repeat(np.arange(trees), rng.integers(1, 5, trees)))
    labels = tree % species
    vectors = 5 + rng.normal(size=(species, length))[labels] + noise * rng.normal(size=(trees, length))[tree]
    return Labelled((vectors + 0.3 * rng.normal(size=vectors.shape)).astype(np.float32), labels, tree)


def reference(kernel, training, learn, queries, penalty):
    """scikit-learn's scores, with the weights and scales that `Ridge` takes from all rows."""
    vectors, targets = training.vectors.astype(float), np.eye(training.species_count)[training.labels]
    weights = np.bincount(training.trees)[training.trees] ** -0.5
    weights /= weights.mean()

    def variance(rows):
        return weights @ np.square(rows - weights @ rows / len(rows)).sum(axis=1) / len(rows)

    if kernel == "rbf":  # on all the points that will be seen, this map is exact
        points = np.vstack([vectors, queries])
        values, axes = np.linalg.eigh(rbf_kernel(points, gamma=1 / (2 * variance(vectors))))
        vectors, queries = np.split(axes * np.sqrt(values.clip(0)), [len(vectors)])
    model = LinearRidge(penalty * variance(vectors))
    return model.fit(vectors[learn], targets[learn], weights[learn]).predict(queries)


FORMS = pytest.mark.parametrize(("kernel", "length"), [("linear", 6), ("linear", 2500), ("rbf", 6)])


@FORMS
def test_scores_equal_scikit_learns(kernel, length):
    training, classifier = forest(length), Ridge(kernel=kernel, penalties=(0.1,))
    queries = training.vectors + np.random.default_rng(1).normal(size=training.vectors.shape)
    expected = reference(kernel, training, slice(None), queries, 0.1)
    np.testing.assert_allclose(classifier.score(queries, classifier.fit(training)), expected, atol=3e-4)


@FORMS
@pytest.mark.parametrize("penalty", [0.003, 3.0])
def test_held_out_scores_equal_refits_without_each_tree(kernel, length, penalty):
    training = forest(length)
    _, held_out = Ridge(kernel=kernel, penalties=(penalty,)).fit_with_held_out(training)
    for tree in np.unique(training.trees):
        own = training.trees == tree
        expected = reference(kernel, training, ~own, training.vectors[own], penalty)
        np.testing.assert_allclose(held_out[own], expected, atol=3e-3)


@pytest.mark.parametrize("length", [6, 60])
def test_the_discriminant_equals_refits_with_and_without_each_tree(length):
    training = forest(length)
    vectors, targets = training.vectors.astype(float), np.eye(4)[training.labels]
    penalty = 0.3 * vectors.var(axis=0).sum()

    def fit(rows):
        model = LinearRidge(penalty).fit(vectors[rows], targets[rows])
        return model, targets[rows].T @ (targets[rows] - model.predict(vectors[rows]))

    def scores(rows, queries):
        model, scatter = fit(rows)
        precision = np.linalg.inv(
            scatter + fit(slice(None))[1].diagonal().mean() * (0.05 * np.eye(4) + 1 / 4)
        )
        return (model.predict(queries) - targets.mean(axis=0)) @ precision / precision.diagonal()

    classifier = Ridge(penalties=(0.3,), balance_trees=0, discriminant=True)
    state, held_out = classifier.fit_with_held_out(training)
    np.testing.assert_allclose(classifier.score(vectors, state), scores(slice(None), vectors), atol=3e-4)
    for own in training.trees == np.unique(training.trees)[:, None]:
        np.testing.assert_allclose(held_out[own], scores(~own, vectors[own]), atol=3e-4)


@pytest.mark.parametrize("length", [6, 2500])
def test_products_are_summed_in_strips_side_by_side(monkeypatch, length):
    monkeypatch.setattr(_ridge_path, "_STRIP", 4)
    training, classifier = attrs.evolve(forest(length), pool=Pool(3)), Ridge(penalties=(1.0,))
    expected = reference("linear", training, slice(None), training.vectors, 1.0)
    np.testing.assert_allclose(
        classifier.score(training.vectors, classifier.fit(training)), expected, atol=3e-4
    )


def test_many_rows_are_summed_in_blocks_and_tuned_on_a_sample(monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_TUNING_ROWS", 100)
    training, classifier = forest(6, trees=1000), Ridge(penalties=(1.0,))
    state, held_out = classifier.fit_with_held_out(training)
    expected = reference("linear", training, slice(None), training.vectors, 1.0)
    np.testing.assert_allclose(classifier.score(training.vectors, state), expected, atol=3e-4)
    assert np.isfinite(held_out).all(axis=1).sum() == 100
    few = classifier.fit(forest(6))
    assert {name: each.shape for name, each in state.items()} == {
        name: each.shape for name, each in few.items()
    }


def test_the_chosen_penalty_ranks_left_out_trees_best():
    training, penalties = forest(30, trees=40, noise=3), (0.003, 1.0, 1000.0)

    def held_out(penalties):
        return Ridge(penalties=penalties).fit_with_held_out(training)[1]

    def reciprocal_rank(scores):
        return np.mean(1 / (1 + np.argmax(np.argsort(-scores) == training.labels[:, None], axis=1)))

    each = [held_out((penalty,)) for penalty in penalties]
    assert np.argmax([reciprocal_rank(scores) for scores in each]) == 1
    np.testing.assert_array_equal(held_out(penalties), each[1])


def test_views_leave_with_their_tree_and_lone_trees_are_not_scored():
    base = forest(50)
    labels = np.where(base.trees == 0, 4, base.labels)
    count = len(labels)
    training = Labelled(
        np.tile(base.vectors, (2, 1)),
        np.tile(labels, 2),
        np.tile(base.trees, 2),
        np.arange(2 * count) < count,
    )
    _, held_out = Ridge(penalties=(2.0,)).fit_with_held_out(training)
    np.testing.assert_array_equal(np.isnan(held_out).all(axis=1), ~training.original | (training.trees == 0))
    # Doubling every row is the same as halving the penalty, unless a copy leaks into its own tree's refit.
    _, single = Ridge(penalties=(1.0,)).fit_with_held_out(Labelled(base.vectors, labels, base.trees))
    np.testing.assert_allclose(held_out[:count], single, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"discriminant": True}])
@pytest.mark.parametrize("spread", [0, 1])
def test_one_photo_a_species(options, spread):
    vectors, classifier = spread * np.eye(2, 3, dtype=np.float32), Ridge(**options)
    state, held_out = classifier.fit_with_held_out(Labelled(vectors, np.arange(2), np.arange(2)))
    scores = classifier.score(vectors, state)
    assert np.isnan(held_out).all()
    np.testing.assert_array_equal(np.sign(scores[:, 0] - scores[:, 1]), [spread, -spread])


@FORMS
def test_balance_divides_by_the_species_size(kernel, length):
    training, scores = forest(length), []
    for balance in (0, 0.5):
        classifier = Ridge(kernel=kernel, penalties=(1.0,), balance=balance, balance_trees=0)
        state, held_out = classifier.fit_with_held_out(training)
        scores.append(np.vstack([classifier.score(training.vectors, state), held_out]))
    sizes = np.bincount(training.labels)
    np.testing.assert_allclose(scores[1], scores[0] / np.sqrt(sizes / sizes.mean()), atol=3e-4)


def test_the_kernel_form_refuses_too_many_rows_and_names_the_alternative():
    rows = np.arange(ridge.MOST_KERNEL_ROWS + 1)
    with pytest.raises(DataError, match=r'20,001 .* "linear"'):
        Ridge(kernel="rbf").fit(Labelled(np.zeros((len(rows), 1), np.float32), rows % 2, rows))
