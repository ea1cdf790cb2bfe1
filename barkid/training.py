"""Train a model, or extract features, from a data set."""

import logging
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.files import StrPath, replacing
from barkid.model import Model
from barkid.parallel import Progress
from barkid.pipeline.bench import Bench
from barkid.pipeline.collection import collect
from barkid.pipeline.expert import fit_featurizer, training_rows
from barkid.pipeline.featurizer import run_heads_on_all
from barkid.pipeline.routing import assign_chains, default_recipe
from barkid.pipeline.trained import fit_recipe, narrowed, pinned
from barkid.recipes.parsing import RecipeSource, load_recipe
from barkid.recipes.recipe import Recipe

log = logging.getLogger("barkid")


def train(
    data: Data,
    recipe: RecipeSource | None = None,
    *,
    overrides: Iterable[str] = (),
    seed: int = 0,
    workers: int | None = None,
    cache: bool | StrPath = True,
    progress: Progress | None = None,
    skip_unreadable: bool = False,
) -> Model:
    """Train on one data set or a list of them, leaving out any `test` rows.

    Without a recipe, the organs in the data choose one. Notes go to the logger `barkid`, at the level INFO.
    """
    checked, photos = _recipe_and_photos(data, recipe, overrides)
    ready, photos = prepare(checked, _training_photos(photos))
    bench = Bench.open(seed=seed, workers=workers, cache=cache, progress=progress, registry=ready.registry)
    collection = collect(photos, bench, skip_unreadable=skip_unreadable)
    _tell(collection.notes)
    return Model(fit_recipe(ready, collection, bench))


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
    cache: bool | StrPath = True,
    progress: Progress | None = None,
    skip_unreadable: bool = False,
) -> Extracted:
    """The vectors that a classifier would be given: a model's, or a recipe's, fitted without the `test` rows."""
    checked, photos = _recipe_and_photos(data, model.recipe if model else recipe, overrides)
    ready, photos = prepare(checked, photos)
    if len(ready.chains) > 1:
        raise DataError(
            f"Each organ ({', '.join(ready.chains)}) has features of its own, which do not fit in one table. "
            "Extract them one at a time, as with -r bark."
        )
    bench = Bench.open(seed=seed, workers=workers, cache=cache, progress=progress, registry=ready.registry)
    collection = collect(photos, bench, skip_unreadable=skip_unreadable)
    _tell(collection.notes)
    photos = collection.photos
    ((key, chain),) = ready.chains.items()
    done: dict[Photo, Array] = {}
    if model:
        featurizer = model.trained.experts[key].featurizer
    else:
        learn = set(_training_photos(photos))
        part = collection.take([at for at, photo in enumerate(photos) if photo in learn])
        names = [str(photo.species) for photo in part.photos]
        rows, _ = training_rows(chain.training, part.photos, names, part.groups, seed)
        featurizer, _, parts = fit_featurizer(chain, rows, bench)
        vectors = featurizer.join(parts, bench)
        done = {rows.photos[row]: vectors[row] for row in np.flatnonzero(rows.original)}
    if rest := [photo for photo in photos if photo not in done]:
        raw = run_heads_on_all(featurizer.heads, rest, [None] * len(rest), bench)
        done.update(zip(rest, featurizer.join(featurizer.parts(raw, bench), bench), strict=True))
    columns = [
        [getattr(photo, field) or "" for photo in photos] for field in ("name", "species", "tree", "split")
    ]
    return Extracted(np.array([done[photo] for photo in photos]), *map(np.array, columns))


def prepare(recipe: Recipe, photos: Sequence[Photo]) -> tuple[Recipe, Sequence[Photo]]:
    """The recipe, ready to run on the organs that are there, and the photos that it takes."""
    assigned, notes = assign_chains(recipe, photos)
    _tell(notes)
    taken = sorted(row for rows in assigned.values() for row in rows)
    return pinned(narrowed(recipe, list(assigned))), [photos[row] for row in taken]


def _recipe_and_photos(
    data: Data, recipe: RecipeSource | None, overrides: Iterable[str]
) -> tuple[Recipe, Sequence[Photo]]:
    checked = None if recipe is None else load_recipe(recipe, overrides)
    dataset = read_data(data)
    _tell(dataset.notes)
    if checked is None:
        checked = load_recipe(default_recipe(dataset.photos), overrides)
        _tell([f"Using the recipe {checked.name}."])
    return checked, dataset.photos


def _training_photos(photos: Sequence[Photo]) -> list[Photo]:
    kept = [photo for photo in photos if photo.split != "test"]
    if not kept:
        raise DataError("Every photo is marked test, so there is nothing to train on. Mark some as train.")
    if len(kept) < len(photos):
        _tell(
            [
                f"The data has a split: fitting on its {len(kept)} train rows, not its {len(photos) - len(kept)} test rows."
            ]
        )
    return kept


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        log.info("%s", note)
