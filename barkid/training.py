"""Train a model on a data set."""

import logging
from collections.abc import Iterable, Sequence

import attrs

from barkid.data.reading import Data, read_data
from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.explanation.learning import learn_extras
from barkid.files import StrPath
from barkid.model import Model
from barkid.parallel import Progress
from barkid.pipeline.bench import Bench
from barkid.pipeline.collection import collect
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
    scheduler: str = "processes",
    cache: bool | StrPath = True,
    progress: Progress | None = None,
    skip_unreadable: bool = False,
    thumbnails: bool = False,
    ignore_split: bool = False,
) -> Model:
    """Train on one data set or a list of them, leaving out any `test` rows unless `ignore_split` is set.

    Without a recipe, the organs in the data choose one. Notes go to the logger `barkid`, at the level INFO.
    `scheduler` is "processes", "threads" or the address of a Dask scheduler; the model is the same on each.
    With `thumbnails` the model keeps small copies of training photos, for `explain` to show the most similar.
    """
    checked, photos = recipe_and_photos(data, recipe, overrides)
    ready, photos = prepare(checked, photos if ignore_split else training_photos(photos))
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
        trained = fit_recipe(ready, collection, bench)
        return Model(attrs.evolve(trained, extras=learn_extras(trained, collection, bench, thumbnails)))


def prepare(recipe: Recipe, photos: Sequence[Photo]) -> tuple[Recipe, Sequence[Photo]]:
    """The recipe, ready to run on the organs that are there, and the photos that it takes."""
    assigned, notes = assign_chains(recipe, photos)
    tell(notes)
    taken = sorted(row for rows in assigned.values() for row in rows)
    return pinned(narrowed(recipe, list(assigned))), [photos[row] for row in taken]


def recipe_and_photos(
    data: Data, recipe: RecipeSource | None, overrides: Iterable[str]
) -> tuple[Recipe, Sequence[Photo]]:
    checked = None if recipe is None else load_recipe(recipe, overrides)
    dataset = read_data(data)
    tell(dataset.notes)
    if checked is None:
        checked = load_recipe(default_recipe(dataset.photos), overrides)
        tell([f"Using the recipe {checked.name}."])
    return checked, dataset.photos


def training_photos(photos: Sequence[Photo]) -> list[Photo]:
    kept = [photo for photo in photos if photo.split != "test"]
    if not kept:
        raise DataError("Every photo is marked test, so there is nothing to train on. Mark some as train.")
    if len(kept) < len(photos):
        tell(
            [
                f"The data has a split: fitting on its {len(kept)} train rows, "
                f"not its {len(photos) - len(kept)} test rows."
            ]
        )
    return kept


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        log.info("%s", note)
