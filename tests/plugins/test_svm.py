import logging

import attrs
import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from barkid import DataError, Labelled
from barkid.runtime.pool import Pool
from barkid_plugins.classifiers import _distances, _machines
from barkid_plugins.classifiers.svm import Svm

pytestmark = pytest.mark.filterwarnings("error")

STRATEGIES = pytest.mark.parametrize("strategy", ["one-vs-all", "one-vs-one"])
KERNELS = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def clouds(species=5, each=12, spread=1.0, seed=0):
    """Shuffled clouds of points, three to a tree. The seed changes the points, and not the clouds."""
    middles = np.random.default_rng(99).normal(size=(species, 10))
    random = np.random.default_rng(seed)
    rows = random.permutation(species * each)
    vectors = 3 + middles[rows // each] + spread * random.normal(size=(len(rows), 10))
    return Labelled(np.float32(vectors), rows // each, rows // min(3, each))


def top1(svm, training, test):
    return (svm.score(test.vectors, svm.fit(training)).argmax(axis=1) == test.labels).mean()


@STRATEGIES
@KERNELS
@pytest.mark.parametrize(("species", "each"), [(2, 12), (5, 12), (14, 3)])
def test_margins_are_those_of_scikit_learn(strategy, kernel, species, each, monkeypatch):
    monkeypatch.setattr(_distances, "_VALUES_AT_ONCE", 200)
    training, test = clouds(species, each), clouds(species, each, seed=1).vectors
    gamma = {"gamma": 0.05} if kernel == "rbf" else {}
    svm = Svm(kernel=kernel, strategy=strategy, c=0.5, **gamma)
    reference = SVC(kernel=kernel, C=0.5, decision_function_shape="ovo", tol=1e-6, **gamma)
    reference = OneVsRestClassifier(reference) if strategy == "one-vs-all" else reference
    expected = reference.fit(training.vectors, training.labels).decision_function(test)
    if species == 2:
        expected = np.column_stack([-expected, expected][: 2 if strategy == "one-vs-all" else 1])
    np.testing.assert_allclose(svm.margins(test, svm.fit(training)), expected, atol=1e-2)


def test_one_vs_one_ranks_every_species_with_the_winner_of_the_votes_first():
    training, test = clouds(8, spread=0.6), clouds(8, spread=0.6, seed=1).vectors
    svm = Svm(strategy="one-vs-one", c=10.0, gamma=0.05)
    scores = svm.score(test, svm.fit(training))
    voted = SVC(C=10, gamma=0.05).fit(training.vectors, training.labels).predict(test)
    np.testing.assert_array_equal(scores.argmax(axis=1), voted)
    assert (np.diff(np.sort(scores, axis=1), axis=1) > 0).all()


@STRATEGIES
def test_the_linear_form_keeps_only_its_weights(strategy):
    state = Svm(kernel="linear", strategy=strategy).fit(clouds())
    machines = 5 if strategy == "one-vs-all" else 10
    shapes = {name: values.shape for name, values in state.items()}
    assert shapes == {"centre": (10,), "weights": (10, machines), "bias": (machines,)}


@STRATEGIES
@KERNELS
def test_tuning_suits_any_scale_of_data(strategy, kernel):
    svm = Svm(kernel=kernel, strategy=strategy)
    for scale in (1e-4, 1e4):
        parts = (clouds(spread=0.5, seed=seed) for seed in (0, 1))
        assert top1(svm, *(attrs.evolve(part, vectors=part.vectors * scale) for part in parts)) > 0.95


def test_tuning_finds_the_narrow_kernel_that_stripes_need():
    points = np.random.default_rng(0).uniform(0, 5, (300, 1)).astype(np.float32)
    training, test = (Labelled(x, x[:, 0].astype(int) % 2, np.arange(150)) for x in np.split(points, 2))
    untuned = attrs.evolve(training, trees=training.labels)
    assert top1(Svm(), training, test) > top1(Svm(), untuned, test) + 0.05


@STRATEGIES
def test_held_out_scores_are_those_of_refitting_without_each_fold(strategy):
    training = clouds()
    labels = np.where(training.trees == 0, 5, training.labels)  # a species that one fold lacks
    training = attrs.evolve(training, labels=labels, original=np.arange(60) % 7 > 0)
    svm = Svm(strategy=strategy, c=2.0, gamma=0.05)
    expected = training.held_out(
        lambda rows, scored: svm.score(training.vectors[scored], svm.fit(training.subset(rows)[0])), count=3
    )
    assert np.isnan(expected).any()
    assert np.isneginf(expected).any()
    np.testing.assert_allclose(svm.fit_with_held_out(training)[1], expected, atol=1e-2)


@STRATEGIES
def test_workers_and_held_out_scores_do_not_change_the_model(strategy):
    alone = Svm(strategy=strategy).fit(clouds())
    together, _ = Svm(strategy=strategy).fit_with_held_out(attrs.evolve(clouds(), pool=Pool(3)))
    np.testing.assert_equal(alone, together)


@STRATEGIES
@KERNELS
def test_one_photo_of_each_species_is_enough(strategy, kernel):
    training, svm = clouds(species=24, each=1), Svm(kernel=kernel, strategy=strategy)
    state, held_out = svm.fit_with_held_out(training)
    assert np.isnan(held_out).all()
    np.testing.assert_array_equal(svm.score(training.vectors, state).argmax(axis=1), training.labels)


@STRATEGIES
@KERNELS
def test_identical_vectors_give_finite_scores(strategy, kernel):
    training = attrs.evolve(clouds(), vectors=np.ones((60, 4), dtype=np.float32))
    svm = Svm(kernel=kernel, strategy=strategy)
    assert np.isfinite(svm.score(training.vectors, svm.fit(training))).all()


def test_too_many_rows_are_refused_with_the_alternative():
    rows = np.arange(100_000)
    with pytest.raises(DataError, match=r"100,000.*ridge"):
        Svm().fit(Labelled(np.zeros((len(rows), 2), dtype=np.float32), rows % 2, rows))


def test_a_solver_that_is_cut_short_says_so(monkeypatch, caplog):
    monkeypatch.setattr(_machines, "MAX_STEPS", 3)
    with caplog.at_level(logging.INFO, "barkid"):
        Svm(kernel="linear", c=1e4).fit(clouds())
    assert "stopped short" in caplog.text


def test_a_linear_kernel_refuses_gamma():
    with pytest.raises(ValueError, match="gamma"):
        Svm(kernel="linear", gamma=1.0)
