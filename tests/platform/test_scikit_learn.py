import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import barkid
import toys
from barkid.sklearn import RecipeClassifier, RecipeTransformer
from barkid_plugins.classifiers.sklearn import Sklearn
from support import cli

QUICK = ("classifier=knn",)


@pytest.fixture(scope="module")
def samples(drawn):
    paths = sorted(drawn.rglob("*.jpg"))
    return paths, np.array([path.parts[-3] for path in paths]), [str(path.parent) for path in paths]


def test_the_classifier_gives_the_models_answers_in_the_callers_labels(samples):
    paths, species, trees = samples
    numbers = np.unique(species, return_inverse=True)[1] * 5  # 10 and 15 sort before 5 as text
    fitted = RecipeClassifier("lcolbp", overrides=QUICK).fit(paths, numbers, groups=trees)
    best = fitted.model_.identify(paths[-1]).candidates[0]
    assert fitted.predict_proba(paths[-1:])[0, numbers[-1] // 5] == best.confidence
    assert pickle.loads(pickle.dumps(fitted)).predict(paths).tolist() == numbers.tolist()


def test_grid_search_sets_recipe_keys_and_leaves_the_original_alone(samples):
    paths, species, trees = samples
    original = RecipeClassifier("lcolbp", overrides=QUICK)
    grid = {"features__texture__descriptor__radii": [[1], np.array([1, 3])], "classifier__k": [3]}
    search = GridSearchCV(original, grid, cv=GroupKFold(2), error_score="raise").fit(
        paths, species, groups=trees
    )
    chain = search.best_estimator_.model_.recipe.chains["any"]
    assert chain.classifier.k == 3
    assert list(chain.features["texture"].descriptor.radii) == list(
        search.best_params_["features__texture__descriptor__radii"]
    )
    assert clone(original).overrides == QUICK


def test_the_transformer_gives_what_extract_does_and_works_in_a_pipeline(samples, drawn):
    paths, species, trees = samples
    np.testing.assert_allclose(
        RecipeTransformer("h30").fit_transform(paths), barkid.extract(drawn, "h30").features, atol=1e-5
    )
    pipeline = make_pipeline(RecipeTransformer("lcolbp"), LogisticRegression())
    assert cross_val_score(pipeline, paths, species, groups=trees, cv=GroupKFold(4)).mean() > 0.7


def test_any_scikit_learn_classifier_can_be_evaluated():
    train = toys.photos(toys.BARKS, spread=40, split="train")
    data = toys.data(train, toys.photos(toys.BARKS, spread=40, split="test", prefix="new", seed=1))
    recipe = toys.recipe(
        "toy", "classifier={use=sklearn, estimator=RandomForestClassifier, params={n_estimators=7}}"
    )
    (score,) = barkid.evaluate(data, recipe, cache=False).results
    table = barkid.extract(data, recipe, cache=False)
    forest = RandomForestClassifier(7, random_state=0).fit(table.features[:36], table.species[:36])
    assert [each.result.candidates[0].species for each in score.predictions] == forest.predict(
        table.features[36:]
    ).tolist()


def test_training_one_for_a_model_file_is_refused_before_the_work(drawn, tmp_path):
    assert (
        "for `evaluate` and `tune` only"
        in cli("train", drawn, "--set", "classifier=sklearn", "-o", tmp_path / "m", status=2).stderr
    )


def test_a_model_file_that_names_one_is_refused_as_its_state_is_a_pickle(monkeypatch):
    model = barkid.train(toys.photos(toys.BARKS), toys.recipe("toy", "classifier=sklearn"), cache=False)
    with monkeypatch.context() as patch:
        patch.setattr(Sklearn, "saveable", True)
        content = model.to_bytes()
    monkeypatch.setattr(Sklearn, "score", lambda *_: pytest.fail("the file's state was used"))
    with pytest.raises(barkid.ModelError, match="cannot hold"):
        barkid.load(content, registry=toys.REGISTRY)
