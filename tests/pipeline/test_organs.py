import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import barkid
import toys
from barkid.pipeline.combining import align
from barkid.pipeline.pairing import pair_within_species
from barkid.subjects import default_recipe

# Bark cannot tell a from b, and leaves cannot tell b from c. Only bark knows d.
BARK = {"a": (150, 60, 60), "b": (150, 60, 60), "c": (110, 40, 20), "d": (190, 40, 20)}
LEAF = {"a": (20, 200, 20), "b": (20, 160, 60), "c": (20, 160, 60)}
DATA = toys.data(
    toys.photos(BARK, trees=12, organ="bark"),
    toys.photos(LEAF, trees=9, organ="leaf", prefix="other", seed=1),
)


@pytest.fixture(scope="module", params=["toy-tree", "toy-joint"])
def model(request):
    return barkid.load(
        barkid.train(DATA, toys.recipe(request.param), cache=False).to_bytes(), registry=toys.REGISTRY
    )


def test_two_organs_settle_what_neither_can(model):
    for species in LEAF:
        result = model.identify([toys.picture(BARK[species]), toys.picture(LEAF[species])])
        assert result.candidates[0].species == species
        assert result.organs == ("bark", "leaf")
        assert set(result.by_organ) == {"bark", "leaf"}
    assert model.accuracy["bark+leaf"] > max(model.accuracy["bark"], model.accuracy["leaf"]) + 0.15


def test_a_lone_organ_uses_its_own_classifier(model):
    alone = barkid.train(DATA, toys.recipe("toy", "organ=leaf"), cache=False)
    leaf = toys.picture(LEAF["b"])
    assert model.identify(leaf).candidates == alone.identify(leaf).candidates


def test_a_species_that_one_organ_does_not_know_can_still_win(model):
    result = model.identify([toys.picture(BARK["d"]), toys.picture(LEAF["b"])])
    assert result.candidates[0].species == "d"


@pytest.mark.parametrize(
    ("threshold", "listed", "is_on_it"),
    [(0.25, None, True), (0.26, None, False), (0.5, ["a", "d"], True), (0.0, ["a", "b"], False)],
)
def test_a_species_with_no_leaves_is_shortlisted_as_a_blind_guess(model, threshold, listed, is_on_it):
    leaf = model.organs["leaf"]
    calibration = attrs.evolve(leaf.classifier.calibration, threshold=threshold)
    leaf = attrs.evolve(leaf, classifier=attrs.evolve(leaf.classifier, calibration=calibration))
    model = attrs.evolve(model, organs={**model.organs, "leaf": leaf})
    result = model.identify(toys.picture(LEAF["a"]), species=listed)
    assert (result.shortlist[0], "d" in result.shortlist) == ("a", is_on_it)
    assert "d" not in [each.species for each in result.candidates]


def test_an_unknown_species_gets_the_evidence_of_a_blind_guess():
    aligned = np.exp(align(np.log([[0.8, 0.2]]), ["a", "c"], ["a", "b", "c"]))
    np.testing.assert_allclose(aligned, np.array([[0.8, 0.5, 0.2]]) / 1.5)


def test_repeating_photos_adds_no_certainty(model):
    bark, leaf = toys.picture(BARK["a"]), toys.picture(LEAF["b"])
    for once, often in ([bark], [bark] * 5), ([bark, leaf], [bark, leaf, bark, leaf, bark]):
        assert model.identify(often).candidates[0].confidence == pytest.approx(
            model.identify(once).candidates[0].confidence, rel=1e-4
        )


def test_a_declared_organ_overrules_the_router(model):
    assert model.identify(toys.picture(LEAF["a"]), organs="bark").organs == ("bark",)


def test_an_organ_that_the_model_lacks_is_unknown_and_left_out_of_a_tree(model):
    bark, flower = toys.picture(BARK["c"]), toys.picture(BARK["d"])
    assert "flower" in model.identify(flower, organs="flower").reason
    together = model.identify([bark, flower], organs=["bark", "flower"])
    assert (together.status, together.candidates) == ("ok", model.identify(bark).candidates)
    assert "left out" in together.notes[0]


def test_organs_are_never_mixed_silently():
    with pytest.raises(barkid.DataError, match=r"several organs \(bark, leaf\)"):
        barkid.train(DATA, toys.recipe(), cache=False)
    undeclared = toys.data(DATA.photos, [attrs.evolve(DATA.photos[0], organ=None)])
    with pytest.raises(barkid.DataError, match="has no organ"):
        barkid.train(undeclared, toys.recipe("toy-tree"), cache=False)


@pytest.mark.parametrize(
    ("organs", "name"),
    [(["bark"], "bark"), (["leaf"], "leaf"), (["fruit"], "tree"), (["bark", "flower"], "tree")],
)
def test_the_organs_in_the_data_choose_the_recipe(organs, name):
    assert default_recipe([barkid.Photo(b"", "x", organ=organ) for organ in organs]) == f"{name}-deep"


ROWS = st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 4)), min_size=1, max_size=30)


@given(ROWS, ROWS)
def test_pairs_stay_within_a_species_and_keep_each_tree_in_one_group(bark, leaf):
    labels = [np.array([species for species, _ in rows]) for rows in (bark, leaf)]
    trees = [np.array([10 * species + tree for species, tree in rows]) for rows in (bark, leaf)]
    pairs = pair_within_species(labels, trees, seed=0)
    shared = (set(labels[0]) & set(labels[1])) - {-1}
    for organ in (0, 1):
        assert np.array_equal(labels[organ][pairs.rows[organ]], pairs.labels)
        assert set(pairs.rows[organ]) == set(np.flatnonzero(np.isin(labels[organ], list(shared))))
    placed = {
        (tree, group)
        for organ in (0, 1)
        for tree, group in zip(trees[organ][pairs.rows[organ]], pairs.groups, strict=True)
    }
    assert len(placed) == len({tree for tree, _ in placed})


@pytest.mark.parametrize("cache", [False, True])
def test_a_descriptor_that_the_router_and_the_organs_share_runs_once_a_photo(tmp_path, cache):
    leaves = {name: (red, green + 90, blue) for name, (red, green, blue) in toys.BARKS.items()}
    data = toys.data(toys.photos(toys.BARKS, organ="bark"), toys.photos(leaves, organ="leaf", seed=1))
    toys.calls.clear()
    model = barkid.train(data, toys.recipe("toy-tree"), cache=cache and tmp_path, workers=1)
    assert toys.calls == {"mean-colour": len(data.photos)}
    toys.calls.clear()
    assert model.identify([data.photos[0].source, data.photos[-1].source]).organs == ("bark", "leaf")
    assert toys.calls == {"mean-colour": 2}
