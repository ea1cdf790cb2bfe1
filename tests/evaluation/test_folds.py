"""Leaving out data sets and sources, learning curves, and `--set` for one recipe."""

import csv
import itertools
import json

import attrs
import pytest

import barkid
import toys
from barkid import Protocol
from evaluations import CLOSE, evaluate
from support import cli
from toys import BARKS

LIME = {"Tilia cordata": (0, 200, 0)}


def test_each_data_set_is_left_out_and_scored_on_the_species_that_the_others_taught(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, colours) in enumerate({"North": BARKS, "south": BARKS | LIME, "east": CLOSE}.items()):
        toys.write_folder(tmp_path / name, toys.photos(colours, trees=2, seed=seed, prefix=name))
    call = ["evaluate", "North", "south", "east", "--by=dataset", "-rh30", "--set=classifier=knn"]
    done = cli(*call, "--format=json", "--predictions=p.csv")
    found = json.loads(done.stdout)
    (result,) = found["results"]
    assert (found["protocol"], found["leaky"], result["n_test"]) == ("leave one dataset out", False, 24)
    assert result["not_scored"] == {"photos": 32, "species": 8}
    assert "32 photos of 8 species are not scored" in done.stderr
    counts = {
        name: (each["n_test"], each["not_scored"]["photos"]) for name, each in result["left_out"].items()
    }
    assert counts == {"North": (12, 0), "south": (12, 4), "east": (0, 28)}
    with (tmp_path / "p.csv").open(encoding="utf-8-sig") as file:
        folds = {(row["photo"].split("/")[0], row["fold"], row["left_out"]) for row in csv.DictReader(file)}
    assert folds == {("North", "2", "North"), ("south", "3", "south")}
    assert ["h30", "east", "0", "–", "–", "28"] in map(str.split, cli(*call).stdout.splitlines())
    assert "Name several data sets" in cli(*call[:2], *call[4:], status=2).stderr
    assert "spell their species alike" in cli("evaluate", *call[2:], status=2).stderr


def test_a_source_that_is_left_out_scores_as_on_a_model_trained_without_it():
    sources = {
        f"s{at}": toys.photos(CLOSE, trees=1, seed=at, prefix=f"s{at}", collection=f"s{at}")
        for at in range(6)
    }
    unnamed = toys.photos(CLOSE, trees=2, seed=9)
    data = [toys.data(*sources.values()), toys.data(unnamed)]
    (score,) = barkid.evaluate(data, toys.recipe(), protocol=Protocol(by="source"), cache=False).results
    assert list(score.left_out) == ["data set 2", *sources]
    model = barkid.train(data[0], toys.recipe(), cache=False)
    right = [model.identify(photo).candidates[0].species == photo.species for photo in unnamed]
    assert score.left_out["data set 2"].per_photo.top1 == sum(right) / len(right)


def test_an_organ_that_only_one_source_has_is_not_scored():
    photos = toys.photos(BARKS, organ="bark", collection="a") + toys.photos(
        BARKS, organ="leaf", collection="a", prefix="l", seed=1
    )
    photos += toys.photos(BARKS, organ="bark", collection="b", prefix="b", seed=2)
    (score,) = evaluate(photos, toys.recipe("toy-tree"), protocol=Protocol(by="source")).results
    assert [photo.organ for photo in score.not_scored] == ["leaf"] * 36
    assert score.per_photo.n_test == 72


def test_a_trees_photos_share_a_fold_in_each_repeat():
    (score,) = evaluate(toys.photos(BARKS), protocol=Protocol(folds=3, repeats=2), calibrate=False).results
    for repeat in (score.predictions[:36], score.predictions[36:]):
        assert {each.fold for each in repeat} == {1, 2, 3}
        assert len({(each.group, each.fold) for each in repeat}) == 18


def test_a_curve_trains_on_whole_trees_and_ends_at_the_recipes_figure():
    colours = list(CLOSE.items())
    train = toys.photos(dict(colours[:4]), trees=6) + toys.photos(dict(colours[4:]), trees=2, seed=2)
    test = toys.photos(CLOSE, trees=10, split="test", prefix="new", seed=1)
    toys.fitted_on.clear()
    (score,) = evaluate(train + test, toys.recipe("toy-local"), curve=True, calibrate=False).results
    assert toys.fitted_on == [60, 14, 28, 44]
    assert [(point.trees, point.mean_trees) for point in score.curve] == [
        (1, 1),
        (2, 2),
        (4, 22 / 7),
        (6, 30 / 7),
    ]
    first, second, third, last = score.curve
    assert (last.top1, last.interval) == (score.per_photo.top1, score.per_photo.interval)
    assert (first.gain, second.gain.species, third.gain.species, last.gain) == (None, 7, 4, None)
    assert (second.gain.before, second.gain.after) == pytest.approx((first.top1, second.top1))
    assert dict(score.training_trees) == dict(zip(CLOSE, [6] * 4 + [2] * 3, strict=True))


def test_a_curve_rises_where_trees_vary():
    colours = {str(colour): colour for colour in itertools.product((100, 115, 130), repeat=3)}
    photos = toys.photos(colours, trees=10, each=1, spread=5)
    (score,) = evaluate(photos, curve=True, calibrate=False).results
    assert score.curve[0].interval[1] < score.curve[-1].interval[0]


def test_a_curve_never_trains_on_a_tree_that_it_scores():
    alike = toys.photos(dict.fromkeys("abc", (120, 120, 120)), trees=10, each=3, spread=25)
    (score,) = evaluate(alike, toys.recipe("toy", "classifier=knn"), curve=True, calibrate=False).results
    assert [point.trees for point in score.curve] == [1, 2, 4, 8]
    assert max(point.top1 for point in score.curve) < 0.75  # a leak scores over 0.95


@pytest.mark.parametrize("classifier", ["knn", "lda", "ridge", "svm"])
def test_a_curve_starts_from_one_photo_a_species_with_any_classifier(classifier):
    photos = [attrs.evolve(photo, tree=None) for photo in toys.photos(BARKS, trees=4, each=1)]
    recipe = toys.recipe("toy", f"classifier={classifier}")
    (score,) = evaluate(photos, recipe, protocol=Protocol(folds=2), curve=True).results
    assert [point["trees"] for point in score.to_dict()["curve"]] == [1, 2]
    assert score.curve[0].top1 > 0.9


def test_set_can_name_a_recipe(drawn, tmp_path):
    (mine := tmp_path / "mine.toml").write_text('extends = "h30"')

    def features(*overrides):
        call = ["evaluate", drawn, "-rh30", "-r", mine, "--set=classifier=knn", "--folds=2", "--format=json"]
        return [each["features"] for each in json.loads(cli(*call, *overrides).stdout)["results"]]

    bins = "features.colour.descriptor.bins=12"
    assert features("--set", bins) == [12, 12]
    for name in ("mine", mine, 2):
        assert features("--set", f"{name}:{bins}") == [30, 12]
    assert features("--set", "about=a: b") == [30, 30]
    assert "Did you mean 'h30'" in cli("evaluate", drawn, "-rh30", f"--set=h31:{bins}", status=2).stderr
