import io
import json
import shutil
from itertools import product
from pathlib import Path

import attrs
import numpy as np
import pytest
from PIL import Image

import backbones
import barkid
from barkid import explain
from barkid.explanation.measuring import TraitExtractor
from barkid.testing import draw_bark
from barkid_plugins.descriptors._onnx_network import OnnxNetwork
from support import cli

RECIPE = {
    "organ": "bark",
    "size": 96,
    "features": {"texture": {"descriptor": "lcolbp"}},
    "classifier": "ridge",
}
PAIR = ["Drawn furrowed", "Drawn banded"]


def hesitant(model):
    """With the same ranking, and confidences that are nearly even."""
    ((key, organ),) = model.organs.items()
    calibration = attrs.evolve(organ.classifier.calibration, temperature=1e3)
    classifier = attrs.evolve(organ.classifier, calibration=calibration)
    return attrs.evolve(model, organs={key: attrs.evolve(organ, classifier=classifier)})


@pytest.fixture(scope="module")
def model(drawn):
    return barkid.load(barkid.train(drawn, RECIPE, thumbnails=True, workers=1).to_bytes())


@pytest.fixture
def photo(drawn):
    return drawn / "Drawn furrowed" / "tree1" / "1.jpg"


def test_the_answer_is_identify_s(model, photo):
    for photos in (photo, [photo, b"no photo", draw_bark("Drawn furrowed", 1, 5, 96)]):
        assert explain(model, photos, top_k=1).result == model.identify(photos, top_k=1)


def test_only_a_real_rival_is_compared_and_a_guess_is_not_explained(model, photo):
    sure = explain(model, photo, species=PAIR)
    assert sure.result.candidates[1].confidence < 0.05
    assert sure.reasons[0].contrast is None

    guess = explain(hesitant(model), photo)
    assert guess.result.candidates[0].confidence < 0.3
    assert (guess.reasons[0].regions, guess.reasons[0].where, guess.reasons[0].contrast) == ((), "", None)


def test_common_names_stand_beside_the_latin(drawn, photo):
    names = {"Drawn furrowed": "Quercus robur", "Drawn banded": "Betula pendula"}
    photos = [
        attrs.evolve(each, species=names.get(each.species, each.species))
        for each in barkid.read_data(drawn).photos
    ]
    named = hesitant(
        barkid.train(attrs.evolve(barkid.read_data(drawn), photos=tuple(photos)), RECIPE, workers=1)
    )
    (reasons,) = explain(named, photo, species=names.values(), lang="de").reasons
    assert reasons.contrast.startswith(
        "Compared with Hänge-Birke (Betula pendula), Stiel-Eiche (Quercus robur) "
    )


def test_words_contrast_and_similar_photos(model, photo):
    (reasons,) = explain(hesitant(model), photo, species=PAIR).reasons
    assert reasons.words["direction"] == "vertical"
    assert reasons.contrast.startswith("Compared with Drawn banded, Drawn furrowed usually has")
    assert "more lines along the trunk" in reasons.contrast
    assert {each.species for each in reasons.similar} == {"Drawn furrowed"}
    nearest = Image.open(io.BytesIO(reasons.similar[0].jpeg))
    assert np.abs(np.asarray(nearest, float) - np.asarray(Image.open(photo))).mean() < 6  # the photo itself


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = backbones.save_dinov2(tmp_path_factory.mktemp("backbone"), registers=2)
    return backbones.recipe(folder, side=64) | {
        "organ": "bark",
        "classifier": "lda",
        "unknown": {"refuse": 0.0},
    }


def test_a_network_sees_a_photo_once_more(drawn, network, photo, monkeypatch):
    deep, passes = barkid.train(drawn, network, workers=1), []
    forward = OnnxNetwork.forward
    monkeypatch.setattr(OnnxNetwork, "forward", lambda *given: passes.append(1) or forward(*given))
    assert len(explain(deep, photo).reasons[0].regions) == 16
    assert len(passes) == 2


def test_a_network_s_patches_average_to_its_description(network):
    (branch,) = barkid.load_recipe(network).pinned().chains["any"].features.values()
    image, mask = backbones.noise(96, 96), np.ones((96, 96), dtype=bool)
    mask[:, :24] = False
    patches = branch.descriptor.describe_patches(image, mask)
    assert patches.shape[:2] == (8, 8)
    expected = backbones.vector(branch.descriptor, image, mask)
    assert patches[:, 2:].mean(axis=(0, 1)) == pytest.approx(expected, abs=1e-4)


def test_nothing_is_outlined_on_even_bark(drawn, network, photo):
    (reasons,) = explain(barkid.train(drawn, network, workers=1), photo).reasons
    assert reasons.where == ""


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("deep", [False, True])
def test_the_regions_that_speak_for_the_answer_hold_its_texture(drawn, network, side, deep):
    trusting = barkid.train(drawn, network if deep else RECIPE | {"unknown": {"refuse": 0.0}}, workers=1)
    halves = [draw_bark(name, 1, 7, 96)[:, :48] for name in ("Drawn furrowed", "Drawn smooth")]
    mixed = np.hstack(halves if side == "left" else halves[::-1])
    (reasons,) = explain(trusting, mixed, species=["Drawn furrowed"]).reasons
    strongest = sorted(reasons.regions, key=lambda region: -region.support)[:4]
    assert len(reasons.regions) == 16
    assert all((region.box[0] < 0.5) == (side == "left") for region in strongest)


def test_evidence_is_placed_on_the_photo_as_given_though_the_recipe_turns_it(drawn, network):
    model = barkid.train(drawn, network | {"upright": True}, workers=1)
    mixed = np.hstack([draw_bark(name, 1, 7, 96)[:, :48] for name in ("Drawn furrowed", "Drawn smooth")])
    (reasons,) = explain(model, np.rot90(mixed, -1), species=["Drawn furrowed"]).reasons
    strongest = sorted(reasons.regions, key=lambda region: -region.support)[:4]
    assert all(region.box[1] < 0.5 for region in strongest)


def test_a_network_s_evidence_is_outlined_where_it_lies(network, tmp_path):
    def coloured(colour, seed):
        return (backbones.noise(96, 128, seed) // 16 + colour).astype(np.uint8)

    colours = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
    for (name, colour), seed in product(colours.items(), range(4)):
        (tmp_path / name / str(seed)).mkdir(parents=True)
        Image.fromarray(coloured(np.add(colour, 8 * seed), seed)).save(tmp_path / name / str(seed) / "1.png")
    network = network | {"organ": "flower"}
    deep, pixels = barkid.train(tmp_path, network, workers=1), coloured(colours["green"], 9)
    pixels[:40, 75:] = coloured(colours["red"], 9)[:40, 75:]
    (reasons,) = explain(deep, pixels, species=["red"]).reasons
    assert reasons.where == "What speaks most for red is at the top right: the picture outlines it in yellow."
    rows, columns = np.nonzero((reasons.picture == (255, 214, 10)).all(axis=2))
    corner = np.divide([rows.max(), columns.min()], reasons.picture.shape[:2])
    assert corner == pytest.approx([40 / 96, 75 / 128], abs=0.1)

    nothing = explain(deep, coloured(colours["red"], 9))
    assert nothing.reasons[0].lines() == []
    nothing.save(tmp_path / "why.png")


def test_what_is_transparent_is_not_looked_at(model, photo):
    pixels = np.array(Image.open(photo).convert("RGBA"))
    pixels[:, :24, 3] = 0
    (reasons,) = explain(model, pixels).reasons
    assert reasons.looked_at == 0.75
    assert min(region.box[0] for region in reasons.regions) == 0.25


def test_nothing_is_said_of_an_unknown_photo(model):
    explanation = explain(model, np.full((96, 96, 3), 90, dtype=np.uint8))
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
    assert explain(hesitant(model), photo, species=PAIR).reasons[0].contrast is None


def test_damaged_thumbnails_are_a_model_error(model, photo):
    kept = {**model.extras["thumbnails-any"], "centre": np.zeros(3)}
    with pytest.raises(barkid.ModelError, match="thumbnails are damaged"):
        explain(attrs.evolve(model, extras={"thumbnails-any": kept}), photo)


@pytest.mark.parametrize("name", ["deep", "product", "local"])
def test_a_released_model_explains(name):
    folder = Path(__file__).parents[1] / "saved_models"
    model, photo = barkid.load(folder / f"{name}.barkid"), folder / "drawn-bark.png"
    explanation = explain(model, photo, species=model.identify(photo).shortlist[:1])
    assert explanation.result.candidates[0].species == model.identify(photo).candidates[0].species
    assert explanation.reasons[0].regions


def test_the_command(model, photo, tmp_path):
    model.save(path := tmp_path / "m.barkid")
    text = cli("explain", photo, "-m", path, "-o", tmp_path / "why.png").stdout
    assert "1. Drawn furrowed" in text
    assert "Direction: vertical" in text
    assert Image.open(tmp_path / "why.png").width > 1000
    printed = json.loads(cli("explain", photo, "-m", path, "--format", "json").stdout)
    assert printed == explain(model, photo).to_dict()
    for option in (["--top-k", 1], ["--species", "Drawn furrowed"]):
        assert "  2. " in text
        assert "  2. " not in cli("explain", photo, "-m", path, *option).stdout
    assert "No such file" in cli("explain", tmp_path / "none.jpg", "-m", path, status=1).stderr


def test_the_command_never_draws_over_its_photo(model, photo, tmp_path):
    model.save(path := tmp_path / "m.barkid")
    Image.open(photo).save(own := tmp_path / "own.png")
    assert "also an input" in cli("explain", own, "-m", path, "-o", own, status=2).stderr
