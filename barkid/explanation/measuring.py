"""Take a photo's measurements. They are the same for every recipe."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Vectors
from barkid.errors import PluginError
from barkid.explanation import bark, leaf
from barkid.explanation.traits import Measures, Trait
from barkid.model import Model
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.routing import organ_of
from barkid.recipes.catalogue import default
from barkid.recipes.parameters import Builder
from barkid.recipes.recipe import ANY_ORGAN, Branch
from barkid.recipes.registry import Registry

_VERSION = 2
"""Part of the cache key. Raise it when a measure changes or is added."""


@attrs.frozen
class Vocabulary:
    traits: Sequence[Trait]
    words: Callable[[Measures], Iterator[tuple[str, str | None]]]


VOCABULARIES: Mapping[str, Vocabulary] = {
    "bark": Vocabulary(bark.TRAITS, bark.bark_words),
    "leaf": Vocabulary(leaf.TRAITS, leaf.leaf_words),
}


def organ_judged(model: Model, key: str) -> str | None:
    """The organ that a chain is for."""
    if key != ANY_ORGAN:
        return organ_of(key)
    return next(iter(model.trained_on.organs), model.recipe.chains[key].training.organ)


class TraitExtractor:
    """Measures bark and leaves, through the branches of `[defaults.traits]` in registry.toml."""

    def __init__(self, registry: Registry) -> None:
        builder = Builder(registry)
        built = {key: builder.build(Branch, table, key) for key, table in default("traits").items()}
        if builder.problems:
            raise PluginError(" ".join(builder.problems))
        self._branches = {key: branch for key, branch in built.items() if branch}

    def measure(self, loaded: LoadedPhoto, organ: str) -> Measures:
        branch = self._branches["bark" if organ == "bark" else "outline"]
        key = "measures", _VERSION, loaded.context.description_key(branch)
        if (kept := loaded.recall(*key)) is None:
            found = self._bark(loaded) if organ == "bark" else self._outline(loaded)
            kept = {"names": np.array(list(found), dtype=str), "values": np.array(list(found.values()))}
            loaded.keep(kept, *key)
        return dict(zip(kept["names"].tolist(), kept["values"].tolist(), strict=True))

    def _bark(self, loaded: LoadedPhoto) -> Measures:
        frame = loaded.frame(self._branches["bark"])
        return {} if frame.blank else bark.measure_bark(frame.image, frame.mask)

    def _outline(self, loaded: LoadedPhoto) -> Measures:
        frame = loaded.frame(self._branches["outline"])
        if not leaf.is_whole_leaf(frame.mask):
            return {}
        if loaded.photo.mask is None and not leaf.is_on_plain_ground(frame.image, frame.mask):
            return {}
        feature = loaded.describe(self._branches["outline"])
        assert isinstance(feature, Vectors)
        shape = dict(zip(feature.blocks, feature.values[0].tolist(), strict=True))
        return leaf.measure_leaf(shape, frame.mask, lambda: loaded.frame(self._branches["blade"]).mask)
