"""What programs really pass gives the plain call's result, or an error that names the cause."""

import io
import json

import attrs
import numpy as np
import pytest
from PIL import Image

import barkid
import toys
from barkid.sklearn import RecipeClassifier
from support import cli

PHOTOS = toys.photos(toys.BARKS, trees=3)
PIXELS = [photo.source for photo in PHOTOS]


@pytest.fixture(scope="module")
def model():
    return barkid.train(PHOTOS, toys.recipe(), cache=False)


def reusing_an_array(_):
    frame = np.empty_like(PIXELS[0])
    for pixels in PIXELS:
        frame[:] = pixels
        yield frame


def reusing_a_file(path):
    for pixels in PIXELS:
        Image.fromarray(pixels).save(path)
        yield path
    path.unlink()


def closing_its_images(path):
    for _ in reusing_a_file(path):
        image = Image.open(path)
        yield [barkid.Photo(image, "frame")]
        image.close()


@pytest.mark.parametrize("generator", [reusing_an_array, reusing_a_file, closing_its_images])
def test_a_generator_may_reuse_what_it_has_given(model, generator, tmp_path):
    results = model.identify_many(generator(tmp_path / "frame.png"), workers=4)
    assert [each.candidates for each in results] == [model.identify(each).candidates for each in PIXELS]


@pytest.mark.parametrize("form", [list, iter])
def test_an_item_that_is_no_photo_gets_the_status_error_in_its_place(model, form):
    (closed := io.BytesIO()).close()
    items = [None, PIXELS[0], [], closed, ["absent.jpg", PIXELS[-1]], 7]
    results = list(model.identify_many(form(items), workers=2))
    assert [each.status == "error" for each in results] == [True, False, True, True, False, True]
    assert results[2].reason == "Item 3: The list of photos is empty."
    assert results[1] == model.identify(items[1])
    assert results[4] == model.identify(items[4])


@pytest.mark.parametrize("one", ["a.jpg", PIXELS[0], Image.new("RGB", (9, 9)), io.BytesIO(b"a\nb"), None])
def test_one_photo_is_not_taken_for_many(model, one):
    with pytest.raises(barkid.PhotoError, match="call identify"):
        model.identify_many(one)


def test_a_stack_of_arrays_is_many_photos(model):
    assert list(model.identify_many(np.stack(PIXELS[:3]))) == list(map(model.identify, PIXELS[:3]))


def test_predictions_stream_and_can_be_aggregated_later(model):
    outcomes = list(model.predict_many([*PIXELS[:2], "absent.jpg"], workers=2))
    assert model.aggregate(outcomes).candidates == model.identify(PIXELS[:2]).candidates
    assert outcomes[2].error.code == "photo_missing"


def test_one_error_names_every_bad_photo_of_a_tree(model):
    with pytest.raises(barkid.PhotoError, match=r"(?s)a\.jpg.*b\.jpg") as same:
        model.identify(["a.jpg", "b.jpg"])
    with pytest.raises(barkid.PhotoError, match=r"(?s)a\.jpg.*photo 2") as mixed:
        model.identify(["a.jpg", b"text"])
    assert (same.value.code, mixed.value.code) == ("photo_missing", "photo_error")


def test_no_top_k_lists_every_species(model):
    assert model.identify(PIXELS[0], top_k=None) == model.identify(PIXELS[0], top_k=np.int64(3))
    for wrong in (0, 2.5, "3"):
        with pytest.raises(barkid.ModelError, match="top_k"):
            model.identify(PIXELS[0], top_k=wrong)


def test_a_model_loads_from_an_open_file(model, tmp_path):
    model.save(path := tmp_path / "m.barkid")
    with path.open("rb") as file:
        assert barkid.load(file, registry=toys.REGISTRY).to_bytes() == model.to_bytes()
    with path.open() as text:
        for wrong in (text, file, None):
            with pytest.raises(barkid.ModelError, match="'rb'"):
                barkid.load(wrong)


def test_a_string_is_one_override_or_one_model(tmp_path):
    options = {"overrides": "classifier=knn", "cache": False}
    trained = barkid.train(PHOTOS, "h180", **options)
    assert trained.recipe.chains == barkid.load_recipe("h180", ["classifier=knn"]).chains
    trained.save(path := tmp_path / "m.barkid")
    protocol = barkid.Protocol(folds=2)
    recipe, saved = barkid.evaluate(PHOTOS, "h180", models=str(path), protocol=protocol, **options).results
    assert recipe.recipe.chains == saved.recipe.chains == trained.recipe.chains
    assert RecipeClassifier(overrides="size=64").set_params(resize="area").overrides[0] == "size=64"


@pytest.mark.parametrize("more", [{"overrides": ["size=16"]}, {"recipe": "h180"}])
def test_a_models_features_cannot_be_overridden(model, more):
    with pytest.raises(barkid.RecipeError, match="either a model"):
        barkid.extract(PHOTOS, model=model, **more)


def test_an_estimator_fits_on_every_sample_that_it_is_given():
    samples = [attrs.evolve(each, split="test") if "Acer" in each.name else each for each in PHOTOS]
    labels = [each.species for each in PHOTOS]
    fitted = RecipeClassifier(toys.recipe(), cache=False).fit(samples, labels)
    assert fitted.predict(samples).tolist() == labels


def test_json_gives_an_errors_code(tmp_path):
    barkid.train(PHOTOS, "h180", overrides="classifier=knn", cache=False).save(path := tmp_path / "m.barkid")
    (photo := tmp_path / "a.jpg").write_text("no photo")
    assert (
        json.loads(cli("identify", photo, "-m", path, "--format", "jsonl", status=1).stdout)["code"]
        == "not_a_photo"
    )
    failure = json.loads(cli("identify", photo, "-m", photo, "--format", "json", status=2).stdout)
    assert failure["error"]["code"] == "model_error"
