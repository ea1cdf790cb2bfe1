"""The values that travel between components."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, Literal, Self

import attrs
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Image = NDArray[np.uint8]
"""RGB pixels, of shape (height, width, 3)."""

Mask = NDArray[np.bool_]
"""True where a pixel counts, of shape (height, width)."""

State = Mapping[str, Array]
"""What a component learned: named numeric arrays, saved in the model file as they are."""

Form = Literal["vector", "set"]


def _float32(values: Any) -> Array:
    return np.asarray(values, dtype=np.float32)


@attrs.frozen(eq=False)
class Vectors:
    """One vector a photo: `values` has shape (photos, length).

    `blocks` gives the name and length of each run of columns, in order.
    """

    values: Array = attrs.field(converter=_float32)
    blocks: Mapping[str, int] = attrs.field()

    @blocks.default
    def _one_block(self) -> Mapping[str, int]:
        return {"all": self.values.shape[-1]}

    def __attrs_post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.shape[1] != sum(self.blocks.values()):
            raise ValueError(f"vectors of shape {self.values.shape} do not fit the blocks {self.blocks}")

    @classmethod
    def from_blocks(cls, blocks: Mapping[str, Array]) -> Self:
        """Join named arrays of shape (photos, length), or of shape (length,) for one photo."""
        parts = {name: np.atleast_2d(values) for name, values in blocks.items()}
        return cls(np.hstack(list(parts.values())), {name: part.shape[1] for name, part in parts.items()})

    def split(self) -> dict[str, Array]:
        """Each block's columns, as views."""
        ends = accumulate(self.blocks.values())
        return {
            name: self.values[:, end - length : end]
            for (name, length), end in zip(self.blocks.items(), ends, strict=True)
        }

    def with_values(self, values: Array) -> Vectors:
        """New values, in the same blocks if their length is the same."""
        return Vectors(values, self.blocks) if values.shape[1] == self.values.shape[1] else Vectors(values)


@attrs.frozen(eq=False)
class LocalSet:
    """The local vectors of one photo: `values` has shape (points, length), and there may be no points.

    `positions` has shape (points, 2): x and y as shares of the image's width and height.
    """

    values: Array = attrs.field(converter=_float32)
    positions: Array = attrs.field(converter=_float32)

    def __attrs_post_init__(self) -> None:
        if self.values.ndim != 2 or self.positions.shape != (len(self.values), 2):
            raise ValueError(
                f"a set needs values (points, length) and positions (points, 2), "
                f"not {self.values.shape} and {self.positions.shape}"
            )

    def with_values(self, values: Array) -> LocalSet:
        """New values at the same positions."""
        return LocalSet(values, self.positions)


Feature = Vectors | LocalSet

Description = Feature | Array | Mapping[str, Array]
"""What a descriptor or an encoder may return. One photo's vector can be a 1-D array, or named 1-D blocks."""


def as_feature(description: Description) -> Feature:
    """The `Vectors` or `LocalSet` that a description stands for."""
    if isinstance(description, Vectors | LocalSet):
        return description
    if isinstance(description, Mapping):
        return Vectors.from_blocks(description)
    return Vectors(np.atleast_2d(description))
