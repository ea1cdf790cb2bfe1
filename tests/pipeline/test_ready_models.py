import io

import pytest
from PIL import Image, ImageOps

import barkid
from barkid.modelfile.container import read_container
from barkid.ready import ready_file
from barkid.subjects import default_recipe
from support import cli


@pytest.fixture(scope="module")
def model(weights):
    weights()
    return barkid.load()


@pytest.mark.parametrize("name", ["europe-trees", "europe-trees-large"])
def test_each_knows_conifers_and_four_organs_by_sources_left_out(name):
    with ready_file(name).open("rb") as file:
        manifest, _ = read_container(file, name)
    assert len(manifest["species"]) >= 125
    assert {"Picea", "Pinus", "Abies", "Larix", "Taxus"} <= {each.split()[0] for each in manifest["species"]}
    left_out = {organ: each["calibration"]["left_out"] for organ, each in manifest["experts"].items()}
    assert left_out == dict.fromkeys(["bark", "leaf", "flower", "fruit"], "sources")


def test_the_ready_model_was_trained_with_todays_recipe(model):
    assert (
        model.recipe.chains
        == barkid.load_recipe(ready_file("europe-trees").with_suffix(".toml")).pinned().chains
    )


@pytest.mark.parametrize("side", [640, 1280, 4000])
def test_the_birch_is_one_at_any_size(model, shared, side):
    birch = ImageOps.exif_transpose(Image.open(shared / "phone-photo.jpg"))
    birch.thumbnail((side, side))
    birch.save(file := io.BytesIO(), "JPEG", quality=80)
    result = model.identify(file.getvalue())
    assert (result.status, result.organs, result.candidates[0].species) == ("ok", ("bark",), "Betula pendula")


def test_a_wrongly_told_organ_changes_no_candidate(model, shared):
    told, untold = (model.identify(shared / "phone-photo.jpg", organs=organ) for organ in ("leaf", None))
    assert told.candidates == untold.candidates
    assert "was given as leaf" in told.notes[0]


def test_what_is_no_tree_is_refused_and_does_not_vote(model, shared):
    birch, daisy = shared / "phone-photo.jpg", min((shared / "flowers17/test").glob("*aisy*/*"))
    assert model.identify(daisy).code == "garden_flower"
    assert model.identify(thing := min((shared / "not-plants").glob("*.jpg"))).code == "not_a_plant"
    assert cli("identify", thing).stdout.splitlines()[-1].startswith("  UNKNOWN: This is not a plant.")
    assert model.identify([birch, daisy]).candidates == model.identify(birch).candidates


def test_the_card_leads_with_other_sources_and_names_those_with_no_licence(model):
    card = cli("inspect", "europe-trees").stdout
    assert card.splitlines()[1].startswith("Top-1 on sources left out in turn")
    assert "state no licence" in card


@pytest.mark.parametrize(
    ("declared", "recipe"), [(None, "leaf-deep"), ("leaf", "leaf-deep"), ("bark", "tree-deep")]
)
def test_photos_with_no_organ_choose_the_recipe_by_what_they_show(model, shared, declared, recipe):
    leaves = [barkid.Photo(path, path.name) for path in sorted((shared / "flavia").rglob("*.jpg"))[190::950]]
    assert default_recipe([*leaves, barkid.Photo(leaves[0].source, "told", organ=declared)]) == recipe
