"""The words, on drawn textures and shapes whose answer is known."""

import cv2
import numpy as np
import pytest

from barkid import Photo
from barkid.explanation import bark
from barkid.explanation.measuring import VOCABULARIES, TraitExtractor
from barkid.explanation.traits import Trait
from barkid.explanation.typical import differences, learn_typical
from barkid.inputs import as_photos
from barkid.pipeline.photo import LoadedPhoto
from barkid.runtime.context import RunContext
from barkid.testing import draw_bark

SMOOTH_MARGIN = "smooth, as far as the photo shows"


def measured(photo, organ):
    context = RunContext()
    return TraitExtractor(context.registry).measure(LoadedPhoto(as_photos(photo)[0], context), organ)


def words(photo, organ):
    measures = measured(photo, organ)
    return (
        {aspect: word for aspect, word in VOCABULARIES[organ].words(measures) if word} if measures else None
    )


def tinted(colour):
    grain = np.random.default_rng(0).normal(1, 0.03, (200, 200, 1))
    return (grain * colour).clip(0, 255).astype(np.uint8)


def turned(image, degrees):
    middle = image.shape[1] / 2, image.shape[0] / 2
    matrix = cv2.getRotationMatrix2D(middle, degrees, 1)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    ("colour", "name"),
    [
        ((128, 128, 128), "grey"),
        ((205, 205, 200), "pale grey"),
        ((55, 55, 55), "dark grey"),
        ((135, 100, 60), "brown"),
        ((150, 80, 60), "reddish brown"),
        ((135, 122, 106), "grey-brown"),
        ((95, 125, 65), "green"),
        ((120, 110, 170), None),  # a colour cast, which is no bark's own
    ],
)
def test_colour(colour, name):
    assert words(tinted(colour), "bark").get("colour") == name


@pytest.mark.parametrize("size", [160, 700])
def test_direction_and_surface_at_any_resolution(size):
    furrowed, banded, smooth = (
        words(cv2.resize(draw_bark(f"Drawn {kind}", size=200), (size, size)), "bark")
        for kind in ("furrowed", "banded", "smooth")
    )
    assert (furrowed["direction"], furrowed["surface"]) == ("vertical", "furrowed")
    assert banded["direction"] == "horizontal"
    assert smooth["surface"] == "smooth"
    assert "direction" not in smooth


@pytest.mark.parametrize(
    ("depth", "name"), [(0.03, "smooth"), (0.11, None), (0.22, "furrowed"), (0.5, "deeply furrowed")]
)
def test_the_darker_the_furrows_the_deeper(depth, name):
    furrows = 1 + depth * np.sin(np.arange(200) * 2 * np.pi / 16)[None, :, None]
    assert words((tinted((130, 120, 110)) * furrows).astype(np.uint8), "bark").get("surface") == name


def test_direction_follows_the_photo_and_is_not_named_on_a_slant():
    furrowed = draw_bark("Drawn furrowed", size=300)
    assert words(np.rot90(furrowed), "bark")["direction"] == "horizontal"
    assert "direction" not in words(turned(furrowed, 45)[50:250, 50:250], "bark")
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(120, 120, (200, 200)), (0, 0), 1.5)
    assert words(noise.astype(np.uint8), "bark")["direction"] == "no main direction"


def test_the_shading_of_a_round_trunk_is_no_furrow():
    shading = np.sqrt(1 - np.linspace(-0.9, 0.9, 200) ** 2)[None, :, None]
    assert words((tinted((150, 150, 150)) * shading).astype(np.uint8), "bark")["surface"] == "smooth"


def test_bark_is_measured_inside_the_mask_alone():
    image, mask = draw_bark("Drawn smooth"), np.zeros((160, 160), dtype=bool)
    mask[:, 40:120] = True
    other = np.where(mask[..., None], image, draw_bark("Drawn furrowed"))
    assert bark.measure_bark(other, mask) == pytest.approx(bark.measure_bark(image, mask))


def test_no_words_in_the_dark_or_for_a_blank():
    assert words(draw_bark("Drawn furrowed") // 6, "bark") == {}
    assert words(np.full((200, 200, 3), 128, np.uint8), "bark") is None


def leaf(radius, width=0.5, lean=0.0, stalk=True, degrees=0):
    """A blade whose distance from its centre is `radius(angle)`, then squeezed. The stalk is at angle 0."""
    angle = np.linspace(-np.pi, np.pi, 4000)
    y = radius(angle) * np.cos(angle)
    x = radius(angle) * np.sin(angle) * width * (1 + lean * y)
    image = np.full((1000, 1000, 3), 240, np.uint8)
    cv2.fillPoly(image, [np.int32(np.c_[500 + 330 * x, 450 + 330 * y])], (50, 110, 45))
    if stalk:
        cv2.line(image, (500, 450), (500, 930), (50, 110, 45), 8)
    return turned(image, degrees)


def plain(angle):
    return np.ones_like(angle)


@pytest.mark.parametrize("degrees", [0, 70, 180])
@pytest.mark.parametrize(
    ("width", "lean", "shape"),
    [
        (0.18, 0, "very narrow, widest at the middle"),
        (0.5, 0, "about twice as long as wide, widest at the middle"),
        (0.66, 0.45, "broad, widest below the middle (ovate)"),
        (0.31, -0.45, "narrow, widest above the middle (obovate)"),
    ],
)
def test_shape_at_any_angle(width, lean, shape, degrees):
    expected = {"shape": shape, "lobes": "none", "margin": SMOOTH_MARGIN}
    assert words(leaf(plain, width, lean, degrees=degrees), "leaf") == expected


def test_no_word_for_a_borderline_width_or_for_which_end_is_wider_with_no_stalk():
    assert words(leaf(plain, 0.595), "leaf")["shape"] == "widest at the middle"
    assert words(leaf(plain, 0.66, 0.45, stalk=False), "leaf")["shape"] == "broad"


def test_teeth_and_lobes():
    toothed = words(leaf(lambda angle: 1 - 0.06 * (angle * 40 / (2 * np.pi) % 1), 0.7), "leaf")
    assert (toothed["margin"], toothed["lobes"]) == ("toothed", "none")
    assert words(leaf(lambda angle: 0.8 - 0.2 * np.cos(7 * angle), 1), "leaf") == {"lobes": "lobed"}
    wavy = words(leaf(lambda angle: 0.85 - 0.1 * np.cos(7 * angle), 1), "leaf")
    assert not wavy.keys() & {"lobes", "margin"}
    deep = words(leaf(lambda angle: 0.6 - 0.4 * np.cos(5 * angle), 1), "leaf")
    assert deep == {"lobes": "deeply lobed, or made of leaflets"}


def test_a_heart_shaped_base():
    heart = leaf(lambda angle: 0.9 - 0.35 * np.exp(-np.abs(angle) / 0.2), 0.85)
    assert words(heart, "leaf")["base"] == "heart-shaped"


def test_no_words_without_a_whole_outline():
    whole = leaf(plain)
    clutter = np.where(whole == 240, cv2.resize(draw_bark("Drawn furrowed"), (1000, 1000)), whole)
    tiny = np.pad(whole[::10, ::10], ((200, 200), (200, 200), (0, 0)), constant_values=240)
    assert [words(photo, "leaf") for photo in (clutter, whole[450:], tiny)] == [None] * 3
    masked = Photo(clutter, "masked", mask=np.where(whole == 240, 0, 255).astype(np.uint8))
    assert words(masked, "leaf")["lobes"] == "none"


@pytest.mark.parametrize("shaded", [False, True])
def test_dark_marks_on_pale_bark_are_told_from_shade(shaded):
    image = tinted((175, 175, 172))
    if shaded:
        image[:, :50] //= 4
    else:
        for x, y in (40, 30), (140, 70), (70, 120), (130, 170):
            cv2.ellipse(image, (x, y), (30, 10), 0, 0, 360, (25, 25, 25), -1)
    assert ("dark marks" in words(image, "bark")["colour"]) != shaded


def test_real_bark(shared):
    assert words(shared / "phone-photo.jpg", "bark")["colour"] == "white or pale grey, with dark marks"
    assert "surface" not in words(shared / "phone-photo.jpg", "bark")  # a birch's dark marks are no furrows


SIZE = Trait("size", 1, "smaller", "larger")


@pytest.mark.parametrize(
    ("first", "second", "photo", "expected"),
    [
        ([9, 10, 11], [1, 2, 3], 10, ["larger"]),
        ([1, 2, 3], [9, 10, 11], 2.5, ["smaller"]),
        ([9, 10, 11], [1, 2, 3], 2, []),  # the photo sides with the second
        ([9, 10, 11], [1, 2, 3], 6, []),  # or with neither
        ([9, 10, 11], [1, 2, 3], 30, []),  # or is unlike both
        ([4, 10, 16], [1, 7, 13], 12, []),  # the species overlap
        ([5.5, 5.5, 5.5], [5, 5, 5], 5.5, []),  # no one would see it
        ([9, 11], [1, 2, 3], 10, []),  # too few trees
    ],
)
def test_a_difference_needs_both_species_and_the_photo(first, second, photo, expected):
    typical = learn_typical([SIZE], [[{"size": value} for value in values] for values in (first, second)])
    assert differences([SIZE], typical, (0, 1), {"size": photo}) == expected
