from barkid_haralick.descriptor import Haralick

import barkid
from barkid.testing import assert_contract, draw_data_set


def test_it_keeps_the_contract():
    assert_contract(Haralick())


def test_its_recipe_tells_drawn_textures_apart(tmp_path):
    photos = draw_data_set(tmp_path, species=3)
    evaluation = barkid.evaluate(photos, "haralick", cache=False)
    assert evaluation.results[0].per_photo.top1 > 0.7
