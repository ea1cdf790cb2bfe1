import numpy as np
import pytest
from scipy.special import softmax

import barkid
import toys
from barkid.pipeline.calibration import calibrate
from toys import BARKS


def drawn_from_softmax(count, temperature, seed):
    random = np.random.default_rng(seed)
    scores = random.normal(0, 2 * temperature, (count, 8))
    return scores, (softmax(scores / temperature, axis=1).cumsum(axis=1) < random.random((count, 1))).sum(
        axis=1
    )


@pytest.mark.parametrize("temperature", [0.01, 1, 300])
def test_calibration_finds_the_temperature_and_a_shortlist_that_covers_nine_in_ten(temperature):
    calibration = calibrate(*drawn_from_softmax(4000, temperature, seed=0))
    assert calibration.temperature == pytest.approx(temperature, rel=0.06)
    scores, labels = drawn_from_softmax(4000, temperature, seed=1)
    of_truth = np.exp(calibration.log_confidences(scores))[np.arange(4000), labels]
    assert (of_truth >= calibration.threshold).mean() == pytest.approx(0.9, abs=0.02)


def test_a_few_right_answers_do_not_earn_certainty():
    calibration = calibrate(np.tile([1.0, 0.0], (8, 1)), np.zeros(8, dtype=int))
    assert np.exp(calibration.log_confidences(np.array([1.0, 0.0])))[0] == pytest.approx(9 / 10, abs=1e-3)


@pytest.mark.parametrize("classifier", ["centroid", "svm", "knn", "ridge", "gnn"])
def test_confidences_hold_on_new_trees_with_any_classifier(classifier):
    close = {"a": (100, 100, 100), "b": (106, 106, 100), "c": (106, 100, 106), "d": (100, 106, 106)}
    train = toys.photos(close, trees=100, each=1, split="train")
    test = toys.photos(close, trees=150, each=1, split="test", prefix="new", seed=1)
    metrics = (
        barkid.evaluate(toys.data(train, test), toys.recipe("toy", f"classifier={classifier}"), cache=False)
        .results[0]
        .per_photo
    )
    assert 0.3 < metrics.top1 < 0.8
    assert metrics.calibration_error < 0.1
    assert metrics.shortlist_coverage == pytest.approx(0.9, abs=0.06)
    assert metrics.shortlist_length < 3


@pytest.fixture(scope="module")
def model():
    twins = BARKS | {"Quercus petraea": BARKS["Quercus robur"]}
    return barkid.train(
        toys.data(toys.photos(twins, trees=15)),
        toys.recipe("toy", "subjects=false", "unknown.refuse=0.05"),
        cache=False,
    )


def test_the_genus_is_given_when_it_is_sure_and_the_species_is_not(model):
    oak = model.identify(toys.picture(BARKS["Quercus robur"]))
    assert (oak.genus.name, set(oak.shortlist)) == ("Quercus", {"Quercus robur", "Quercus petraea"})
    assert model.identify(toys.picture(BARKS["Betula alba"])).genus is None


def test_a_strange_photo_is_unknown_and_still_has_candidates(model):
    result = model.identify(toys.picture((0, 0, 255)))
    assert (result.status, len(result.candidates)) == ("unknown", 4)
    assert "unlike" in result.reason


def test_a_blank_frame_is_unknown_and_does_not_sway_its_tree(model):
    blank, oak = np.full((30, 30, 3), BARKS["Betula alba"], np.uint8), toys.picture(BARKS["Quercus robur"])
    assert model.identify(blank).reason == "The photo is blank."
    assert model.identify([blank, oak]).candidates == model.identify(oak).candidates


def test_species_limits_the_answer_however_they_are_spelled(model):
    result = model.identify(
        toys.picture(BARKS["Quercus robur"]), species=["quercus_robur", "Betula alba", "Not here"]
    )
    assert [candidate.species for candidate in result.candidates] == ["Quercus robur", "Betula alba"]
    assert result.candidates[0].confidence > 0.99
    with pytest.raises(barkid.ModelError, match="Did you mean 'Quercus robur'"):
        model.identify(toys.picture((9, 9, 9)), species=["Quercus rubor"])
    with pytest.raises(barkid.ModelError, match="Did you mean 'Quercus robur'"):
        model.identify(toys.picture((9, 9, 9)), species="Betula alba, Quercus robr")


def test_a_handful_of_photos_is_not_called_calibrated():
    few = barkid.train(toys.data(toys.photos(BARKS, trees=2, each=1)), toys.recipe(), cache=False)
    assert few.accuracy == {"any": None}
