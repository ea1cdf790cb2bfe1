import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab

from barkid import as_feature
from barkid_plugins.descriptors import _cells
from barkid_plugins.descriptors.dense_sift import DenseSift
from barkid_plugins.descriptors.hue import Hue
from barkid_plugins.descriptors.local_colour import LocalColour
from barkid_plugins.descriptors.overview import Overview
from barkid_plugins.descriptors.pyramid import Pyramid


def texture(height=64, width=80, seed=0):
    noise = np.random.default_rng(seed).uniform(0, 255, (height, width, 3))
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2.5), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def whole(descriptor, image):
    return as_feature(descriptor.describe(np.ascontiguousarray(image), np.ones(image.shape[:2], bool)))


def test_dense_sift_points_match_opencvs_at_the_same_places():
    image = texture(96, 120)
    ours = whole(DenseSift(scales=(1.0,), cell=6, floor=1e-6), image)
    # OpenCV's cells are 1.5 times a keypoint's size, and its pixel centres are whole numbers.
    points = [cv2.KeyPoint(x, y, 4, 0) for x, y in (ours.positions * [120, 96] - 0.5).tolist()]
    theirs = cv2.SIFT_create(sigma=0.6).compute(image[..., ::-1], points)[1]
    theirs = theirs.reshape(-1, 16, 8)[..., -np.arange(8)].reshape(
        -1, 128
    )  # its directions turn the other way
    theirs = np.sqrt(theirs / theirs.sum(axis=1, keepdims=True))
    likeness = ours.values @ theirs.T
    np.testing.assert_array_equal(likeness.argmax(axis=1), np.arange(len(points)))
    assert likeness.diagonal().mean() > 0.95


@pytest.mark.parametrize(
    ("across", "down", "shares"),
    [(2, 0, {0: 2}), (0, -2, {6: 2}), (-2, 2, {3: 8**0.5}), (2, 1, {0: 1, 1: 2**0.5})],
)
def test_a_ramp_is_shared_between_its_two_nearest_directions(across, down, shares):
    y, x = np.mgrid[-14:14, -14:14]
    image = np.repeat((128 + across * x + down * y).astype(np.uint8)[..., None], 3, axis=2)
    cell = np.array([shares.get(direction, 0) for direction in range(8)])
    middle = whole(DenseSift(scales=(1.0,), floor=0.5), image).values[4]
    np.testing.assert_allclose(middle, np.tile(np.sqrt(cell / (16 * (cell.sum() + 0.5))), 16), atol=1e-6)


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud])
@pytest.mark.parametrize("options", [{}, {"colour": True, "span": 3}])
def test_reflect_gives_the_same_set_for_a_reflected_photo(turn, options):
    def gap(reflect):
        descriptor = DenseSift(scales=(1.0, 0.5), reflect=reflect, **options)
        return cdist(whole(descriptor, texture()).values, whole(descriptor, turn(texture())).values).min(
            axis=1
        )

    assert gap(True).max() < 0.01 < gap(False).min()


def test_bands_leave_no_seams(monkeypatch):
    descriptor = DenseSift(colour=True)
    at_once = whole(descriptor, texture()).values
    monkeypatch.setattr(_cells, "_PIXELS_A_BAND", 1000)
    np.testing.assert_allclose(whole(descriptor, texture()).values, at_once, atol=1e-6)


def test_colour_tells_red_spots_from_blue_ones_of_the_same_grey():
    def mean_cell(spot):
        image = np.full((40, 40, 3), 100, np.uint8)
        image[2::8, 2::8] = spot
        return whole(DenseSift(scales=(1.0,), span=1, colour=True), image).values.mean(axis=0)

    red, blue = mean_cell((159, 70, 100)), mean_cell((100, 80, 203))
    assert red[:10].max() < 0.1
    assert red[10:12].min() > 1.5 * blue[10:12].max()
    assert blue[12:].min() > 1.5 * red[12:].max()


def test_local_colour_is_the_mean_and_spread_of_lab_under_a_tent():
    image = texture(16, 24)
    points = whole(LocalColour(scales=(1.0,), cell=8, span=1), image)
    tent = 8 - np.abs(np.arange(16) - 7.5)
    weights, lab = np.outer(tent, tent).ravel(), rgb2lab(image[:, 8:]).reshape(-1, 3)
    mean = np.average(lab, axis=0, weights=weights)
    spread = np.sqrt(np.average((lab - mean) ** 2, axis=0, weights=weights))
    np.testing.assert_allclose(points.values[1], [*mean - [50.2, 0, 0], *spread], atol=0.3)
    np.testing.assert_allclose(points.positions, [[1 / 3, 0.5], [2 / 3, 0.5]])


@pytest.mark.parametrize("descriptor", [LocalColour(even_exposure=True), DenseSift(colour=True), Overview()])
def test_exposure_does_not_count(descriptor):
    bright = texture() // 3 * 3
    np.testing.assert_allclose(
        whole(descriptor, bright // 3 * 2).values,
        whole(descriptor, bright).values,
        atol=0.3 if isinstance(descriptor, LocalColour) else 0.05,
    )


def test_overview_of_a_flat_colour_and_of_one_with_a_rough_half():
    flat = np.full((96, 96, 3), (148, 128, 108), np.uint8)
    blocks = whole(Overview(), flat).split()
    np.testing.assert_allclose(blocks["colour"][0], np.tile(np.arcsinh([13.17, 1, 1.5]), 3), atol=1e-3)
    np.testing.assert_allclose(blocks["contrast-0"], np.log(0.3), atol=1e-3)
    flat[:24, ::2] += 20
    flat[:24, 1::2] -= 20
    grey = whole(Overview(), flat).split()["contrast-0"][0, ::3]
    np.testing.assert_allclose(grey, np.log([0.3, 0.3, 20.3]), atol=1e-2)


def test_overview_finds_no_structure_in_shading_and_noise():
    def structure(image):
        return np.exp(whole(Overview(), image).split()["structure"].item())

    blank = np.linspace(90, 130, 96)[:, None] + np.random.default_rng(0).normal(0, 8, (96, 96, 3))
    assert structure(blank.astype(np.uint8)) == pytest.approx(0.02)
    assert structure(texture()) > 10


def test_a_pyramid_of_vectors_is_the_descriptor_on_each_level():
    image = texture()
    levels = [image, cv2.resize(image, (40, 32), interpolation=cv2.INTER_AREA)]
    pyramid = whole(Pyramid(descriptor=Hue(), scales=(1.0, 0.5)), image)
    np.testing.assert_array_equal(pyramid.values, np.hstack([whole(Hue(), level).values for level in levels]))
    assert {name[:2] for name in pyramid.blocks} == {"0-", "1-"}


def test_a_pyramid_of_sets_is_one_set():
    pyramid = Pyramid(descriptor=DenseSift(scales=(1.0,)), scales=(1.0, 0.5))
    assert pyramid.gives == "set"
    assert whole(pyramid, texture()).values.shape == (12 * 16 + 4 * 6, 128)


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(1, 70), st.floats(0, 1))
def test_pixels_outside_the_mask_never_count(height, width, share):
    image, other = texture(height, width), texture(height, width, seed=1)
    mask = np.indices((height, width)).sum(axis=0) < share * (height + width)
    for descriptor in (
        DenseSift(),
        DenseSift(colour=True, reflect=True),
        LocalColour(),
        Overview(),
        Pyramid(),
    ):
        first, second = (
            as_feature(descriptor.describe(each, mask)).values
            for each in (image, np.where(mask[..., None], image, other))
        )
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(first, second)
