import attrs
import numpy as np
import pytest

import barkid
import toys

RECIPE = toys.recipe("toy", "classifier=knn")
COLOURS = {f"s{at}": colour for at, colour in enumerate(np.random.default_rng(0).uniform(80, 170, (30, 3)))}


def without_ids(photos, **fields):
    """Also without the numbers in their names, which would tell of bursts."""
    return [attrs.evolve(photo, tree=None, name="photo", **fields) for photo in photos]


def train(photos, recipe=RECIPE):
    return barkid.train(toys.data(photos), recipe, cache=False, workers=1)


@pytest.fixture(scope="module")
def photos():
    return toys.photos(COLOURS, trees=3, each=6, spread=8)


def test_three_trees_a_species_and_no_ids_promise_no_more_than_new_trees_get(photos):
    model = train(without_ids(photos))
    new = toys.photos(COLOURS, trees=10, each=1, spread=8, seed=1)
    results = list(zip(new, model.identify_many((photo.source for photo in new), workers=1), strict=True))
    assert np.mean([photo.species in result.shortlist for photo, result in results]) >= 0.85
    top1 = np.mean([photo.species == result.candidates[0].species for photo, result in results])
    assert model.accuracy["any"] < top1 + 0.1
    assert (model.trained_on.trees, model.trained_on.without_id) == (90, 540)


def test_the_groups_found_serve_as_well_as_the_true_ids(photos):
    assert train(without_ids(photos)).accuracy == pytest.approx(train(photos).accuracy, abs=0.03)


def test_tree_ids_are_kept_beside_photos_that_have_none():
    named = toys.photos(toys.BARKS, trees=5)
    loose = without_ids(toys.photos(toys.BARKS, trees=5, seed=1))
    assert train(named + loose).trained_on.trees == 3 * 5 + 3 * 3


def test_one_source_for_all_photos_tells_nothing_of_their_trees(photos):
    assert train(without_ids(photos, collection="mine")).trained_on.trees == 90


def test_views_stay_with_their_photo(photos):
    assert train(without_ids(photos), toys.recipe("toy", 'augment=["zoom"]')).trained_on.trees == 90
