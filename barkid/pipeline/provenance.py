"""What a model was trained on."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.pipeline.grouped import GroupedPhotos
from barkid.pipeline.routing import organ_of
from barkid.recipes.recipe import ANY_ORGAN, Recipe


@attrs.frozen
class Provenance:
    """In numbers alone. `organs` is empty where the data named none.

    `without_id` photos had no tree id, and each group of like ones among them counts as one of the `trees`.
    """

    barkid: str
    seed: int
    photos: int
    trees: int
    organs: tuple[str, ...]
    photos_of_species: dict[str, int]
    without_id: int = 0

    @classmethod
    def of(cls, recipe: Recipe, used: GroupedPhotos, seed: int, groups: Array) -> "Provenance":
        organs = {photo.organ for photo in used.photos if photo.organ}
        organs |= {organ_of(key) for key in recipe.chains if key != ANY_ORGAN}
        counts = dict(sorted(Counter(str(photo.species) for photo in used.photos).items()))
        trees, without_id = len(np.unique(groups)), sum(not photo.tree for photo in used.photos)
        return cls(
            version("barkid"), seed, len(used.photos), trees, tuple(sorted(organs)), counts, without_id
        )


def short_digests(digests: Iterable[str]) -> Array:
    """The first 64 bits of each: enough to know a photo again, and nothing of what it shows."""
    return np.array([int(digest[:16], 16) for digest in digests], dtype=np.uint64)


def is_among(digest: str, ordered: Array) -> bool:
    short = short_digests([digest])
    return bool(np.searchsorted(ordered, short, "left") < np.searchsorted(ordered, short, "right"))
