import numpy as np
import pytest
from PIL import Image

import barkid
from barkid.drawing import SPECIES, draw_bark
from barkid.pipeline.upright import likely_turns


def lies_sideways(image):
    return likely_turns(image)[0] == 1


@pytest.mark.parametrize("species", SPECIES)
def test_one_of_a_photo_and_its_quarter_turn_lies_sideways(species):
    image = draw_bark(species)[:, :120]
    turned = [lies_sideways(np.ascontiguousarray(np.rot90(image, turns))) for turns in range(4)]
    assert turned in ([False, True, False, True], [True, False, True, False])


def test_bark_in_the_field_is_nearly_always_left_upright(shared):
    photos = [
        photo for photo in barkid.read_data(shared / "field/manifest.csv").photos if photo.organ == "bark"
    ]
    sideways = [
        lies_sideways(np.asarray(Image.open(photo.source).convert("RGB").reduce(2))) for photo in photos
    ]
    assert np.mean(sideways) < 0.15


def test_the_trunk_is_found_in_a_turned_photo(shared):
    birch = Image.open(shared / "phone-photo.jpg").reduce(8).transpose(Image.ROTATE_270)
    pair = [np.asarray(birch), np.asarray(birch.transpose(Image.ROTATE_270))]
    upright, turned = (
        barkid.inspect([barkid.Photo(each, "birch")], "bark", workers=1).seen[0] for each in pair
    )
    assert upright.kept < 0.8
    assert (turned.kept, turned.size) == (pytest.approx(upright.kept, abs=0.01), upright.size)


def test_a_trunk_that_stands_out_is_left_upright_whatever_its_texture_says(shared):
    photo = barkid.Photo(shared / "barkvn/Annona squamosa/IMG_2947.JPG", "trunk")
    assert lies_sideways(np.asarray(Image.open(photo.source)))
    seen, as_given = (
        barkid.inspect([photo], {"extends": "bark", "upright": upright}, workers=1).seen[0]
        for upright in (True, False)
    )
    assert seen.kept == as_given.kept < 1
