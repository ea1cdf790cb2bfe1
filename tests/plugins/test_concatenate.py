import numpy as np
import pytest

import barkid
import toys
from barkid_plugins.fusions.concatenate import Concatenate

TREES = np.arange(240) // 4
LABELS = TREES % 10


def part(seed, *, of_species=0.0, of_trees=0.0):
    random = np.random.default_rng(seed)
    values = (
        of_species * random.normal(size=(10, 40))[LABELS] + of_trees * random.normal(size=(60, 40))[TREES]
    )
    return (values + random.normal(size=(240, 40))).astype(np.float32)


def ratio(parts, trees=TREES):
    """By how much tuning favours the first part."""
    fusion = Concatenate(balance=True, tune=True)
    first, second = (
        fusion.fit_with_trees(parts, LABELS, trees)["scales"] / fusion.fit(parts, LABELS)["scales"]
    )
    return first / second


def test_a_branch_that_knows_only_the_tree_loses_weight():
    parts = {"species": part(0, of_species=0.4), "shoot": part(1, of_trees=3)}
    assert ratio(parts) >= 2
    assert ratio(parts, trees=np.arange(240)) <= 1  # leaving out photos is taken in by it


def test_equally_good_branches_keep_their_weights():
    assert ratio({"a": part(0, of_species=0.4), "b": part(1, of_species=0.4)}) == pytest.approx(1)


def test_with_one_tree_a_species_the_weights_stay():
    assert ratio({"a": part(0, of_species=0.4), "b": part(1)}, trees=LABELS) == pytest.approx(1)


def test_training_mends_a_poor_weight():
    random = np.random.default_rng(0)
    photos = toys.photos({f"s{at}": random.uniform(90, 160, 3) for at in range(12)}, spread=6)
    table = {
        "features": {"colour": {"descriptor": "mean-colour"}, "noise": {"descriptor": "lbp"}},
        "fusion": {"use": "concatenate", "balance": True, "weights": {"noise": 5}},
        "classifier": "centroid",
    }
    fixed, tuned = (
        barkid.train(toys.data(photos), toys.recipe(table, f"fusion.tune={tune}"), workers=1).accuracy["any"]
        for tune in ("false", "true")
    )
    assert tuned > fixed + 0.15
