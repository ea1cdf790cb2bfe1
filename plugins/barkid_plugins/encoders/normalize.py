from collections.abc import Mapping
from typing import Literal

import attrs
import numpy as np

from barkid import Array, Encoder, Feature, State, Tensor, Vectors


@attrs.frozen(kw_only=True)
class Normalize(Encoder):
    """Raise each value to a power, keeping its sign, then scale the vector to unit length.

    Args:
        power: 0.5 is the signed square root, which suits histograms and Fisher vectors.
        norm: the length to make 1, or "none". A vector of zeros stays as it is.
        per_block: scale each named block on its own.
    """

    takes = ("vector", "set")

    power: float = attrs.field(default=1.0, validator=[attrs.validators.gt(0), attrs.validators.le(2)])
    norm: Literal["l1", "l2", "none"] = "l2"
    per_block: bool = False

    def encode(self, feature: Feature, state: State) -> Feature:
        if self.per_block and isinstance(feature, Vectors):
            return Vectors.from_blocks({name: self._scale(block) for name, block in feature.split().items()})
        return feature.with_values(self._scale(feature.values))

    def graph(self, vectors: Tensor, blocks: Mapping[str, int], state: State) -> Tensor:
        if self.power != 1:
            vectors = vectors.op("Sign") * vectors.op("Abs") ** self.power
        if self.norm == "none":
            return vectors
        parts = list(vectors.split(blocks).values()) if self.per_block else [vectors]
        lengths = [part.op(f"Reduce{self.norm.upper()}", [1]) for part in parts]
        return Tensor.join(
            part / (each > 0).where(each, 1) for part, each in zip(parts, lengths, strict=True)
        )

    def _scale(self, values: Array) -> Array:
        if self.power != 1:
            values = np.copysign(np.abs(values) ** self.power, values)
        if self.norm == "none":
            return values
        length = np.abs(values).sum(axis=1) if self.norm == "l1" else np.sqrt(np.vecdot(values, values))
        return values / np.where(length > 0, length, 1)[:, None]
