import numpy as np
import pytest
from sklearn.decomposition import PCA

from barkid.pipeline.novelty import fit_novelty, strangeness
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
    return fit_novelty(settings, forest(trees, 0), np.arange(3 * trees), np.arange(3 * trees) // 3, seed=0)


@pytest.mark.parametrize("refuse", [0.05, 0.2])
def test_it_refuses_the_asked_share_of_new_trees(refuse):
    settings = Unknown(refuse=refuse, components=3)
    refused = strangeness(settings, forest(1000, 1), fitted(settings, 1000)) > 1
    assert refused.mean() == pytest.approx(refuse, abs=0.03)


def test_the_distance_is_that_of_probabilistic_pca_on_the_watched_branches():
    settings, queries = Unknown(features=("watched",), components=3), forest(20, 1)
    queries["other"] += 1000
    pca = PCA(3).fit(forest(300, 0)["watched"])
    centred = queries["watched"] - pca.mean_
    expected = np.sqrt(np.einsum("ij,jk,ik->i", centred, pca.get_precision(), centred))
    state = fitted(settings, 300)
    np.testing.assert_allclose(strangeness(settings, queries, state) * state["limit"], expected, rtol=0.01)


def test_its_size_does_not_grow_with_the_photos():
    few, many = (fitted(Unknown(components=3), trees) for trees in (20, 200))
    assert [each.shape for each in few.values()] == [each.shape for each in many.values()]


def test_too_few_photos_refuse_nothing():
    far = {name: part + 1000 for name, part in forest(1, 1).items()}
    assert not strangeness(Unknown(), far, fitted(Unknown(), 6)).any()
