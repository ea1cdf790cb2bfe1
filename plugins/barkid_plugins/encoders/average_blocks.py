import re
from collections import defaultdict
from typing import cast

import attrs
import numpy as np

from barkid import Encoder, Feature, State, Vectors


@attrs.frozen(kw_only=True)
class AverageBlocks(Encoder):
    """Average the blocks of one length whose names differ only in a final number, such as a network's layers.

    `mean-6`, `mean-7` and `token-12` become `mean` and `token`, in the order in which they first appear.
    """

    def encode(self, feature: Feature, state: State) -> Feature:
        alike = defaultdict(list)
        for name, block in cast(Vectors, feature).split().items():
            alike[re.sub(r"-\d+$", "", name)].append(block)
        if uneven := [name for name, blocks in alike.items() if len({each.shape for each in blocks}) > 1]:
            raise ValueError(f"the blocks named {uneven[0]!r} differ in length, so they have no average")
        return Vectors.from_blocks({name: np.mean(blocks, axis=0) for name, blocks in alike.items()})
