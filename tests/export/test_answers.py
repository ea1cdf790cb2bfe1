"""An exported file answers as its model does, on trees that reach every turn of the logic."""

from collections import Counter

import attrs
import numpy as np
import pytest
from scipy.special import softmax

import barkid
from barkid.pipeline.subjects import Limits, SubjectModel
from exported import NO_PHOTO, Exported

SPECIES = (
    "Acer campestre",
    "Acer negundo",
    "Fagus sylvatica",
    "Quercus ilex",
    "Quercus robur",
    "my own tree",
)
ORGANS = {"bark": SPECIES[:5], "leaf": SPECIES[1:], "flower": SPECIES[:3]}
SUBJECTS = ("bark", "leaf", "flower", "fruit", "entire", "garden-flower", "other")
REGISTRY = barkid.Registry.installed()

_random = np.random.default_rng(0)
SHADES = {name: _random.uniform(60, 200, 6) for name in (*SUBJECTS, *SPECIES, "Betula pendula")}
for near, to in (1, 0), (4, 3), (2, 3):  # relatives look alike
    SHADES[SPECIES[near]] = SHADES[SPECIES[to]] + _random.normal(0, 11, 6)


@attrs.frozen(kw_only=True)
class Row(barkid.Descriptor):
    """The colours of the first two pixels of a row."""

    row: int = 0

    def describe(self, image, mask):
        return image[self.row, :2].ravel()

    def graph(self, image):
        return image.take(self.row, axis=0).reshape(1, -1).astype(np.float32).slice(0, 6)


@attrs.frozen(kw_only=True)
class Nearest(barkid.Classifier):
    """Unlike the built-in ones that export, it gives probabilities."""

    scores = "probability"

    def fit(self, training):
        means = np.array(
            [training.vectors[training.labels == at].mean(0) for at in range(training.species_count)]
        )
        return {"weights": 4 * means.T, "bias": -2 * np.square(means).sum(axis=1)}

    def score(self, vectors, state):
        return softmax(vectors @ state["weights"] + state["bias"], axis=1)

    def graph(self, vectors, state):
        return (vectors @ state["weights"] + state["bias"]).op("Softmax")


barkid.register(Row, name="row", registry=REGISTRY)
barkid.register(Nearest, name="nearest", registry=REGISTRY)


def picture(species, subject, random, noise=14):
    """Its first row tells the species, and its second the subject."""
    rows = np.array([SHADES[species], SHADES[subject]]) + random.normal(0, noise, (2, 6))
    image = random.integers(256, size=(8, 8, 3), dtype=np.uint8)
    image[:2, :2] = rows.clip(0, 255).reshape(2, 2, 3)
    return image


def photos(organs, trees=10, declared=True, seed=1):
    random = np.random.default_rng(seed)
    return [
        barkid.Photo(
            picture(name, organ, random), f"{organ} {name} {tree}", name, f"{name} {tree}", organ=kind
        )
        for organ, names in organs.items()
        for kind in [organ if declared else None]
        for name in names
        for tree in range(trees)
    ]


def chain(row=0, **more):
    features = {"own": {"descriptor": {"use": "row", "row": row}, "encoders": ["standardize"]}}
    return {"features": features, "classifier": "lda", **more}


def trained(rows, recipe):
    recipe = barkid.load_recipe({"subjects": False, **recipe}, registry=REGISTRY)
    return barkid.train(barkid.DataSet(tuple(rows)), recipe, cache=False, workers=1)


def with_subjects(model, limits):
    shown = photos(dict.fromkeys(SUBJECTS, SPECIES[:2]))
    rows = [attrs.evolve(each, species=each.organ, organ=None, tree=each.name) for each in shown]
    (subjects,) = trained(rows, chain(1)).organs.values()
    blurred = attrs.evolve(
        subjects.classifier.calibration, temperature=3 * subjects.classifier.calibration.temperature
    )
    subjects = attrs.evolve(subjects, classifier=attrs.evolve(subjects.classifier, calibration=blurred))
    return attrs.evolve(model, subjects=SubjectModel(subjects, model.trained_on.organs or ("bark",), limits))


def several(fusion="product", **more):
    organs = {organ: chain(**more) for organ in ORGANS}
    return trained(photos(ORGANS), {"organs": organs, "fusion": fusion, "router": chain(1)})


def like_the_ready_model():
    return attrs.evolve(with_subjects(several(), Limits(0.8, 0.5, 0.05)), router=None)


def grown():
    added = photos({"leaf": ["Betula pendula"], "bark": ["Betula pendula"]}, seed=2)
    return barkid.grow(like_the_ready_model(), barkid.DataSet(tuple(added)), cache=False, workers=1)


LEAVES = {"leaf": SPECIES}
SURE_OR_NOT = {"species", "genus", "not sure", "mixed", "blank", "left out"}
REFUSALS = {"not_a_plant", "garden_flower", "too_far", "organ_lacked", "novel", "species_lacked"}
MODELS = {
    "subjects tell organs": (like_the_ready_model, {*SURE_OR_NOT, *REFUSALS, "family", "overruled"}),
    "grown": (grown, SURE_OR_NOT),
    "a router and novelty": (lambda: several("sum", unknown={}), {*SURE_OR_NOT, "novel", "organ_lacked"}),
    "a router and subjects": (
        lambda: with_subjects(several(unknown={}), Limits(0.3)),
        {*SURE_OR_NOT, "too_far"},
    ),
    "one organ": (
        lambda: with_subjects(trained(photos(LEAVES), chain()), Limits(0.3, 0.5, 0.05)),
        SURE_OR_NOT,
    ),
    "no organ": (lambda: trained(photos(LEAVES, declared=False), chain(unknown={})), {*SURE_OR_NOT, "novel"}),
    "probabilities": (lambda: trained(photos(LEAVES), chain(classifier="nearest")), {"species", "not sure"}),
    "too few to calibrate": (lambda: trained(photos(LEAVES, trees=1), chain()), {"not sure"}),
}


def some_tree(model, random):
    """Mostly photos of one species, with strangers, blanks and wrongly declared organs among them."""
    own, images, organs = random.choice(model.species), [], []
    for _ in range(random.choice([1, 1, 2, 3, 5])):
        subject = random.choice(model.trained_on.organs or ["leaf"] if random.random() < 0.7 else SUBJECTS)
        species = own if random.random() < 0.85 else random.choice(SPECIES)
        image = picture(species, subject, random, noise=random.choice([10, 14, 40]))
        images.append(image if random.random() < 0.95 else np.full_like(image, 90))
        organs.append(random.choice([None, None, None, None, "bark", "leaf", "fruit", "branch"]))
    allowed = [str(each) for each in random.choice(model.species, random.integers(1, 5))]
    return images, organs, allowed if random.random() < 0.25 else None


def by_name(file, confidences):
    return dict(zip(file.metadata["species"], confidences.tolist(), strict=True))


def assert_same(file, outputs, result):
    def assert_candidates(confidences, candidates):
        expected = dict.fromkeys(file.metadata["species"], 0) | {
            each.species: each.confidence for each in candidates
        }
        assert by_name(file, confidences) == pytest.approx(expected, abs=1e-4)

    assert_candidates(outputs["confidences"], result.candidates)
    for key, candidates in result.by_organ.items():
        assert_candidates(outputs["by_organ"][file.metadata["chains"].index(key)], candidates)
    assert {name for name, on in by_name(file, outputs["shortlist"]).items() if on} == set(result.shortlist)
    assert (outputs["among"], outputs["mixed"]) == (result.among, result.mixed)
    assert file.item("organs", outputs["would_help"]) == result.would_help
    assert tuple(file.item("organs", code) for code in outputs["photo_organs"]) == result.organs
    refusal = file.item("refusals", outputs["refusal"])
    assert (refusal and refusal["code"]) == result.code
    assert not refusal or result.reason.startswith(refusal["reason"])
    verdict = result.verdict
    assert file.item("verdicts", outputs["verdict"]) == (
        verdict and {"rank": verdict.rank, "name": verdict.name}
    )
    assert outputs["verdict_confidence"] == pytest.approx(verdict.confidence if verdict else 0, abs=1e-4)
    if result.among:
        assert (~outputs["photo_used"]).sum() == sum("left out" in note for note in result.notes)


@pytest.mark.parametrize("name", MODELS)
def test_every_output_is_the_models_own(name, tmp_path):
    make, turns = MODELS[name]
    barkid.export_onnx(model := make(), tmp_path / "model.onnx")
    file, random, met = Exported(tmp_path / "model.onnx"), np.random.default_rng(3), Counter()
    for _ in range(200):
        images, organs, species = some_tree(model, random)
        result = model.identify(images, organs=organs, species=species, top_k=None)
        outputs = file.tree(images, organs, species)
        assert_same(file, outputs, result)
        met[
            result.code
            or ("mixed" if result.mixed else result.verdict.rank if result.verdict else "not sure")
        ] += 1
        met["left out"] += not outputs["photo_used"].all()
        met["overruled"] += any("was given as" in note for note in result.notes)
    assert turns <= set(+met)


def test_organs_joined_by_their_features_are_refused(tmp_path):
    recipe = {"organs": dict.fromkeys(ORGANS, chain()), "router": chain(1)}
    model = trained(photos(ORGANS), recipe | {"fusion": "concatenate", "classifier": "lda"})
    with pytest.raises(barkid.ModelError, match=r"The fusion 'concatenate'.* joins the organs' features"):
        barkid.export_onnx(model, tmp_path / "model.onnx")


def test_the_default_recipes_export_where_no_subject_model_serves(backbone, tmp_path, monkeypatch):
    """Their network is swapped for a tiny one."""
    monkeypatch.setattr("barkid.training.fit_subjects", lambda *_: None)
    overrides = [f"organs.{organ}.features.deep.descriptor.model={backbone}" for organ in ORGANS]
    overrides += ["organs.bark.features.deep.descriptor.mean=[2, 3]"]
    overrides += [f"organs.{organ}.features.deep.descriptor.side=32" for organ in ORGANS]
    rows = photos(ORGANS, trees=7)
    model = barkid.train(barkid.DataSet(tuple(rows)), overrides=overrides, workers=1)
    assert all(organ.novelty for organ in model.organs.values())
    barkid.export_onnx(model, tmp_path / "model.onnx")
    file = Exported(tmp_path / "model.onnx")
    told = [file.item("organs", file.run(each.source)["photo_organs"][0]) for each in rows]
    own = [model.identify(each.source).organs[0] for each in rows]
    assert set(own) == set(ORGANS)
    assert np.mean(np.equal(told, own)) > 0.9  # close calls turn on how 8 bits round


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    barkid.export_onnx(
        model := like_the_ready_model(), path := tmp_path_factory.mktemp("export") / "model.onnx"
    )
    return model, Exported(path)


def test_the_image_alone_is_enough(pair):
    model, file = pair
    image = picture(SPECIES[3], "leaf", np.random.default_rng(0))
    assert [each.name for each in file.session.get_inputs()] == ["image"]
    assert_same(file, file.run(image), model.identify(image, top_k=None))


def test_kept_rows_are_joined_again_without_their_photos(pair):
    model, file = pair
    images = [picture(SPECIES[2], organ, np.random.default_rng(0)) for organ in ORGANS]
    rows = np.vstack([file.run(image)["rows"] for image in images])
    assert_same(file, file.run(NO_PHOTO, earlier=rows[[0, 2]]), model.identify(images[::2], top_k=None))


@pytest.mark.parametrize("code", [-7, 6, 1000])
def test_a_number_that_is_no_organ_declares_none(pair, code):
    model, file = pair
    image = picture(SPECIES[3], "leaf", np.random.default_rng(0))
    assert_same(file, file.run(image, organ=np.array(code, np.int32)), model.identify(image, top_k=None))


def test_the_metadata_names_what_the_outputs_can_be(pair):
    model, file = pair
    assert file.metadata["species"] == list(model.species)
    assert file.metadata["learned_organs"] == list(ORGANS)
    assert file.metadata["families"]["Quercus ilex"] == "Fagaceae"
    german = file.metadata["common_names"]["de"]
    assert (german["Acer campestre"], german["Quercus"]) == ("Feld-Ahorn", "Eiche")
    assert "my own tree" not in german
