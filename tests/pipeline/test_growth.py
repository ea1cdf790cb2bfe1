import logging

import attrs
import numpy as np
import pytest

import barkid
import toys
from barkid.pipeline.subjects import Limits, SubjectModel
from support import cli

OLD = ("Acer campestre", "Acer rubrum", "Betula pendula", "Quercus petraea", "Quercus robur")
NEW = ("Quercus ilex", "Tilia cordata")


def trained(*photos, recipe="toy-lda"):
    return barkid.train(toys.data(*photos), toys.recipe(recipe), cache=False)


def grown(model, *photos, **options):
    return barkid.grow(model, toys.data(*photos) if photos else None, cache=False, **options)


def reopened(model):
    return barkid.load(model.to_bytes(), registry=toys.REGISTRY)


def share(model, photos, holds):
    return np.mean([holds(photo.species, model.identify(photo.source)) for photo in photos])


def is_first(species, result):
    return result.candidates[0].species == species


@pytest.fixture(scope="module")
def first():
    return reopened(trained(toys.coded(OLD, trees=30, each=1, spread=18)))


def test_growing_is_about_as_good_as_training_on_everything(first):
    added = toys.coded(NEW, trees=30, each=1, spread=18)
    model, whole = grown(first, added), trained(toys.coded(OLD, trees=30, each=1, spread=18), added)
    assert model.species == whole.species
    for species in OLD, NEW:
        unseen = toys.coded(species, trees=60, each=1, spread=18, seed=1)
        assert share(model, unseen, is_first) == pytest.approx(share(whole, unseen, is_first), abs=0.02)
        assert share(model, unseen, lambda name, result: name in result.shortlist) > 0.82


def test_many_easy_photos_do_not_cut_the_shortlists_of_a_few_hard_ones_to_one_name():
    hard = trained(toys.coded(OLD, trees=5, each=1, spread=45))
    model = grown(hard, toys.coded(NEW, trees=40, each=1, spread=2))
    unseen = toys.coded(OLD, trees=40, each=1, spread=45, seed=1)
    assert share(model, unseen, lambda _, result: len(result.shortlist) > 1) > 0.1


def test_growing_twice_is_growing_once_with_both_sets(first):
    one, other = toys.coded(NEW[:1]), toys.coded((OLD[0], NEW[1]), seed=2)
    assert grown(reopened(grown(first, one)), other).to_bytes() == grown(first, one, other).to_bytes()


def test_photos_given_again_do_not_count_twice(first, caplog):
    once = grown(first, added := toys.coded(NEW))
    with caplog.at_level(logging.INFO, "barkid"):
        again = grown(once, added, toys.coded(OLD, trees=2, each=1, spread=18))
    assert again.to_bytes() == once.to_bytes()
    assert "42 photos were learned before" in caplog.text


def test_a_photo_that_comes_again_under_another_name_is_a_correction(first):
    added = toys.coded(NEW)
    corrected = [attrs.evolve(photo, species="Tilia tomentosa") for photo in added if photo.species == NEW[1]]
    model = grown(grown(first, added), corrected)
    assert set(model.species) - set(OLD) == {NEW[0], "Tilia tomentosa"}


def test_synonyms_and_authorities_are_matched_and_said(first, caplog):
    added = [attrs.evolve(photo, species="Betula verrucosa Ehrh.") for photo in toys.coded([OLD[2]], seed=3)]
    with caplog.at_level(logging.INFO, "barkid"):
        model = grown(first, added)
    assert model.species == OLD
    assert model.trained_on.growth.photos_of_species == {"Betula pendula": 16}
    assert "Betula verrucosa" in caplog.text


def test_drop_and_only_make_a_local_flora(first):
    assert grown(first, drop=["Acer"]).species == OLD[2:]
    local = reopened(grown(first, toys.coded(NEW), only=["oak"]))
    assert local.species == (NEW[0], *OLD[3:], NEW[1])
    assert local.trained_on.growth.dropped == OLD[:3]
    assert share(local, toys.coded(local.species, each=1, seed=1), is_first) > 0.9
    with pytest.raises(barkid.DataError, match="at least two species"):
        grown(first, only=[OLD[0]])


def test_a_dropped_species_that_comes_again_is_said_to_start_anew(first, caplog):
    with caplog.at_level(logging.INFO, "barkid"):
        model = grown(first, toys.coded(OLD[:1], trees=1, seed=4), only=["oak"])
    assert model.trained_on.photos_of_species[OLD[0]] == 2
    assert f"from these photos alone: {OLD[0]}." in caplog.text
    assert "already knows" not in caplog.text


def test_a_photo_under_two_names_is_pointed_out(first, caplog):
    def renamed(photos):
        return [attrs.evolve(photo, species="Tilia tomentosa") for photo in photos]

    added = toys.coded(NEW)
    with caplog.at_level(logging.INFO, "barkid"):
        once = grown(first, added, renamed(added[:1]))
        grown(once, renamed(added[:1]))
        assert f"count under the first: {added[0].name} (as {NEW[0]})." in caplog.text
        assert "learned before" not in caplog.text
        assert "under both" not in caplog.text
        grown(once, renamed(old := toys.coded(OLD[:1], trees=1, each=1, spread=18)))
    assert f"under both: {old[0].name} ({OLD[0]})." in caplog.text


def test_a_grown_model_does_not_refuse_its_new_species():
    model = barkid.train(
        toys.data(toys.coded(OLD, trees=15)), toys.recipe("toy-lda", "unknown={}"), cache=False
    )
    assert grown(model, toys.coded(OLD, seed=1)).identify(toys.coded(NEW)[0].source).code == "novel"
    model = grown(model, toys.coded(NEW))
    assert model.identify(toys.coded(NEW, seed=1)[0].source).status == "ok"


@pytest.fixture(scope="module")
def subjects():
    """To it maples are bark, limes are leaves, and oaks are no plants."""
    shown = {"Acer campestre": "bark", "Tilia cordata": "leaf", "Quercus robur": "other"}
    photos = [attrs.evolve(photo, species=shown[photo.species]) for photo in toys.coded(shown)]
    return SubjectModel(trained(photos).organs["any"], ("bark",), Limits(0.1, 0.5, 0.02))


def test_a_model_of_undeclared_bark_learns_no_leaves(first, subjects):
    model, maple = attrs.evolve(first, subjects=subjects), toys.coded(OLD[:1], seed=1)
    assert grown(model, maple, toys.coded(NEW[1:], organ="leaf")).species == OLD
    assert NEW[1] in grown(model, toys.coded(NEW[1:], organ="bark")).species
    with pytest.raises(barkid.DataError, match="close-up of bark"):
        grown(model, toys.coded(NEW[1:], organ="leaf"))


def test_training_names_the_species_that_sorting_leaves_no_photo_of(subjects, monkeypatch, caplog):
    monkeypatch.setattr("barkid.subjects.shipped_subjects", lambda recipe: subjects)
    recipe = {"organs": {"bark": "toy-lda", "leaf": "toy-lda"}, "fusion": "product"}
    with caplog.at_level(logging.INFO, "barkid"):
        assert trained(toys.coded((*OLD[:2], OLD[4])), recipe=recipe).species == OLD[:2]
    assert f"No photo is left of {OLD[4]}." in caplog.text
    with pytest.raises(barkid.DataError, match="close-up of bark or leaf"):
        trained(toys.coded(OLD[3:]), recipe=recipe)


def test_evaluate_sorts_photos_as_training_does_and_keeps_the_useless(subjects, monkeypatch):
    monkeypatch.setattr("barkid.subjects.shipped_subjects", lambda recipe: subjects)
    recipe = toys.recipe({"organs": {"bark": "toy-lda", "leaf": "toy-lda"}, "fusion": "product"})
    photos = toys.coded((*OLD[:2], OLD[4]))
    (score,) = barkid.evaluate(toys.data(photos), recipe, cache=False).results
    assert len(score.predictions) == len(photos)
    assert {each.photo.organ for each in score.predictions if each.photo.species == OLD[0]} == {"bark"}


def test_what_a_model_keeps_to_grow_by_does_not_swell_with_its_photos():
    sizes = [
        sum(
            array.nbytes
            for state in trained(photos).organs["any"].growth.values()
            for array in state.values()
        )
        for photos in (toys.coded(OLD, trees=trees, each=1) for trees in (130, 260))
    ]
    assert sizes[0] == sizes[1]


def test_a_model_that_cannot_grow_says_what_to_do():
    with pytest.raises(barkid.ModelError, match=r"'centroid' kept no summary.*Train it again") as raised:
        grown(trained(toys.photos(toys.BARKS), recipe="toy"), toys.photos(toys.BARKS, seed=1))
    assert raised.value.code == "cannot_grow"


def test_the_command_grows_a_file_and_the_card_says_what_came_from_where(drawn, tmp_path):
    species = sorted(each for each in drawn.iterdir() if each.is_dir())
    for name, some in ("old", species[:3]), ("new", species[2:]):
        (tmp_path / name).mkdir()
        for each in some:
            (tmp_path / name / each.name).symlink_to(each)
    cli("train", tmp_path / "old", "-r", "h180", "--set", "classifier=lda", "-o", tmp_path / "a.barkid")
    start = "--from", tmp_path / "a.barkid"
    said = cli(
        "train", tmp_path / "new", *start, "--drop", species[0].name, "-o", tmp_path / "b.barkid"
    ).stderr
    assert "8 photos were learned before" in said
    card = cli("inspect", tmp_path / "b.barkid").stdout
    assert "by 8 photos of 1 species" in card
    assert "on 24 photos." in card  # and not of the trees of a species that has gone
    assert "Top-1 on earlier and added photos" in card
    assert f"Dropped: {species[0].name.replace('_', ' ')}." in card
    assert "--from" in cli("train", "--drop", "Acer", "-o", tmp_path / "c.barkid", status=2).stderr
