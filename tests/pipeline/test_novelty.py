import attrs
import numpy as np
import pytest
from sklearn.decomposition import PCA

import barkid
import toys
from barkid.pipeline.novelty import fit_novelty, novelty_scores
from barkid.recipes.recipe import Unknown

SPREADS = np.array([9, 5, 3, *[0.5] * 17])


def forest(trees, seed):
    """Three nearly equal photos of each tree."""
    random = np.random.default_rng(seed)
    vectors = np.repeat(random.normal(size=(trees, 20)), 3, axis=0) + 0.1 * random.normal(
        size=(3 * trees, 20)
    )
    return {"watched": vectors * SPREADS, "other": random.normal(size=(3 * trees, 5))}


def fitted(settings, trees):
    parts, rows = forest(trees, 0), np.arange(3 * trees)

    def refit(names, *sides):
        return [{name: parts[name][side] for name in names} for side in sides]

    return fit_novelty(settings, parts, refit, rows, rows // 3, seed=0)


@pytest.mark.parametrize("refuse", [0.05, 0.2])
def test_it_refuses_the_asked_share_of_new_trees(refuse):
    settings = Unknown(refuse=refuse, components=3)
    refused = novelty_scores(settings, forest(1000, 1), fitted(settings, 1000)) > 1
    assert refused.mean() == pytest.approx(refuse, abs=0.03)


def test_the_distance_is_that_of_probabilistic_pca_on_the_watched_branches():
    settings, queries = Unknown(features=("watched",), components=3), forest(20, 1)
    queries["other"] += 1000
    pca = PCA(3).fit(forest(300, 0)["watched"])
    centred = queries["watched"] - pca.mean_
    expected = np.sqrt(np.einsum("ij,jk,ik->i", centred, pca.get_precision(), centred))
    state = fitted(settings, 300)
    np.testing.assert_allclose(novelty_scores(settings, queries, state) * state["limit"], expected, rtol=0.01)


def test_its_size_does_not_grow_with_the_photos():
    few, many = (fitted(Unknown(components=3), trees) for trees in (20, 200))
    assert [each.shape for each in few.values()] == [each.shape for each in many.values()]


def test_too_few_photos_refuse_nothing():
    far = {name: part + 1000 for name, part in forest(1, 1).items()}
    assert not novelty_scores(Unknown(), far, fitted(Unknown(), 6)).any()


@attrs.frozen(kw_only=True)
class Nearest(barkid.Encoder):
    """The offset from the nearest training photo's mean: nothing on those, and something on all others."""

    takes = ("vector", "set")
    gives = "vector"

    def fit(self, training):
        return {"seen": np.array(list(training.map(lambda _, feature: feature.values.mean(axis=0))))}

    def encode(self, feature, state):
        own = feature.values.mean(axis=0, keepdims=True) if hasattr(feature, "positions") else feature.values
        return own - state["seen"][np.linalg.norm(own[:, None] - state["seen"], axis=2).argmin(axis=1)]


@pytest.mark.parametrize("descriptor", ["mean-colour", "pixels"])
def test_the_limit_comes_from_photos_that_the_watched_encoders_had_not_seen(descriptor):
    barkid.register(Nearest, registry=(registry := toys.registry()))
    watched = {"descriptor": descriptor, "encoders": ["nearest"], "classify": False}
    table = {"extends": "toy", "features": {"near": watched}, "unknown": {"features": ["near"]}}
    recipe = barkid.load_recipe(table, registry=registry)
    model = barkid.train(toys.data(toys.photos(toys.BARKS, trees=20)), recipe, cache=False)
    assert model.organs["any"].novelty["limit"] > 1  # from photos that it had seen, it would be 0
