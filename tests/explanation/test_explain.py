import io
import json
import shutil

import attrs
import numpy as np
import pytest
from PIL import Image

import barkid
from barkid import explain
from barkid.explanation.measuring import TraitExtractor
from barkid.testing import draw_bark
from support import cli

RECIPE = {
    "organ": "bark",
    "size": 96,
    "features": {"texture": {"descriptor": "lcolbp"}},
    "classifier": "ridge",
}


@pytest.fixture(scope="module")
def model(drawn):
    return barkid.load(barkid.train(drawn, RECIPE, thumbnails=True, workers=1).to_bytes())


@pytest.fixture
def photo(drawn):
    return drawn / "Drawn furrowed" / "tree1" / "1.jpg"


def test_the_answer_is_identify_s(model, photo):
    for photos in (photo, [photo, b"no photo", draw_bark("Drawn furrowed", 1, 5, 96)]):
        assert explain(model, photos, top_k=1).result == model.identify(photos, top_k=1)


def test_words_contrast_and_similar_photos(model, photo):
    (reasons,) = explain(model, photo, species=["Drawn furrowed", "Drawn banded"]).reasons
    assert reasons.words["direction"] == "vertical"
    assert reasons.contrast.startswith("Compared with Drawn banded, Drawn furrowed usually has")
    assert "more lines along the trunk" in reasons.contrast
    assert {each.species for each in reasons.similar} == {"Drawn furrowed"}
    nearest = Image.open(io.BytesIO(reasons.similar[0].jpeg))
    assert np.abs(np.asarray(nearest, float) - np.asarray(Image.open(photo))).mean() < 6  # the photo itself


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_regions_that_speak_for_the_answer_hold_its_texture(drawn, side):
    trusting = barkid.train(drawn, RECIPE | {"unknown": {"refuse": 0.0}}, workers=1)
    halves = [draw_bark(name, 1, 7, 96)[:, :48] for name in ("Drawn furrowed", "Drawn smooth")]
    mixed = np.hstack(halves if side == "left" else halves[::-1])
    (reasons,) = explain(trusting, mixed, species=["Drawn furrowed"]).reasons
    strongest = sorted(reasons.regions, key=lambda region: -region.support)[:4]
    assert len(reasons.regions) == 16
    assert all((region.box[0] < 0.5) == (side == "left") for region in strongest)


def test_what_is_transparent_is_not_looked_at(model, photo):
    pixels = np.array(Image.open(photo).convert("RGBA"))
    pixels[:, :24, 3] = 0
    (reasons,) = explain(model, pixels).reasons
    assert reasons.looked_at == 0.75
    assert min(region.box[0] for region in reasons.regions) == 0.25


def test_nothing_is_said_of_an_unknown_photo(model):
    explanation = explain(model, np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8))
    (reasons,) = explanation.reasons
    assert explanation.result.status == "unknown"
    assert (reasons.words, reasons.regions, reasons.similar, reasons.contrast) == ({}, (), (), None)
    assert reasons.note == explanation.result.reason


def test_extras_are_small_the_same_on_any_workers_and_hold_no_photo_unless_asked(drawn, model):
    assert barkid.train(drawn, RECIPE, thumbnails=True, workers=3, cache=False).to_bytes() == model.to_bytes()
    extras = barkid.train(drawn, RECIPE).extras
    assert sum(array.nbytes for state in extras.values() for array in state.values()) == 4 * 5 * 3 * 2


def test_thumbnails_carry_no_metadata_or_path(drawn, tmp_path):
    folder = shutil.copytree(drawn, tmp_path / "secret-garden")
    exif = Image.Exif()
    exif[315] = "secret author"
    for path in folder.rglob("*.jpg"):
        Image.open(path).copy().save(path, exif=exif, comment="secret comment")
    kept = barkid.train(folder, RECIPE, thumbnails=True).extras["thumbnails-any"]
    assert len(kept["labels"]) == 32
    assert b"secret" not in b"".join(array.tobytes() for array in kept.values())


def test_a_failure_to_measure_does_not_fail_training(drawn, photo, monkeypatch, caplog):
    def fail(*_, **__):
        raise barkid.PluginError("The segmenter broke.")

    with monkeypatch.context() as patch:
        patch.setattr(TraitExtractor, "measure", fail)
        model = barkid.train(drawn, RECIPE)
    assert "The segmenter broke." in caplog.text
    assert explain(model, photo).reasons[0].contrast.startswith("Too few trees were measured")


def test_damaged_thumbnails_are_a_model_error(model, photo):
    kept = {**model.extras["thumbnails-any"], "centre": np.zeros(3)}
    with pytest.raises(barkid.ModelError, match="thumbnails are damaged"):
        explain(attrs.evolve(model, extras={"thumbnails-any": kept}), photo)


def test_the_command(model, photo, tmp_path):
    model.save(path := tmp_path / "m.barkid")
    text = cli("explain", photo, "-m", path, "-o", tmp_path / "why.png").stdout
    assert "1. Drawn furrowed" in text
    assert "Direction: vertical" in text
    assert Image.open(tmp_path / "why.png").width > 1000
    printed = json.loads(cli("explain", photo, "-m", path, "--format", "json").stdout)
    assert printed == explain(model, photo).to_dict()
    assert "No such file" in cli("explain", tmp_path / "none.jpg", "-m", path, status=1).stderr


def test_the_command_never_draws_over_its_photo(model, photo, tmp_path):
    model.save(path := tmp_path / "m.barkid")
    Image.open(photo).save(own := tmp_path / "own.png")
    assert "also an input" in cli("explain", own, "-m", path, "-o", own, status=2).stderr
