import colorsys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import barkid
from barkid.photos.loader import decode, read_content
from barkid_plugins.segmenters.hsv_range import HsvRange
from barkid_plugins.segmenters.lab_threshold import LabThreshold
from barkid_plugins.segmenters.leaf import Leaf
from barkid_plugins.segmenters.trunk import Trunk

GREEN = (60, 110, 40)


def load(path):
    return decode(read_content(path, str(path)), str(path), 500).pixels


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def ellipse(x, y, half_width, half_height):
    rows, columns = np.mgrid[:300, :240]
    return np.hypot((columns - x) / half_width, (rows - y) / half_height) < 1


def stalk(top, bottom):
    mask = np.zeros((300, 240), dtype=bool)
    mask[top:bottom, 118:123] = True
    return mask


def on_paper(leaf, paper, colour=GREEN):
    """The leaf on unevenly lit paper, casting a shadow."""
    light = np.linspace(0.85, 1, 240) * np.where(np.roll(leaf, (8, 8), (0, 1)), 0.75, 1)
    return np.where(leaf[..., None], colour, light[..., None] * paper).astype(np.uint8)


def texture(colour, spread, grain, seed):
    noise = np.random.default_rng(seed).normal(size=(300 // grain, 240 // grain, len(spread)))
    noise = cv2.resize(noise, (240, 300)).reshape(300, 240, -1)
    return (colour + noise * spread).clip(0, 255).astype(np.uint8)


BLADE = ellipse(120, 120, 60, 90)
BARK = texture((130, 115, 100), [30], 2, seed=0)
SCENERY = texture((90, 130, 70), [35, 35, 35], 12, seed=1)


@pytest.mark.parametrize(
    "paper", [(255, 255, 255), (240, 80, 140), (70, 110, 220), (160, 160, 160), (5, 5, 5)]
)
def test_leaf_is_found_on_any_paper_without_its_shadow_or_petiole(paper):
    assert overlap(Leaf().segment(on_paper(BLADE | stalk(200, 280), paper)), BLADE) > 0.98


def test_leaf_is_found_in_a_grey_scan():
    scan = np.where(BLADE[..., None], np.uint8([190] * 3), np.uint8(255))
    assert overlap(Leaf().segment(scan), BLADE) > 0.99


def test_the_petiole_stays_when_asked_for():
    photo = on_paper(BLADE | stalk(200, 280), (255, 255, 255))
    assert Leaf(petiole=True).segment(photo)[220:280, 120].all()
    assert not Leaf().segment(photo)[220:].any()


def test_a_compound_leaf_loses_only_its_petiole():
    leaflets = np.any([ellipse(x, y, 42, 16) for x in (78, 162) for y in (50, 110, 170)], axis=0)
    mask = Leaf().segment(on_paper(leaflets | stalk(50, 280), (255, 255, 255)))
    assert mask[leaflets].mean() > 0.99
    assert mask[50:170, 120].all()
    assert not mask[200:].any()


def test_a_glint_is_leaf_and_a_hole_is_not():
    photo = on_paper(BLADE, (240, 80, 140))
    photo[ellipse(120, 80, 8, 8)] = photo[5, 120]
    photo[ellipse(120, 150, 8, 8)] = (215, 105, 135)
    mask = Leaf().segment(photo)
    assert not mask[80, 120]
    assert mask[150, 120]


def test_the_central_leaf_of_a_natural_photo_is_the_same_on_every_thread():
    leaf = ellipse(120, 150, 55, 85)
    photo = np.where(leaf[..., None], texture((200, 190, 40), [8], 4, seed=2), SCENERY)
    with ThreadPoolExecutor(2) as pool:
        masks = list(pool.map(Leaf().segment, [photo] * 3))
    assert overlap(masks[0], leaf) > 0.93
    assert all((mask == masks[0]).all() for mask in masks)
    assert Leaf(natural="whole").segment(photo).all()


def test_blank_paper_has_no_leaf():
    assert not Leaf().segment(on_paper(np.zeros_like(BLADE), (250, 250, 240))).any()


@pytest.mark.parametrize(
    ("width", "offset", "slant"), [(70, 0, 0), (120, 30, 0.15), (160, -15, -0.1), (70, 55, 0)]
)
def test_trunk_is_cut_from_its_scenery(width, offset, slant):
    y, x = np.mgrid[-150:150, -120:120]
    trunk = abs(x - offset - slant * y) < width / 2
    mask = Trunk().segment(np.where(trunk[..., None], BARK, SCENERY))
    assert overlap(mask, trunk) > 0.85
    assert trunk[mask].mean() > 0.99


def test_trunk_keeps_the_side_that_reaches_the_frame():
    mask = Trunk().segment(np.hstack([BARK[:, :170], SCENERY[:, 170:]]))
    assert mask[:, :155].all()
    assert not mask[:, 172:].any()


def test_trunk_leaves_shaded_bark_whole():
    shading = np.sin(np.linspace(0.3, 2.6, 240))[:, None]
    assert Trunk().segment((BARK * shading).astype(np.uint8)).all()


SWATCHES = {
    "green": GREEN,
    "dark green": (15, 35, 10),
    "cream": (250, 248, 235),
    "sky": (40, 110, 250),
    "red": (230, 20, 30),
    "pink": (240, 150, 200),
}


@pytest.mark.parametrize(
    ("segmenter", "kept"),
    [
        (LabThreshold(preset="leaf-scan"), {"green", "dark green"}),
        (LabThreshold(preset="leaf", box=False), {"green", "cream"}),
        (LabThreshold(preset="flower"), {"red", "pink"}),
        (LabThreshold(preset="flower", b=(-128, 0)), {"sky", "pink"}),
        (HsvRange(), {"green", "dark green"}),
        (HsvRange(hue=(320, 20)), {"red", "pink"}),
    ],
)
def test_thresholds_keep_the_colours_they_name(segmenter, kept):
    mask = segmenter.segment(np.uint8([list(SWATCHES.values())]))
    assert {name for name, inside in zip(SWATCHES, mask[0], strict=True) if inside} == kept


def test_the_leaf_preset_crops_and_the_others_mask():
    photo = np.where(BLADE[..., None], np.uint8(GREEN), np.uint8(SWATCHES["sky"]))
    assert LabThreshold(preset="leaf").segment(photo).sum() == 119 * 179
    assert (LabThreshold(preset="leaf-scan").segment(photo) == BLADE).all()
    assert [LabThreshold(preset=name).crop for name in ("leaf", "leaf-scan", "flower")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("preset", ["leaf", "leaf-scan", "flower"])
def test_a_grey_photo_cannot_be_segmented_by_colour(preset):
    grey = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    assert not LabThreshold(preset=preset).segment(grey).any()


@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(0, 359), st.integers(0, 359))
def test_hue_ranges_agree_with_colorsys(colour, start, end):
    start, end = start + 0.013, end + 0.017  # no 8-bit colour has these hues, so rounding cannot matter
    hue = 360 * colorsys.rgb_to_hsv(*colour)[0]
    mask = HsvRange(hue=(start, end), saturation=(0, 1), value=(0, 1)).segment(np.uint8([[colour]]))
    assert mask.item() == ((hue - start) % 360 <= (end - start) % 360)


@pytest.mark.parametrize(
    ("segmenter", "problem"),
    [
        ({"use": "lab-threshold", "a": [20, -20]}, "lower end first"),
        ({"use": "hsv-range", "value": [0, 255]}, "between 0 and 1"),
    ],
)
def test_a_wrong_range_is_refused(segmenter, problem):
    with pytest.raises(barkid.RecipeError, match=problem):
        barkid.load_recipe({"extends": "lcolbp", "segmenter": segmenter})


@given(arrays(np.uint8, st.tuples(st.integers(1, 70), st.integers(1, 70), st.just(3))))
def test_any_image_gets_a_mask_of_its_shape(image):
    image.flags.writeable = False
    for segmenter in (Trunk(), Leaf(), LabThreshold(preset="leaf"), HsvRange()):
        mask = segmenter.segment(image)
        assert (mask.shape, mask.dtype) == (image.shape[:2], bool)


def test_leaf_matches_the_drawn_masks(shared):
    scores = [
        overlap(Leaf().segment(load(path)), load(path.with_name(f"{path.stem}-mask.png"))[..., 0] > 127)
        for path in sorted((shared / "leaf-masks").glob("*.jpg"))
    ]
    assert len(scores) == 60
    assert np.mean(scores) >= 0.93


def test_trunk_drops_the_wood_round_the_birch(shared):
    mask = Trunk().segment(load(shared / "phone-photo.jpg"))
    kept = mask.mean(axis=0)
    across = (np.arange(len(kept)) + 0.5) / len(kept)
    assert kept[(across > 0.35) & (across < 0.6)].min() > 0.95
    assert kept[(across < 0.2) | (across > 0.85)].max() == 0


def test_trunk_leaves_photos_of_bark_alone(shared):
    paths = sorted((shared / "bark101").glob("*/*/*.jpg"))[::25]
    assert np.mean([Trunk().segment(load(path)).all() for path in paths]) > 0.95
