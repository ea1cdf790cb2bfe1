import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_erosion, map_coordinates
from skimage.feature import local_binary_pattern

from barkid import as_feature
from barkid_plugins.descriptors.clbp import Clbp
from barkid_plugins.descriptors.hue import Hue
from barkid_plugins.descriptors.lbp import Lbp
from barkid_plugins.descriptors.lcolbp import Lcolbp

ANGLES = np.arange(8) * np.pi / 4


def noise(height=70, width=61, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def grey_of(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def blocks(descriptor, image, mask=None):
    mask = np.ones(image.shape[:2], dtype=bool) if mask is None else mask
    return {name: rows[0] for name, rows in as_feature(descriptor.describe(image, mask)).split().items()}


def histogram(codes, bins):
    return np.bincount(codes.astype(int).ravel(), minlength=bins) / codes.size


def holed_mask():
    mask = np.ones((70, 61), dtype=bool)
    mask[20:30, 25:40] = mask[:, :4] = False
    return mask


def centres(mask, reach):
    return np.nonzero(binary_erosion(mask, np.ones((2 * reach + 1,) * 2)))


def differences(grey, rows, columns, radius):
    points = [rows - radius * np.sin(ANGLES)[:, None], columns + radius * np.cos(ANGLES)[:, None]]
    return (map_coordinates(grey.astype(float), np.round(points, 12), order=1) - grey[rows, columns]).round(9)


def uniform(bits):
    return np.where((bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2, bits.sum(axis=0), 9)


@pytest.mark.parametrize(("mapping", "method", "bins"), [("plain", "default", 256), ("riu2", "uniform", 10)])
@pytest.mark.parametrize("radius", [1, 2, 3, 5])
def test_lbp_agrees_with_scikit_image_up_to_ties(mapping, method, bins, radius):
    image = cv2.blur(noise(), (2, 2))
    grey = grey_of(image)
    rows, columns = centres(np.ones(grey.shape), radius)
    expected = histogram(local_binary_pattern(grey, 8, radius, method)[rows, columns], bins)
    # scikit-image rounds the circle to five decimals, so a neighbour this close can go either way.
    ties = (np.abs(differences(grey, rows, columns, radius)[1::2]) < 2e-3).any(axis=0).mean()
    ours = blocks(Lbp(radii=(radius,), mapping=mapping), image)[f"r{radius}"]
    assert ties < 0.005
    assert np.abs(ours - expected).sum() <= 2 * ties + 1e-6


def test_in_a_flat_photo_every_neighbour_is_as_bright_as_its_centre():
    for level in (1, 77, 255):
        for counts in blocks(Lbp(), np.full((20, 20, 3), level, dtype=np.uint8)).values():
            assert counts[255] == 1


def test_riu2_stays_the_same_as_the_photo_turns():
    upright, turned = (blocks(Lbp(mapping="riu2"), image) for image in (noise(), np.rot90(noise())))
    for name in upright:
        np.testing.assert_allclose(upright[name], turned[name], atol=1e-3)


@pytest.mark.parametrize("radius", [1, 3, 5])
def test_clbp_follows_its_formula(radius):
    image, mask = noise(), holed_mask()
    grey = grey_of(image)
    rows, columns = centres(mask, radius)
    steps = differences(grey, rows, columns, radius)
    expected = {
        f"r{radius}-centre": histogram(grey[rows, columns] >= grey[mask].mean(), 2),
        f"r{radius}-sign": histogram(uniform(steps >= 0), 10),
        f"r{radius}-magnitude": histogram(uniform(np.abs(steps) >= np.abs(steps).mean()), 10),
    }
    ours = blocks(Clbp(radii=(radius,)), image, mask)
    assert list(ours) == list(expected)
    for name in ours:
        np.testing.assert_allclose(ours[name], expected[name], atol=1e-6)


@pytest.mark.parametrize(("radius", "threshold", "gap"), [(1, 0, 1), (3, 0, 1), (5, 0, 1), (2, 9, 3)])
@pytest.mark.parametrize("channel", ["grey", "a"])
@pytest.mark.parametrize("extremes", [False, True])
def test_lcolbp_follows_its_formula(radius, threshold, gap, channel, extremes):
    image, mask = noise() // 128 * 255 if extremes else noise(), holed_mask()
    plane = grey_of(image) if channel == "grey" else cv2.cvtColor(image, cv2.COLOR_RGB2Lab)[..., 1]
    plane = plane.astype(int)
    rows, columns = centres(mask, radius + gap)
    g, far = (
        [plane[rows - round(r * np.sin(angle)), columns + round(r * np.cos(angle))] for angle in ANGLES] * 2
        for r in (radius, radius + gap)
    )
    c = plane[rows, columns]
    bits = {
        "cr0": lambda i: g[2 * i] >= g[2 * i + 2],
        "cr1": lambda i: g[2 * i + 1] >= g[2 * i + 3],
        "cs": lambda i: g[i] - g[i + 4] > threshold,
        "xcs": lambda i: g[i] - g[i + 4] + c + (g[i] - c) * (g[i + 4] - c) >= 0,
        "fp": lambda i: abs(g[i] - far[i + 1]) - abs(g[i + 4] - far[i + 5]) >= threshold,
    }
    descriptor = Lcolbp(radii=(7, radius), channels=("b", channel), threshold=threshold, ring_gap=gap)
    ours = blocks(descriptor, image, mask)
    for name, bit in bits.items():
        expected = histogram(sum(bit(i) * 2**i for i in range(4)), 16)
        np.testing.assert_allclose(ours[f"{channel}-r{radius}-{name}"], expected, atol=1e-7)


@pytest.mark.parametrize(("bins", "green", "blue"), [(180, 60, 120), (30, 10, 20), (256, 85, 171)])
def test_hue_counts_the_pixels_in_the_mask(bins, green, blue):
    image = np.array([[[200, 0, 0], [0, 90, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]]], dtype=np.uint8)
    expected = np.zeros(bins)
    expected[[0, green, blue]] = 0.25, 0.5, 0.25
    mask = np.array([[True, True, True, True, False]])
    np.testing.assert_array_equal(Hue(bins=bins).describe(image, mask), expected)


@pytest.mark.parametrize(
    ("descriptor", "length"), [(Lbp(), 768), (Clbp(), 66), (Lcolbp(), 240), (Hue(), 180)], ids=str
)
@given(height=st.integers(1, 60), width=st.integers(1, 60), kept=st.sampled_from([0, 0.5, 0.995, 1]))
def test_pixels_outside_the_mask_change_nothing(descriptor, length, height, width, kept):
    image, mask = noise(height, width), np.random.default_rng(2).random((height, width)) < kept
    other = np.where(mask[..., None], image, noise(height, width, seed=1))
    first, second = (np.hstack(list(blocks(descriptor, each, mask).values())) for each in (image, other))
    assert first.shape == (length,)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("cls", "wrong"),
    [
        (Lbp, {"radii": ()}),
        (Clbp, {"radii": (0,)}),
        (Lcolbp, {"radii": (1, 1)}),
        (Lcolbp, {"channels": ()}),
        (Hue, {"bins": 100}),
    ],
)
def test_a_wrong_parameter_is_named(cls, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        cls(**wrong)
