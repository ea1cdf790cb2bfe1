"""Take a photo's measurements. They are the same for every recipe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Vectors
from barkid.explanation import bark, leaf
from barkid.explanation.traits import Measures, Trait
from barkid.model import Model
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import organ_of
from barkid.recipes.recipe import ANY_ORGAN, Branch
from barkid.recipes.registry import Registry

VERSION = 1
"""Part of the cache key, and of the name of a model's traits. Raise it when a measure changes."""


@attrs.frozen
class Vocabulary:
    traits: Sequence[Trait]
    words: Callable[[Measures], Iterator[tuple[str, str | None]]]
    unmeasured: str


VOCABULARIES: Mapping[str, Vocabulary] = {
    "bark": Vocabulary(bark.TRAITS, bark.bark_words, "Too little bark shows to describe it."),
    "leaf": Vocabulary(
        leaf.TRAITS,
        leaf.leaf_words,
        "No clear outline was found. To have a leaf described, photograph it whole on plain paper.",
    ),
}


def organ_judged(model: Model, key: str) -> str | None:
    """The organ that a chain is for."""
    if key != ANY_ORGAN:
        return organ_of(key)
    return next(iter(model.trained_on.organs), model.recipe.chains[key].training.organ)


class TraitExtractor:
    """Measures bark and leaves with the built-in segmenters and `folia`."""

    def __init__(self, registry: Registry) -> None:
        def built_in(kind: str, name: str, **parameters: Any) -> Any:
            return registry.component(kind, name)(**parameters)

        def segmented(name: str, **parameters: Any) -> Branch:
            return Branch(segmenter=built_in("segmenter", name, **parameters), descriptor=folia)

        folia = built_in("descriptor", "folia", petiole=True)
        self._trunk = attrs.evolve(segmented("trunk", crop=True), size=bark.SIDE, resize="area")
        # On a natural background the outline is too often wrong to speak of, so it is not looked for.
        self._leaf = segmented("leaf", natural="whole", petiole=True)
        self._blade = segmented("leaf", natural="whole")

    def measure(self, loaded: LoadedPhoto, organ: str) -> Measures:
        branch = self._trunk if organ == "bark" else self._leaf
        key = "measures", VERSION, loaded.context.description_key(branch)
        if (kept := loaded.recall(*key)) is None:
            found = self._bark(loaded) if organ == "bark" else self._outline(loaded)
            kept = {"names": np.array(list(found), dtype=str), "values": np.array(list(found.values()))}
            loaded.keep(kept, *key)
        return dict(zip(kept["names"].tolist(), kept["values"].tolist(), strict=True))

    def _bark(self, loaded: LoadedPhoto) -> Measures:
        frame = loaded.frame(self._trunk)
        return {} if frame.blank else bark.measure_bark(frame.image, frame.mask)

    def _outline(self, loaded: LoadedPhoto) -> Measures:
        frame = loaded.frame(self._leaf)
        if not leaf.is_whole_leaf(frame.mask):
            return {}
        if loaded.photo.mask is None and not leaf.is_on_plain_ground(frame.image, frame.mask):
            return {}
        feature = loaded.describe(self._leaf)
        assert isinstance(feature, Vectors)
        folia = dict(zip(feature.blocks, feature.values[0].tolist(), strict=True))
        return leaf.measure_leaf(folia, frame.mask, lambda: loaded.frame(self._blade).mask)
