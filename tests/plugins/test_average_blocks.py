import numpy as np
import pytest

from barkid import Vectors
from barkid_plugins.encoders.average_blocks import AverageBlocks


def test_layers_are_averaged_within_each_kind_of_pooling():
    blocks = {"token-12": [9, 8], "mean-6": [1, 2], "mean-10": [3, 6]}
    averaged = AverageBlocks().encode(Vectors.from_blocks(blocks), {})
    assert (averaged.values.tolist(), averaged.blocks) == ([[9, 8, 2, 4]], {"token": 2, "mean": 2})


def test_runs_of_layers_are_averaged_apart():
    blocks = {"mean-5": [1], "mean-6": [3], "mean-7": [10], "mean-8": [20], "mean-9": [7]}
    averaged = AverageBlocks(run=2).encode(Vectors.from_blocks(blocks), {})
    assert averaged.values.tolist() == [[2, 15, 7]]
    assert list(averaged.blocks) == ["mean-1", "mean-2", "mean-3"]


def test_layers_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="'mean' differ in length"):
        AverageBlocks().encode(Vectors.from_blocks({"mean-1": np.ones(2), "mean-2": np.ones(4)}), {})
