import cv2
import numpy as np
import pytest
from PIL import Image

import barkid
from barkid_plugins.descriptors.contour import Contour
from barkid_plugins.descriptors.steered_sift import SteeredSift


def drawn_leaf(angle=0.0, size=120, lobes=5, mirrored=False):
    """A lobed, lopsided leaf and its mask. With five lobes it has slanting veins; any other is spotted."""
    y, x = np.mgrid[-180:180, -180:180]
    z = (x + 1j * y) * np.exp(-1j * np.radians(angle)) / size
    z = z.conj() if mirrored else z
    mask = abs(z) < 0.8 + 0.15 * np.cos(lobes * np.angle(z)) + 0.1 * np.sin(2 * np.angle(z) + 1)
    veins = np.sin(30 * (z.real - abs(z.imag))) if lobes == 5 else np.sin(20 * z.real) * np.sin(20 * z.imag)
    grey = 130 + 50 * veins
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8), mask


def distance(descriptor, first, second):
    """How far the points of one leaf lie from their nearest points in another, on average."""
    ours, theirs = (descriptor.describe(*leaf).values for leaf in (first, second))
    return np.mean([match.distance for match in cv2.BFMatcher().match(ours[::10].copy(), theirs)])


@pytest.mark.parametrize(
    "descriptor", [Contour(), SteeredSift(diameter=160, step=1)], ids=["contour", "sift"]
)
@pytest.mark.parametrize(
    "change", [{"angle": 37}, {"angle": 200}, {"size": 160}, {"mirrored": True}], ids=str
)
def test_angle_size_and_handedness_count_far_less_than_shape(descriptor, change):
    leaf = drawn_leaf()
    assert distance(descriptor, leaf, drawn_leaf(**change)) < 0.6 * distance(
        descriptor, leaf, drawn_leaf(lobes=3)
    )


def test_the_contour_of_a_disc_has_the_angles_of_a_circle():
    disc = np.hypot(*np.mgrid[-200:200, -200:200]) < 180
    points = Contour(reaches=(0.5, 1.0), points=16).describe(np.zeros((400, 400, 3), np.uint8), disc)
    # An arc of r radii turns by r radians, and its chord is 2 sin(r / 2) radii long.
    arcs = np.array([0.5, 1.0])
    expected = [*np.sqrt(arcs), *(4 * np.sin(arcs / 2) / arcs), 2, 1, 0, 0]
    np.testing.assert_allclose(points.values, np.tile(expected, (32, 1)), atol=0.04)
    np.testing.assert_allclose(np.hypot(*(points.positions - 0.5).T), 0.45, atol=0.01)


def test_the_contour_can_leave_out_the_petiole():
    image, mask = drawn_leaf()
    mask[180:, 178:183] = True
    assert Contour().describe(image, mask).positions[:, 1].max() > 0.98
    assert Contour(petiole=False).describe(image, mask).positions[:, 1].max() < 0.85


def test_a_photo_used_whole_has_gradients_but_no_outline():
    image, mask = drawn_leaf()
    whole = np.ones_like(mask)
    assert Contour().describe(image, whole).values.shape == (0, 26)
    assert SteeredSift().describe(image, whole).values.any()
    assert SteeredSift().describe(np.full_like(image, 200), whole).values.max() < 0.01


def test_steered_sift_faces_the_gradient():
    y, x = np.mgrid[:100, :100]
    for ramp in (2 * x, 2 * y, x + y, 200 - 2 * x):
        image = np.repeat(ramp[..., None], 3, axis=2).astype(np.uint8)
        points = SteeredSift(diameter=141, scales=(1.0,)).describe(image, np.ones((100, 100), dtype=bool))
        energy = np.square(points.values).reshape(-1, 8).sum(axis=0)
        assert energy[0] > 0.75 * energy.sum()
        assert energy[1] == pytest.approx(energy[7], rel=0.1)


def test_steered_sift_puts_its_points_on_the_region():
    image, _ = drawn_leaf()
    mask = np.zeros((360, 360), dtype=bool)
    mask[36:108, 180:324] = True
    positions = SteeredSift().describe(image, mask).positions
    np.testing.assert_allclose(
        [positions.min(axis=0), positions.max(axis=0)], [[0.5, 0.1], [0.9, 0.3]], atol=0.025
    )


def test_the_leaf_recipe_names_turned_leaves_with_a_small_model(shared, tmp_path):
    photos = barkid.read_data(shared / "flavia/manifest.csv").photos
    species = sorted({photo.species for photo in photos})[:6]
    each = {name: [p.source for p in photos if p.species == name and p.split == "train"] for name in species}
    rows = [f"{path},{name}" for name, paths in each.items() for path in paths[:5]]
    (tmp_path / "few.csv").write_text("\n".join(["path,species", *rows]))
    model = barkid.train(tmp_path / "few.csv", recipe="leaf")
    for name, paths in each.items():
        with Image.open(paths[6]) as scan:
            turned = scan.convert("RGB").rotate(125, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
        assert model.identify(turned).candidates[0].species == name
    assert len(model.to_bytes()) < 600_000  # over half is the novelty test, as these scans are grey
