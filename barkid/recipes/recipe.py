"""A checked recipe: components with their parameters, and how they are wired."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import attrs
import tomli_w
from attrs.validators import ge, gt, le, lt

from barkid.contracts.components import Classifier, Descriptor, Encoder, Fusion, Segmenter
from barkid.recipes.file_parameters import pin
from barkid.recipes.parameters import as_table, replace_components
from barkid.recipes.registry import Registry

ANY_ORGAN = "any"
"""The key of the only chain of a recipe that does not tell organs apart."""

Organ = Literal["bark", "leaf", "flower", "fruit", "branch", "entire"]
View = Literal["mirror", "flip", "turn-90", "turn-180", "turn-270", "zoom", "top", "bottom", "left", "right"]


@attrs.frozen(kw_only=True)
class Branch:
    """One way of turning a photo into a vector."""

    size: int = attrs.field(default=500, validator=[ge(16), le(4000)])
    resize: Literal["shrink", "long-side", "area", "square"] = "shrink"
    upright: bool = False
    segmenter: Segmenter | None = None
    descriptor: Descriptor
    encoders: tuple[Encoder, ...] = ()
    classify: bool = True

    @property
    def local_encoders(self) -> tuple[Encoder, ...]:
        """The encoders up to the last that is given a local set. They run photo by photo."""
        form, length = self.descriptor.gives, 0
        for position, encoder in enumerate(self.encoders, 1):
            if form == "set":
                length = position
            form = encoder.gives or form
        return self.encoders[:length]

    @property
    def vector_encoders(self) -> tuple[Encoder, ...]:
        """The encoders after those. They run on all photos' vectors at once."""
        return self.encoders[len(self.local_encoders) :]


@attrs.frozen(kw_only=True)
class Unknown:
    """How a photo unlike the training photos is told."""

    features: tuple[str, ...] = ()
    refuse: float = attrs.field(default=0.05, validator=[ge(0), lt(0.5)])
    components: int = attrs.field(default=32, validator=[gt(0), le(1024)])


@attrs.frozen(kw_only=True)
class Training:
    """Which photos a chain learns from."""

    organ: Organ | None = None
    borrow: tuple[Organ, ...] = ()
    augment: tuple[View, ...] = ()
    balance: bool | int = False

    def __attrs_post_init__(self) -> None:
        if self.balance < 0:
            raise ValueError("'balance' must be true, false or a number of photos")


@attrs.frozen(kw_only=True)
class Chain:
    """The way from one photo to a score for each species."""

    features: dict[str, Branch]
    fusion: Fusion
    classifier: Classifier
    unknown: Unknown | None
    training: Training

    @property
    def supervised(self) -> bool:
        """Whether anything before the classifier looks at labels."""
        encoders = (encoder for branch in self.features.values() for encoder in branch.encoders)
        return self.fusion.supervised or any(encoder.supervised for encoder in encoders)

    def classified[T](self, by_branch: Mapping[str, T]) -> dict[str, T]:
        """The items of the branches that reach the classifier."""
        return {name: by_branch[name] for name, branch in self.features.items() if branch.classify}

    def table(self, registry: Registry) -> dict[str, Any]:
        table = as_table(self, registry)
        return {**table.pop("training"), **table}


@attrs.frozen(kw_only=True)
class Recipe:
    """A chain for each organ, and how their answers are joined; or one chain, under `ANY_ORGAN`."""

    name: str
    about: str
    chains: dict[str, Chain]
    fusion: Fusion | None = None
    classifier: Classifier | None = None
    router: Chain | None = None
    subjects: bool = True
    registry: Registry = attrs.field(eq=False, repr=False)

    def table(self) -> dict[str, Any]:
        """The recipe as its TOML would parse, with every default filled in and nothing left to extend."""
        common = {"about": self.about, **({} if self.subjects else {"subjects": False})}
        if ANY_ORGAN in self.chains:
            return {**common, **self.chains[ANY_ORGAN].table(self.registry)}
        return {
            **common,
            **as_table({"fusion": self.fusion, "classifier": self.classifier}, self.registry),
            "organs": {organ: chain.table(self.registry) for organ, chain in self.chains.items()},
            "router": self.router.table(self.registry) if self.router else False,
        }

    @property
    def batch_size(self) -> int:
        """The most photos that any descriptor would like at once."""
        return max(
            each.descriptor.batch_size for chain in self.chains.values() for each in chain.features.values()
        )

    def narrowed(self, keys: Iterable[str]) -> Recipe:
        """With these chains alone, so that it needs nothing for organs that it will never see."""
        return attrs.evolve(self, chains={key: self.chains[key] for key in keys})

    def pinned(self) -> Recipe:
        """With every component ready to run."""
        return replace_components(self, pin)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.table())
