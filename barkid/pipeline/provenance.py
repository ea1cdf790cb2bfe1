"""What a model was trained on."""

from collections import Counter
from importlib.metadata import version

import attrs
import numpy as np

from barkid.pipeline.grouped import GroupedPhotos
from barkid.pipeline.routing import organ_of
from barkid.recipes.recipe import ANY_ORGAN, Recipe


@attrs.frozen
class Provenance:
    """In numbers alone. `organs` is empty where the data named none."""

    barkid: str
    seed: int
    photos: int
    trees: int
    organs: tuple[str, ...]
    photos_of_species: dict[str, int]

    @classmethod
    def of(cls, recipe: Recipe, used: GroupedPhotos, seed: int) -> "Provenance":
        organs = {photo.organ for photo in used.photos if photo.organ}
        organs |= {organ_of(key) for key in recipe.chains if key != ANY_ORGAN}
        counts = dict(sorted(Counter(str(photo.species) for photo in used.photos).items()))
        trees = len(np.unique(used.groups))
        return cls(version("barkid"), seed, len(used.photos), trees, tuple(sorted(organs)), counts)
