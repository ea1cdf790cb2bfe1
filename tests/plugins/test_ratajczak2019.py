import pytest

import barkid

LENGTHS = {
    "h30": 30,
    "h180": 180,
    "lcolbp": 240,
    "lcolbp-h30": 270,
    "lcolbp-h180": 420,
    "clbp": 66,
    "clbp-h30": 96,
    "clbp-h180": 246,
    "ls-lcolbp": 90,
    "ratajczak2019": 120,
    "ls-lcolbp-h180": 270,
    "ls-clbp": 30,
    "ls-clbp-h30": 60,
    "ls-clbp-h180": 210,
}


@pytest.mark.parametrize(("recipe", "length"), LENGTHS.items())
def test_each_recipe_has_the_length_in_the_papers_table(drawn, recipe, length):
    assert barkid.extract(drawn, recipe, workers=1).features.shape == (32, length)
