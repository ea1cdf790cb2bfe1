import re
from collections import defaultdict
from collections.abc import Mapping
from typing import cast

import attrs
import numpy as np

from barkid import Encoder, Feature, State, Tensor, Vectors


@attrs.frozen(kw_only=True)
class AverageBlocks(Encoder):
    """Average the blocks of one length whose names differ only in a final number, such as a network's layers.

    `mean-6`, `mean-7` and `token-12` become `mean` and `token`, in the order in which they first appear.

    Args:
        run: average only this many at a time, as they come, into `mean-1`, `mean-2` and so on.
    """

    run: int | None = attrs.field(default=None, validator=attrs.validators.optional(attrs.validators.ge(1)))

    def encode(self, feature: Feature, state: State) -> Feature:
        alike = _alike(cast(Vectors, feature).split(), self.run)
        if uneven := [name for name, blocks in alike.items() if len({each.shape for each in blocks}) > 1]:
            raise ValueError(f"the blocks named {uneven[0]!r} differ in length, so they have no average")
        return Vectors.from_blocks({name: np.mean(blocks, axis=0) for name, blocks in alike.items()})

    def graph(self, vectors: Tensor, blocks: Mapping[str, int], state: State) -> Tensor:
        return Tensor.join(
            sum(each[1:], each[0]) / len(each) for each in _alike(vectors.split(blocks), self.run).values()
        )


def _alike[T](blocks: Mapping[str, T], run: int | None) -> dict[str, list[T]]:
    alike = defaultdict(list)
    for name, block in blocks.items():
        alike[re.sub(r"-\d+$", "", name)].append(block)
    if run is None:
        return alike
    return {
        f"{name}-{number}": each[start : start + run]
        for name, each in alike.items()
        for number, start in enumerate(range(0, len(each), run), 1)
    }
