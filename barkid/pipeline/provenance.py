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
class Growth:
    """What was added to a model, and dropped from it, since it was first trained."""

    photos_of_species: dict[str, int]
    trees: int
    dropped: tuple[str, ...]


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
    sources: int = 0
    growth: Growth | None = None

    @classmethod
    def of(cls, recipe: Recipe, used: GroupedPhotos, seed: int, groups: Array) -> Provenance:
        organs = set(map(organ_of, recipe.chains))
        if ANY_ORGAN in organs:
            organs = {photo.organ for photo in used.photos if photo.organ}
        sources = len({photo.collection for photo in used.photos if photo.collection})
        counts = dict(sorted(Counter(str(photo.species) for photo in used.photos).items()))
        trees, without_id = len(np.unique(groups)), sum(not photo.tree for photo in used.photos)
        return cls(
            version("barkid"),
            seed,
            len(used.photos),
            trees,
            tuple(sorted(organs)),
            counts,
            without_id,
            sources,
        )


def short_digests(digests: Iterable[str]) -> Array:
    """The first 64 bits of each: enough to know a photo again, and nothing of what it shows."""
    return np.array([int(digest[:16], 16) for digest in digests], dtype=np.uint64)


@attrs.frozen(eq=False)
class LearnedPhotos:
    """The short digests of the training photos, in order, and each one's number among the model's species."""

    digests: Array
    labels: Array

    @classmethod
    def of(cls, digests: Array, labels: Array) -> LearnedPhotos:
        digests, first = np.unique(digests, return_index=True)
        return cls(digests, labels[first].astype(np.int32))

    def label_of(self, digest: str) -> int | None:
        at = int(np.searchsorted(self.digests, short := short_digests([digest]))[0])
        return int(self.labels[at]) if (self.digests[at : at + 1] == short).any() else None

    def __contains__(self, digest: str) -> bool:
        return self.label_of(digest) is not None
