"""A graph holds no text. It gives numbers, which index lists in the file's metadata, and -1 for none."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.contracts.tensors import Tensor
from barkid.data.records import ORGANS

NONE = -1

NEVER = -1e30
"""The log of 0, but finite, as infinities would make NaN."""


@attrs.define
class Codes:
    """Numbers things as they are met."""

    items: dict[Any, int] = attrs.field(factory=dict)

    def __call__(self, item: Any) -> int:
        return NONE if item is None else self.items.setdefault(item, len(self.items))


def organ_code(organ: str | None) -> int:
    return NONE if organ is None else ORGANS.index(organ)


ORGANS_OR_NONE = (*ORGANS, None)
"""The rows of a table that an organ's code looks up, since -1 takes the last."""


def looked_up(table: Iterable[Any], code: Tensor) -> Tensor:
    """The items of a constant table, as float32."""
    return Tensor.of(np.array(list(table), np.float32)).take(code, axis=0)


def columns_of(wanted: Iterable[str], names: Sequence[str]) -> Array:
    """Where each stands among `names`; just past the last if it is not there."""
    places = {name: at for at, name in enumerate(names)}
    return np.array([places.get(name, len(names)) for name in wanted])


def rearranged(row: Tensor, names: Sequence[str], wanted: Iterable[str], others: float = 0.0) -> Tensor:
    """A row with a column for each of `names`, as one with a column for each of `wanted`."""
    return Tensor.join([row, [[others]]]).take(columns_of(wanted, names))
