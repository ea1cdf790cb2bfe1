"""The five kinds of component.

A component is a frozen attrs class. Its fields are its parameters, and its docstring is its documentation.
It keeps nothing between calls: what it learns is returned as a `State`, and handed back to it later. So one
instance serves many threads. It never changes its input.

A model can be exported to ONNX if all its components have the optional method `graph`, which does with a `Tensor`
what the main method does with arrays. It raises NotImplementedError, with the reason, for parameters that it cannot.
It is not inherited, as a subclass that computes something else would be exported wrongly.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import attrs

from barkid.contracts.features import Array, Description, Form, Image, Mask, State
from barkid.contracts.learning import Labelled, Stream
from barkid.contracts.pinned_files import PinnedFile
from barkid.contracts.tensors import Tensor


@attrs.frozen(kw_only=True)
class Component:
    """What the five kinds share. A field whose name starts with `_` is no parameter.

    A parameter that names a file is fingerprinted, and bundled in model files, with no help from the component.
    """

    kind: ClassVar[str]

    version: ClassVar[int] = 1
    """Raise it when the output changes under the same parameters. Models of another version are refused."""

    citation: ClassVar[str] = ""

    saveable: ClassVar[bool] = True
    """False if what it learns cannot be put in arrays. It then serves `evaluate` and `tune`, but no model file."""

    _pinned_files: tuple[PinnedFile, ...] = attrs.field(
        default=(), alias="_pinned_files", eq=False, repr=False
    )

    @property
    def pinned_files(self) -> tuple[PinnedFile, ...]:
        """The files that its parameters name, once its recipe is pinned."""
        return getattr(self, "_pinned_files", ())  # which a class with an __init__ of its own never sets

    @property
    def light(self) -> bool:
        """Whether each of a machine's worker processes may have its own copy.

        Make it False in a component that holds something large, such as weights. It then runs on threads.
        """
        return True

    def pinned(self) -> Self:
        """This component, ready to run, with what it needs from outside fixed in its parameters.

        Called before any photo is read: the place to find weights, and to say that an extra is missing.
        """
        return self

    def export(self, bundle: bool) -> tuple[Self, State]:
        """This component as a model file records it, with no local path, and arrays to save beside it.

        With `bundle`, the arrays hold everything that it would otherwise fetch.
        """
        return self, {}

    def restore(self, arrays: State) -> Self:
        """This component, given back the arrays of `export`."""
        return self


@attrs.frozen(kw_only=True)
class Segmenter(Component, ABC):
    """Finds the plant in a photo."""

    kind = "segmenter"

    crop: bool = False
    """Cut the photo down to the mask's bounding box before it is resized."""

    @abstractmethod
    def segment(self, image: Image) -> Mask:
        """The pixels to describe. If next to none are, the whole photo is used and the result says so."""


@attrs.frozen(kw_only=True)
class Descriptor(Component, ABC):
    """Measures a photo. It learns nothing."""

    kind = "descriptor"

    @property
    def gives(self) -> Form:
        return "vector"

    @property
    def cached(self) -> bool:
        """False where computing the description is about as quick as reading it from disk."""
        return True

    @property
    def batch_size(self) -> int:
        """How many photos `describe_batch` would like at once."""
        return 1

    @abstractmethod
    def describe(self, image: Image, mask: Mask) -> Description:
        """A finite vector of a fixed length (an array, or a dict of named blocks), or a `LocalSet`.

        Pixels outside `mask` must not change the result. The mask is all true where there is no segmenter.
        """

    def describe_batch(self, images: Sequence[Image], masks: Sequence[Mask]) -> list[Description]:
        return [self.describe(image, mask) for image, mask in zip(images, masks, strict=True)]

    def describe_patches(self, image: Image, mask: Mask) -> Array | None:
        """Optional, for explanations: a vector for each cell of an even grid, as rows × columns × length.

        Their mean, with each weighted by the share of its cell inside `mask`, is what `describe` gives.
        """
        return None

    def graph(self, image: Tensor) -> Tensor:
        """Optional: `describe` for a uint8 image of any size with nothing masked, as one row of all its blocks."""
        raise NotImplementedError


@attrs.frozen(kw_only=True)
class Lookup(Descriptor, ABC):
    """A descriptor that knows a photo by its name, not its pixels. Augmented views get their photo's vector."""

    @abstractmethod
    def look_up(self, photo: str) -> Description:
        """What `describe` would give, for the photo of this name: as a rule its path. It is never cached."""

    def describe(self, image: Image, mask: Mask) -> Description:
        raise TypeError("it looks photos up by name, so it cannot describe pixels")


@attrs.frozen(kw_only=True)
class Encoder(Component, ABC):
    """Turns features into better ones, and may learn how from the training photos."""

    kind = "encoder"

    takes: ClassVar[tuple[Form, ...]] = ("vector",)

    gives: ClassVar[Form | None] = None
    """None for the form that it was given."""

    supervised: ClassVar[bool] = False
    """True if `fit` looks at labels. It is then fitted anew inside each calibration fold."""

    @property
    def learns(self) -> bool:
        return type(self).fit is not Encoder.fit

    def fit(self, training: Stream) -> State:
        return {}

    @abstractmethod
    def encode(self, feature: Any, state: State) -> Description:
        """Encode one photo's `LocalSet`, or the `Vectors` of any number of photos, each row on its own."""

    def graph(self, vectors: Tensor, blocks: Mapping[str, int], state: State) -> Tensor:
        """Optional: `encode` for rows of vectors that have these `blocks`."""
        raise NotImplementedError


@attrs.frozen(kw_only=True)
class Classifier(Component, ABC):
    """Scores each species. barkid turns the scores into calibrated confidences."""

    kind = "classifier"

    scores: ClassVar[Literal["margin", "probability", "log-probability"]] = "margin"
    """What the scores mean. Higher is always likelier."""

    def check_rows(self, count: int) -> None:
        """Raise DataError if so many training rows would cost too much. No photo is described yet."""

    @abstractmethod
    def fit(self, training: Labelled) -> State:
        """Learn from two or more species, any of which may have a single row."""

    @abstractmethod
    def score(self, vectors: Array, state: State) -> Array:
        """Finite scores, of shape (rows, species)."""

    def graph(self, vectors: Tensor, state: State) -> Tensor:
        """Optional: `score`."""
        raise NotImplementedError

    def fit_with_held_out(self, training: Labelled) -> tuple[State, Array]:
        """`fit`, and out-of-fold scores laid out as `Labelled.held_out` gives them.

        Override it where tuning yields those scores anyway.
        """

        def refit_and_score(rows: Array, scored: Array) -> Array:
            return self.score(training.vectors[scored], self.fit(training.subset(rows)[0]))

        return self.fit(training), training.held_out(refit_and_score)

    def summarize(self, training: Labelled) -> State:
        """Optional: what `grow` needs in place of these rows, in bounded space. Empty where it cannot grow."""
        return {}

    def grow(self, summary: State, former: Array, added: Labelled) -> State:
        """About what `fit` would learn from the summarised rows and the `added` ones, of which there may be none.

        `former` has an item for each species now: its number in the summary, or -1 for a new one. The labels of
        `added` count along `former`, so they may have gaps.
        """
        raise NotImplementedError


@attrs.frozen(kw_only=True)
class Fusion(Component, ABC):
    """Joins named parts, each of shape (rows, columns), into one.

    Features: a part is a branch's or an organ's vectors, and the result is vectors.
    Scores: a part is an organ's calibrated log-probabilities, finite and over the same species in every part.
    The result has that shape too, higher being likelier, and is calibrated again.
    """

    kind = "fusion"

    joins: ClassVar[Literal["features", "scores"]]

    supervised: ClassVar[bool] = False
    """True if it joins features and `fit` looks at labels. It is then fitted anew in each calibration fold."""

    def check_parts(self, names: Sequence[str]) -> None:
        """Raise ValueError if the parameters do not suit a recipe with these branches or organs."""

    def fit(self, parts: Mapping[str, Array], labels: Array) -> State:
        """Learn from training rows. Scores are out-of-fold ones; there may be few rows, or none."""
        return {}

    def fit_with_trees(self, parts: Mapping[str, Array], labels: Array, trees: Array) -> State:
        """`fit` for branches, with the number of each row's tree. Override it to tune by leaving out trees."""
        return self.fit(parts, labels)

    @abstractmethod
    def join(self, parts: Mapping[str, Array], state: State) -> Array:
        """Join the parts that `fit` saw, in the same order."""

    def graph(self, parts: Mapping[str, Tensor], state: State) -> Tensor:
        """Optional: `join`."""
        raise NotImplementedError


def has_graph(component: Component) -> bool:
    return "graph" in vars(type(component))


KINDS: dict[str, type[Component]] = {
    base.kind: base for base in (Segmenter, Descriptor, Encoder, Classifier, Fusion)
}
