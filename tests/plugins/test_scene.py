import numpy as np
import pytest

from barkid import as_feature
from barkid.testing import SPECIES, draw_bark
from barkid_plugins.descriptors._grid import as_square
from barkid_plugins.descriptors.scene import Scene

BARK = draw_bark(SPECIES[2], size=128)
WHOLE = np.ones((128, 128), dtype=bool)


def isolation(image, mask=WHOLE):
    return as_feature(Scene().describe(image, mask)).split()["standing-out"][0, -1]


@pytest.mark.parametrize("paper", [(250, 250, 250), (230, 90, 160), (40, 80, 200)])
def test_an_object_is_isolated_on_paper_of_any_colour(paper):
    image = np.full_like(BARK, paper)
    image[24:104, 24:104] = BARK[24:104, 24:104]
    assert isolation(image) == pytest.approx(1)


def test_a_masked_trunk_is_not_taken_for_an_object_on_paper():
    trunk = np.zeros_like(WHOLE)
    trunk[:, 30:98] = True
    assert isolation(BARK, trunk) == isolation(BARK[:, 30:98], WHOLE[:, 30:98])


def test_a_slanting_trunk_is_set_upright():
    slanted, mask = np.zeros((128, 256, 3), np.uint8), np.zeros((128, 256), bool)
    for row in range(128):
        slanted[row, row : row + 128], mask[row, row : row + 128] = BARK[row], True
    assert np.array_equal(as_square(slanted, mask, 128), BARK)
