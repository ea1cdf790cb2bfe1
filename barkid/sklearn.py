"""Any recipe as a scikit-learn classifier or transformer, whose samples are photos."""

from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.extraction import fit_features
from barkid.files import StrPath
from barkid.inputs import as_photos
from barkid.model import load
from barkid.pipeline.grouped import read_and_group
from barkid.recipes.catalogue import default
from barkid.recipes.parsing import RecipeSource, listed, load_recipe
from barkid.recipes.recipe import Recipe
from barkid.recipes.tables import inline_toml
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.training import prepare, train

__all__ = ["RecipeClassifier", "RecipeTransformer"]


class _RecipeEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        recipe: RecipeSource = default("recipe"),
        *,
        overrides: tuple[str, ...] = (),
        random_state: int = 0,
        n_jobs: int | None = None,
        cache: bool | StrPath = True,
    ) -> None:
        self.recipe = recipe
        self.overrides = overrides
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.cache = cache

    def set_params(self, **params: Any) -> Self:
        """Any other name is a key of the recipe, with `__` for its dots, as in `classifier__c`."""
        own = self.get_params(deep=False)
        super().set_params(**{name: value for name, value in params.items() if name in own})
        changes = [
            f"{name.replace('__', '.')}={inline_toml(value)}"
            for name, value in params.items()
            if name not in own
        ]
        if changes:
            self.overrides = (*listed(self.overrides), *changes)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.input_tags.string = False, True, True
        return tags

    def _checked_recipe(self) -> Recipe:
        return load_recipe(self.recipe, self.overrides)

    def _options(self) -> RunOptions:
        workers = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        return {"seed": self.random_state, "workers": workers, "cache": self.cache}


class RecipeClassifier(ClassifierMixin, _RecipeEstimator):  # type: ignore[misc]
    """`X` is a sequence of photos, each as `Model.identify` takes it. After `fit`, `model_` is the `Model`.

    `groups` are tree ids, by which the recipe tunes and calibrates itself.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self.model_ = train(
            _photos(X, y, groups), self._checked_recipe(), ignore_split=True, **self._options()
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        column = {str(label): at for at, label in enumerate(self.classes_)}
        photos = _photos(X)
        confidences = np.zeros((len(photos), len(column)))
        results = self.model_.identify_many(photos, top_k=len(column), workers=self._options()["workers"])
        for row, result in zip(confidences, results, strict=True):
            if result.status == "error":
                raise PhotoError(result.reason)
            row[[column[each.species] for each in result.candidates]] = [
                each.confidence for each in result.candidates
            ]
        return confidences

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | ({"model_": self.model_.to_bytes()} if "model_" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | ({"model_": load(state["model_"])} if "model_" in state else {}))


class RecipeTransformer(TransformerMixin, _RecipeEstimator):  # type: ignore[misc]
    """Turns photos of one organ into the vectors that the recipe's classifier would be given."""

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        recipe, photos = prepare(self._checked_recipe(), _photos(X, y, groups))
        if y is None and any(chain.supervised for chain in recipe.chains.values()):
            raise ValueError(f"The recipe {recipe.name} learns its features from labels, so fit needs y.")
        with RunContext.open(recipe.registry, self._options()) as context:
            self.featurizer_, _ = fit_features(recipe, read_and_group(photos, context), context)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        with RunContext.open(self._checked_recipe().registry, self._options()) as context:
            return self.featurizer_.transform(_photos(X), context).vectors


def _photos(X: Any, y: Any = None, groups: Any = None) -> tuple[Photo, ...]:
    check_consistent_length(X, y, groups)
    photos = as_photos(list(X))
    for field, values in (("species", y), ("tree", groups)):
        if values is not None:
            changes: list[Any] = [{field: str(value)} for value in np.asarray(values)]
            photos = [attrs.evolve(photo, **change) for photo, change in zip(photos, changes, strict=True)]
    return tuple(photos)
