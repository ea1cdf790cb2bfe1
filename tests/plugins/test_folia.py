import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from barkid_plugins.descriptors._outline import Outline
from barkid_plugins.descriptors.folia import Folia

AROUND = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
KITE = np.array([-1, -0.4 + 0.5j, 1, -0.4 - 0.5j])  # widest at 30% of its length
STALK = np.array([-0.015j, 0.015j, 0.8 + 0.015j, 0.8 - 0.015j])


def drawn(*polygons, degrees=0, scale=200):
    mask = np.zeros((4 * scale, 4 * scale), dtype=np.uint8)
    for polygon in polygons:
        points = polygon * scale * np.exp(1j * np.radians(degrees)) + 2 * scale * (1 + 1j)
        cv2.fillPoly(mask, [np.rint(np.column_stack([points.real, points.imag])).astype(np.int32)], 1)
    return mask.view(bool)


def measured(mask, **parameters):
    blocks = Folia(**parameters).describe(np.zeros((*mask.shape, 3), dtype=np.uint8), mask)
    return {name: block.item() for name, block in blocks.items()}


def ellipse(width, ripple=0):
    return (np.cos(AROUND) + 1j * width * np.sin(AROUND)) * (1 + ripple)


@pytest.mark.parametrize("degrees", [0, 17, 90, 135, 200])
@pytest.mark.parametrize("scale", [120, 240])
def test_a_kite_has_its_known_proportions_at_any_angle_and_size(degrees, scale):
    leaf = measured(drawn(KITE, degrees=degrees, scale=scale))
    assert leaf["width_over_length"] == pytest.approx(0.5, abs=0.02)
    assert leaf["widest_at"] == pytest.approx(0.3, abs=0.03)
    assert leaf["fullness"] == pytest.approx(0.5, abs=0.03)
    assert leaf["base_angle"] == pytest.approx(2 * np.degrees(np.arctan(0.5 / 0.6)), abs=4)
    assert leaf["apex_angle"] == pytest.approx(2 * np.degrees(np.arctan(0.5 / 1.4)), abs=4)
    assert leaf["apex_near_angle"] == pytest.approx(leaf["apex_angle"], abs=5)
    assert (leaf["lobes"], leaf["small_teeth"]) == (1, 0)


def test_an_ellipse_is_entire_and_symmetric():
    leaf = measured(drawn(ellipse(0.4), degrees=30))
    assert leaf["width_over_length"] == pytest.approx(0.4, abs=0.01)
    assert leaf["fullness"] == pytest.approx(np.pi / 4, abs=0.02)
    assert leaf["solidity"] == pytest.approx(1, abs=0.02)
    assert leaf["asymmetry"] < 0.03
    assert leaf["fine_teeth"] == leaf["small_teeth"] == leaf["large_concave"] == 0


def test_the_petiole_shows_which_end_is_the_base():
    obovate = drawn(KITE, 0.95 + STALK, degrees=70)
    leaf = measured(obovate, petiole=True)
    assert leaf["widest_at"] == pytest.approx(0.7, abs=0.05)
    assert leaf["base_angle"] < leaf["apex_angle"]


def test_a_heart_has_a_notched_base_and_one_lobe():
    half = np.array([-0.6, -0.9 + 0.2j, -0.9 + 0.5j, -0.5 + 0.75j, 0.1 + 0.6j])
    leaf = measured(drawn(np.concatenate([half, [1.1], half[:0:-1].conj()]), degrees=50))
    assert leaf["base_depth"] == pytest.approx(0.15, abs=0.02)
    assert leaf["base_near_angle"] == pytest.approx(360 - 2 * np.degrees(np.arctan(0.2 / 0.3)), abs=10)
    assert leaf["lobes"] == 1


@pytest.mark.parametrize("lobes", [3, 5, 7])
def test_lobes_are_counted(lobes):
    star = np.exp(1j * AROUND) * (0.7 + 0.3 * np.cos(lobes * AROUND))
    assert measured(drawn(star, -0.35 - STALK, degrees=25), petiole=True)["lobes"] == lobes


@pytest.mark.parametrize("teeth", [20, 45])
def test_teeth_are_counted_and_sized(teeth):
    low, high = (measured(drawn(ellipse(0.8, height * np.cos(teeth * AROUND)))) for height in (0.02, 0.04))
    assert low["small_teeth"] == high["small_teeth"] == teeth
    assert high["small_tooth_size"] > 1.3 * low["small_tooth_size"]
    assert high["lobes"] == 1


def test_saw_teeth_lean_towards_the_end_that_they_point_at():
    saw = 0.06 * (15 * np.minimum(AROUND, 2 * np.pi - AROUND) / np.pi % 1)  # points at the negative end
    lean = [
        measured(drawn(ellipse(0.6, saw), side * (0.95 + STALK)), petiole=True)["fine_tooth_lean"]
        for side in (1, -1)
    ]
    assert lean[0] > 0.3
    assert lean[1] < -0.3


def test_a_circle_turns_at_one_over_its_radius():
    outline = Outline.of(drawn(ellipse(1), scale=100))
    assert outline.turning(10) == pytest.approx(0.01, rel=0.1)
    assert outline.size == pytest.approx(100 * np.sqrt(np.pi), rel=0.01)


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12))), st.integers(1, 5), st.booleans())
def test_any_mask_gives_the_same_finite_features(cells, zoom, petiole):
    leaf = measured(cells.repeat(zoom, axis=0).repeat(zoom, axis=1), petiole=petiole)
    assert len(leaf) == 60
    assert np.isfinite(list(leaf.values())).all()
