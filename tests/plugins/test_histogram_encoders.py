import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from barkid import Stream, Vectors
from barkid_plugins.encoders.late_statistics import LateStatistics
from barkid_plugins.encoders.merge_bins import MergeBins


@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2)])
def test_the_seven_statistics_agree_with_scipy(norm, order):
    counts = np.random.default_rng(0).integers(0, 9, (6, 26)).astype(float)
    encoded = LateStatistics(norm=norm).encode(Vectors(counts, {"a": 16, "b": 10}), {}).split()
    for name, block in {"a": counts[:, :16], "b": counts[:, 16:]}.items():
        block = block / np.linalg.norm(block, order, axis=1, keepdims=True)
        expected = [
            [h.mean(), h.var(), stats.entropy(h, base=2), h.min(), h.max(), np.median(h), stats.kurtosis(h)]
            for h in block
        ]
        np.testing.assert_allclose(encoded[name], expected, atol=1e-5)


def test_a_block_of_two_is_kept_and_statistics_come_in_the_order_given():
    feature = Vectors.from_blocks({"centre": np.array([0.25, 0.75]), "sign": np.array([3, 0, 4])})
    encoded = LateStatistics(statistics=("max", "median", "min")).encode(feature, {})
    assert encoded.blocks == {"centre": 2, "sign": 3}
    np.testing.assert_allclose(encoded.values, [[0.25, 0.75, 0.8, 0.6, 0]])


def test_empty_and_flat_histograms_have_statistics():
    encoded = LateStatistics().encode(Vectors([[0, 0, 0, 0], [7, 7, 7, 7]]), {})
    np.testing.assert_array_equal(encoded.values, [[0] * 7, [0.5, 0, 2, 0.5, 0.5, 0.5, 0]])


def merged(training, bins, histogram):
    encoder = MergeBins(bins=bins)
    return encoder.encode(Vectors([histogram]), encoder.fit(Stream.of(Vectors(training)))).values[0].tolist()


@pytest.mark.parametrize(
    ("training", "bins", "expected"),
    [
        ([[9, 5, 1, 4, 8]], 4, [1, 10, 1100, 10000]),
        ([[9, 0, 1, 4, 8], [0, 3, 0, 0, 0]], 4, [1, 110, 1000, 10000]),
        ([[1, 9, 9, 9, 2]], 4, [10, 100, 1000, 10001]),
        ([[2, 9, 9, 9, 1]], 4, [10, 100, 1000, 10001]),
        ([[1, 4, 9, 8, 2]], 3, [100, 1000, 10011]),
        ([[1, 4, 9, 8, 2]], 30, [1, 10, 100, 1000, 10000]),
    ],
)
def test_the_emptiest_training_bin_joins_its_emptier_neighbour_round_the_circle(training, bins, expected):
    assert merged(training, bins, [1, 10, 100, 1000, 10000]) == expected


@given(st.lists(st.integers(0, 5), min_size=1, max_size=20), st.integers(1, 25))
def test_each_old_bin_lands_in_one_new_bin(totals, bins):
    result = merged([totals], bins, 2.0 ** np.arange(len(totals)))
    assert len(result) == min(bins, len(totals))
    assert sum(result) == np.bitwise_or.reduce(np.array(result, dtype=int)) == 2 ** len(totals) - 1


def test_blocks_are_merged_apart():
    feature, encoder = Vectors([[1, 9, 8, 2, 3, 9]], {"a": 3, "b": 3}), MergeBins(bins=2)
    encoded = encoder.encode(feature, encoder.fit(Stream.of(feature)))
    assert encoded.blocks == {"a": 2, "b": 2}
    assert encoded.values.tolist() == [[9, 9, 5, 9]]
