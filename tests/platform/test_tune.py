import json

import attrs
import pytest

import barkid
import toys
from support import cli
from toys import BARKS

TRAIN = toys.photos(BARKS, spread=25, split="train")


@pytest.mark.parametrize("cache", [False, True])
def test_24_candidates_run_each_descriptor_once_a_photo(tmp_path, cache):
    recipe = toys.recipe("toy-local", "features.mean.descriptor=mean-colour")
    grid = {
        "features.colour.encoders": [["average"], ["standardize", "average"], ["normalize", "average"]],
        "features.mean.encoders": [[], ["standardize"]],
        "classifier": ["centroid", "ridge", {"use": "knn", "k": 1}, {"use": "knn", "k": 3}],
    }
    toys.calls.clear()
    tuning = barkid.tune(toys.data(TRAIN), recipe, grid, folds=3, cache=cache and tmp_path, workers=1)
    assert len({trial.score.name for trial in tuning.trials}) == 24
    assert toys.calls == {"pixels": 36, "mean-colour": 36}
    accuracies = [trial.score.per_photo.top1 for trial in tuning.trials]
    assert accuracies == sorted(accuracies, reverse=True)
    assert all(trial.cost.seconds_a_photo > 0 for trial in tuning.trials)


def test_test_rows_are_not_even_read():
    unreadable = [attrs.evolve(photo, source=b"", split="test") for photo in TRAIN]
    tuning = barkid.tune(toys.data(TRAIN, unreadable), toys.recipe(), {"size": [16, 20]}, cache=False)
    assert tuning.trials[0].score.per_photo.n_test == len(TRAIN)


def test_preferring_size_picks_the_smallest_that_ties_with_the_best():
    grid = {
        "classifier": ["knn", "centroid"],
        "features.colour.encoders": [[], [{"use": "normalize", "per_block": True}]],
    }
    reds = {"a": (60, 90, 90), "b": (120, 90, 90), "c": (180, 90, 90)}  # normalising each block loses the red
    trials = barkid.tune(
        toys.data(toys.photos(reds, trees=20)), toys.recipe(), grid, prefer="size", cache=False
    ).trials
    assert trials[0].score.name == 'toy classifier="centroid" features.colour.encoders=[]'
    assert [trial.ties_best for trial in trials] == [True, True, False, False]


def test_too_many_candidates_are_refused():
    with pytest.raises(barkid.RecipeError, match="at most 500"):
        barkid.tune(toys.data(TRAIN), toys.recipe(), {"size": range(16, 116), "balance": range(100)})


def test_the_command_writes_the_winner_as_a_recipe_that_scores_the_same(drawn, tmp_path):
    best = tmp_path / "best.toml"
    arguments = "-r", "lcolbp", "-r", "h30", "--try", "classifier=knn,ridge", "--try", "augment=[],[mirror]"
    results = json.loads(cli("tune", drawn, *arguments, "-o", best, "--format", "json").stdout)["results"]
    (again,) = json.loads(cli("evaluate", drawn, "-r", best, "--folds", 4, "--format", "json").stdout)[
        "results"
    ]
    assert (len(results), again["top1"]) == (8, results[0]["top1"])
    assert "ms a photo" in cli("tune", drawn, *arguments[:2], "--set", "classifier=knn").stdout
