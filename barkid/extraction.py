"""Photos as feature vectors, for use outside barkid."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.reading import Data
from barkid.data.records import Photo
from barkid.errors import DataError, RecipeError
from barkid.files import StrPath, replacing
from barkid.model import Model
from barkid.pipeline.featurizer import Featurizer
from barkid.pipeline.grouped import GroupedPhotos, TrainingRows, on_readable
from barkid.recipes.parsing import RecipeSource, listed
from barkid.recipes.recipe import Recipe
from barkid.runtime.context import RunContext
from barkid.runtime.options import RunOptions
from barkid.training import prepare, recipe_and_photos, tell, training_photos


@attrs.frozen(eq=False)
class Extracted:
    """A row for each photo. `features` is float32; the rest are text, empty where the data does not say."""

    features: Array
    paths: Array
    species: Array
    tree: Array
    split: Array

    def save(self, path: StrPath) -> None:
        """Write a `.npz` file with these five arrays."""
        with replacing(path) as file:
            np.savez(file, **attrs.asdict(self, recurse=False))


def extract(
    data: Data,
    recipe: RecipeSource | None = None,
    *,
    model: Model | None = None,
    overrides: Iterable[str] = (),
    skip_unreadable: bool = False,
    **options: Unpack[RunOptions],
) -> Extracted:
    """The vectors that a classifier would be given: a model's, or a recipe's, fitted without the `test` rows."""
    if model and (recipe is not None or listed(overrides)):
        raise RecipeError(
            "A model's features are fixed. Give either a model, or a recipe and its overrides.",
            code="model_and_recipe",
        )
    checked, photos = recipe_and_photos(data, model.recipe if model else recipe, overrides)
    ready, photos = prepare(checked, photos)
    key = _only_chain(ready)

    def describe(grouped: GroupedPhotos) -> Extracted:
        tell(grouped.notes)
        done: dict[Photo, Array] = {}
        if model:
            featurizer = model.organs[key].featurizer
        else:
            learn = set(training_photos(grouped.photos))
            rows = [at for at, photo in enumerate(grouped.photos) if photo in learn]
            featurizer, done = fit_features(ready, grouped.take(rows), context)
        if rest := [photo for photo in grouped.photos if photo not in done]:
            done.update(zip(rest, featurizer.transform(rest, context).vectors, strict=True))
        return _table(grouped.photos, done)

    with RunContext.open(ready.registry, options) as context:
        return on_readable(photos, context, describe, skip_unreadable=skip_unreadable)


def _table(photos: Sequence[Photo], vectors: Mapping[Photo, Array]) -> Extracted:
    columns = [
        [getattr(photo, field) or "" for photo in photos] for field in ("name", "species", "tree", "split")
    ]
    return Extracted(np.array([vectors[photo] for photo in photos]), *map(np.array, columns))


def fit_features(
    recipe: Recipe, training: GroupedPhotos, context: RunContext
) -> tuple[Featurizer, dict[Photo, Array]]:
    """Fit all of a recipe but its classifier. Also gives the vectors of the photos that it learned from."""
    chain = recipe.chains[_only_chain(recipe)]
    rows = TrainingRows.of(training, chain.training, context)
    featurizer, features, _ = Featurizer.fit(chain, rows, context)
    return featurizer, {
        rows.photos[row]: features.vectors[row] for row in np.flatnonzero(rows.original).tolist()
    }


def _only_chain(recipe: Recipe) -> str:
    if len(recipe.chains) > 1:
        raise DataError(
            f"Each organ ({', '.join(recipe.chains)}) has features of its own, which do not fit in one table. "
            "Extract them one at a time, as with -r bark."
        )
    return next(iter(recipe.chains))
