import attrs
import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, top_k_accuracy_score

import barkid
import toys
from barkid import Protocol
from barkid.evaluation.metrics import calibration_error, tree_interval
from barkid.evaluation.splits import make_plan
from barkid.pipeline.grouped import GroupedPhotos
from toys import BARKS

# The species do not differ but the trees do, so only a leak can score well.
ALIKE = toys.photos(dict.fromkeys("abc", (120, 120, 120)), trees=8, each=3, spread=25)
CLOSE = {name: (100 + 5 * number, 100, 100) for number, name in enumerate("abcdefg")}


def evaluate(photos, *recipes, **options):
    return barkid.evaluate(toys.data(photos), list(recipes or [toys.recipe()]), cache=False, **options)


@pytest.mark.parametrize("protocol", [Protocol(), Protocol(folds=3, repeats=2), Protocol(leave_one_out=True)])
def test_splits_by_tree_do_not_leak(protocol):
    evaluation = evaluate(ALIKE, toys.recipe("toy", "classifier=knn"), protocol=protocol, calibrate=False)
    (score,) = evaluation.results
    assert score.per_photo.top1 < 0.6
    assert (score.per_photo.n_test, len(score.predictions)) == (72, 72 * protocol.repeats)
    assert not evaluation.leaky


def test_leaving_out_one_photo_leaks_and_is_labelled_so():
    protocol = Protocol(leave_one_out=True, by="photo")
    evaluation = evaluate(ALIKE, toys.recipe("toy", "classifier=knn"), protocol=protocol, calibrate=False)
    assert evaluation.results[0].per_photo.top1 > 0.95
    assert (evaluation.protocol, evaluation.shared_with_training) == ("leave one photo out (leaky)", 72)


def test_folds_by_a_column_keep_both_its_values_and_the_trees_apart():
    photos = [attrs.evolve(photo, extra={"Season": "abc"[(at // 2) % 3]}) for at, photo in enumerate(ALIKE)]
    trees, seasons = np.arange(72) // 3, np.array([photo.extra["Season"] for photo in photos])
    plan = make_plan(GroupedPhotos(tuple(photos), trees), Protocol(by="season"), seed=0)
    assert sorted(row for fold in plan for row in fold.scored) == list(range(72))
    for learn, scored in ((fold.learn, fold.scored) for fold in plan):
        assert len(learn)
        assert not set(seasons[learn]) & set(seasons[scored])
        assert not set(trees[learn]) & set(trees[scored])
    with pytest.raises(barkid.DataError, match="Did you mean 'season'"):
        evaluate(photos, protocol=Protocol(by="seson"))


def test_a_given_split_counts_the_test_photos_that_share_a_tree():
    photos = [attrs.evolve(photo, split="test" if at % 24 < 5 else "train") for at, photo in enumerate(ALIKE)]
    evaluation = evaluate(photos)
    assert (evaluation.results[0].per_photo.n_test, evaluation.shared_with_training) == (15, 6)
    assert "6 of 15 test photos share a tree with training." in evaluation.notes


def test_cross_validation_never_sees_the_test_rows_unless_told_to():
    photos = toys.photos(BARKS, split="train") + toys.photos(BARKS, split="test", prefix="new", seed=1)
    assert evaluate(photos, protocol=Protocol(folds=2)).results[0].per_photo.n_test == 36
    assert evaluate(photos, protocol=Protocol(ignore_split=True)).results[0].per_photo.n_test == 72


def test_it_says_when_there_are_no_tree_ids():
    notes = evaluate([attrs.evolve(photo, tree=None) for photo in toys.photos(BARKS, spread=20)]).notes
    assert any("no tree ids" in note.lower() for note in notes)


def test_figures_agree_with_scikit_learn_on_a_saved_models_answers():
    train = toys.photos(CLOSE, split="train")
    test = toys.photos(CLOSE, split="test", prefix="new", seed=1)[7:]
    model = barkid.train(toys.data(train), toys.recipe(), cache=False)
    by_recipe, by_model = evaluate(train + test, toys.recipe(), models=[model]).results
    assert by_recipe.per_photo == by_model.per_photo

    answers = [
        {c.species: c.confidence for c in result.candidates} for result in model.identify_many(test, top_k=7)
    ]
    truth, first = [photo.species for photo in test], [next(iter(answer)) for answer in answers]
    scores = [[answer[name] for name in CLOSE] for answer in answers]
    assert by_model.per_photo.top1 == pytest.approx(accuracy_score(truth, first))
    assert by_model.per_photo.balanced == pytest.approx(balanced_accuracy_score(truth, first))
    assert by_model.per_photo.top_k[2] == pytest.approx(top_k_accuracy_score(truth, scores, k=3))
    assert by_model.per_tree.n_test == 39


def test_a_species_absent_from_training_counts_as_wrong():
    test = toys.photos(
        {"Acer rubrum": BARKS["Acer rubrum"], "Tilia": (0, 200, 0)}, split="test", prefix="new", seed=1
    )
    evaluation = evaluate(toys.photos(BARKS) + test)
    assert evaluation.results[0].per_photo.top_k == (0.5,) * 10
    assert "12 scored photos are of species absent from training" in evaluation.notes[-1]


def test_recipes_share_fitted_features_within_a_fold_and_never_across_folds():
    toys.fitted_on.clear()
    recipes = toys.recipe("toy-local"), toys.recipe("toy-local", "classifier=knn")
    evaluate(toys.photos(BARKS), *recipes, protocol=Protocol(folds=3))
    assert toys.fitted_on == [24] * 3


def test_the_interval_resamples_trees_not_photos():
    right = np.repeat([1, 0] * 50, 9)
    low, high = tree_interval(right, np.arange(900) // 9)
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(0.25 / 100), rel=0.1)


def test_a_clean_sweep_is_not_called_certain():
    metrics = evaluate(toys.photos(BARKS)).results[0].per_photo
    assert metrics.interval == pytest.approx(binomtest(18, 18).proportion_ci())


def test_calibration_error():
    confidences, right = np.array([0.95, 0.95, 0.95, 0.25]), np.array([1, 1, 0, 1])
    assert calibration_error(confidences, right) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.75)


def test_a_saved_model_on_its_own_trees_is_labelled_leaky(tmp_path):
    own, new = toys.photos(BARKS), toys.photos(BARKS, prefix="new", seed=1)
    model = barkid.train(toys.data(own[::2]), toys.recipe(), cache=False)
    model = barkid.load(model.to_bytes(), registry=toys.REGISTRY)

    def scored(photos, model):
        found = barkid.evaluate(toys.data(photos), models=[model], cache=False).to_dict()
        return found["leaky"], found["shared_with_training"], found["protocol"]

    assert scored(own + new, model) == (True, 36, "all photos (leaky)")
    assert scored(new, model) == (False, 0, "all photos")
    assert scored(own, attrs.evolve(model, photos=None)) == (None, 0, "all photos")


def test_a_saved_model_is_scored_on_any_name_of_its_species():
    model = barkid.train(toys.data(toys.photos(BARKS)), toys.recipe(), cache=False)
    test = toys.photos(
        {"Quercus robur L.": BARKS["Quercus robur"], "red maple": BARKS["Acer rubrum"]}, seed=1
    )
    assert barkid.evaluate(toys.data(test), models=[model], cache=False).results[0].per_photo.top1 == 1
