"""Photos as feature vectors, for use outside barkid."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.reading import Data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.files import StrPath, replacing
from barkid.model import Model
from barkid.parallel import Progress
from barkid.pipeline.bench import Bench
from barkid.pipeline.collection import Collection, collect
from barkid.pipeline.expert import fit_featurizer, training_rows
from barkid.pipeline.featurizer import Featurizer, run_heads_on_all
from barkid.recipes.parsing import RecipeSource
from barkid.recipes.recipe import Recipe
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
    seed: int = 0,
    workers: int | None = None,
    scheduler: str = "processes",
    cache: bool | StrPath = True,
    progress: Progress | None = None,
    skip_unreadable: bool = False,
) -> Extracted:
    """The vectors that a classifier would be given: a model's, or a recipe's, fitted without the `test` rows."""
    checked, photos = recipe_and_photos(data, model.recipe if model else recipe, overrides)
    ready, photos = prepare(checked, photos)
    key = _only_chain(ready)
    with Bench.open(
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        cache=cache,
        progress=progress,
        registry=ready.registry,
    ) as bench:
        collection = collect(photos, bench, skip_unreadable=skip_unreadable)
        tell(collection.notes)
        photos = collection.photos
        done: dict[Photo, Array] = {}
        if model:
            featurizer = model.trained.experts[key].featurizer
        else:
            learn = set(training_photos(photos))
            rows = [at for at, photo in enumerate(photos) if photo in learn]
            featurizer, done = fit_features(ready, collection.take(rows), bench)
        if rest := [photo for photo in photos if photo not in done]:
            done.update(zip(rest, features_of(featurizer, rest, bench), strict=True))
    columns = [
        [getattr(photo, field) or "" for photo in photos] for field in ("name", "species", "tree", "split")
    ]
    return Extracted(np.array([done[photo] for photo in photos]), *map(np.array, columns))


def fit_features(recipe: Recipe, training: Collection, bench: Bench) -> tuple[Featurizer, dict[Photo, Array]]:
    """Fit all of a recipe but its classifier. Also gives the vectors of the photos that it learned from."""
    chain = recipe.chains[_only_chain(recipe)]
    names = [str(photo.species) for photo in training.photos]
    rows, _ = training_rows(chain.training, training.photos, names, training.groups, bench.seed)
    featurizer, _, parts = fit_featurizer(chain, rows, bench)
    vectors = featurizer.join(parts, bench)
    return featurizer, {rows.photos[row]: vectors[row] for row in np.flatnonzero(rows.original).tolist()}


def features_of(featurizer: Featurizer, photos: Sequence[Photo], bench: Bench) -> Array:
    raw = run_heads_on_all(featurizer.heads, photos, [None] * len(photos), bench)
    return featurizer.join(featurizer.parts(raw, bench), bench)


def _only_chain(recipe: Recipe) -> str:
    if len(recipe.chains) > 1:
        raise DataError(
            f"Each organ ({', '.join(recipe.chains)}) has features of its own, which do not fit in one table. "
            "Extract them one at a time, as with -r bark."
        )
    return next(iter(recipe.chains))
