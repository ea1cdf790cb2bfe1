import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import convolve
from skimage.filters import gabor_kernel

from barkid_plugins.descriptors._gabor import gabor_responses
from barkid_plugins.descriptors.gabor_words import GaborWords


def described(grey, mask=None, **parameters):
    mask = np.ones(grey.shape, dtype=bool) if mask is None else mask
    return GaborWords(**parameters).describe(np.dstack([grey] * 3).astype(np.uint8), mask)


def ridges(height=100, width=160):
    """Upright stripes with an edge every 10 pixels."""
    return np.tile(60 + 120 * ((np.arange(width) + 5) // 10 % 2), (height, 1))


@pytest.mark.parametrize("shape", [(40, 57), (9, 30)])
def test_the_bank_equals_the_mean_of_scikit_images_filters(shape):
    grey = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for direction, angle in enumerate([0, np.pi / 2]):
        kernels = [gabor_kernel(1 / w, angle, sigma_x=w / 2, sigma_y=w / 2) for w in (4, 8, 12)]
        expected = [convolve(grey / 1.0, k.real / np.abs(k).sum(), mode="mirror") for k in kernels]
        found = gabor_responses(grey, (4, 8, 12))[..., direction]
        assert found == pytest.approx(np.mean(expected, axis=0), abs=1e-3)


def test_upright_ridges_cross_the_rows_and_not_the_columns():
    blocks = described(ridges())
    assert {name: len(block) for name, block in blocks.items()} == {
        "vertical": 50,
        "horizontal": 70,
        "gabor": 3,
    }
    assert blocks["vertical"] == pytest.approx(0.1)
    assert not blocks["horizontal"].any()
    assert blocks["gabor"][0] > 10 * blocks["gabor"][2]


def test_turning_the_photo_swaps_the_words():
    grey = np.random.default_rng(0).integers(256, size=(60, 90))
    upright, turned = described(grey, rows=20, columns=30), described(grey.T, rows=30, columns=20)
    assert upright["vertical"].any()
    assert upright["vertical"] == pytest.approx(turned["horizontal"], abs=0.015)
    assert upright["gabor"][0] == pytest.approx(turned["gabor"][2], rel=1e-4)


def test_a_word_shows_where_the_ridges_are():
    grey = ridges()
    grey[50:] = 120
    assert described(grey, rows=4)["vertical"] == pytest.approx([0.1, 0.1, 0, 0])


def test_either_part_can_be_left_out_but_not_both():
    assert list(described(ridges(), gabor=False)) == ["vertical", "horizontal"]
    assert list(described(ridges(), words=False)) == ["gabor"]
    with pytest.raises(ValueError, match="both"):
        GaborWords(words=False, gabor=False)


def test_a_row_that_misses_the_mask_is_not_taken_for_smooth_bark():
    mask = np.ones((100, 160), dtype=bool)
    mask[30:70] = False
    assert described(ridges(), mask)["vertical"] == pytest.approx(0.1)


@given(arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6))), st.sampled_from([1, 12]))
def test_pixels_outside_the_mask_change_nothing(cells, zoom):
    mask = cells.repeat(zoom, axis=0).repeat(zoom, axis=1)
    grey = np.random.default_rng(0).integers(256, size=mask.shape)
    one, other = (np.hstack(list(described(np.where(mask, grey, rest), mask).values())) for rest in (0, 255))
    assert np.isfinite(one).all()
    assert one.tolist() == other.tolist()
