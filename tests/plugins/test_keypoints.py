import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import barkid
from barkid_plugins.descriptors.kaze import Kaze
from barkid_plugins.descriptors.sift import Sift
from barkid_plugins.descriptors.surf import Surf

each_descriptor = pytest.mark.parametrize(("descriptor", "length"), [(Sift, 128), (Surf, 64), (Kaze, 64)])


def texture(height=96, width=128, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 6, width // 6, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def describe(descriptor, image):
    return descriptor.describe(image, np.ones(image.shape[:2], dtype=bool))


@pytest.mark.parametrize("descriptor", [Sift, Surf, Kaze])
def test_the_strongest_point_is_at_the_strongest_blob(descriptor):
    y, x = np.mgrid[:100, :200]
    blobs = sum(
        height * np.exp(-((x - across) ** 2 + (y - 40) ** 2) / 40)
        for across, height in [(50, 90), (150, 250)]
    )
    found = describe(descriptor(points=1), np.dstack([blobs] * 3).astype(np.uint8))
    np.testing.assert_allclose(found.positions, [[0.75, 0.4]], atol=0.02)


@each_descriptor
def test_fewer_points_are_the_first_of_more(descriptor, length):
    few, many = describe(descriptor(points=10), texture()), describe(descriptor(), texture())
    assert few.values.shape == (10, length)
    assert len(many.values) > 10
    np.testing.assert_array_equal(few.values, many.values[:10])


@each_descriptor
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 300), (64, 64)])
def test_a_flat_photo_has_no_points(descriptor, length, shape):
    assert describe(descriptor(), np.full((*shape, 3), 90, dtype=np.uint8)).values.shape == (0, length)


@pytest.mark.parametrize("descriptor", [Sift, Surf, Kaze])
def test_pixels_outside_the_mask_change_nothing(descriptor):
    mask = np.zeros((96, 128), dtype=bool)
    mask[10:80, 20:90] = True
    one = descriptor().describe(texture(), mask)
    other = descriptor().describe(np.where(mask[..., None], texture(), texture(seed=1)), mask)
    assert len(one.values)
    np.testing.assert_array_equal(one.values, other.values)


def test_sift_gives_opencvs_descriptors():
    _, expected = cv2.SIFT.create().detectAndCompute(cv2.cvtColor(texture(), cv2.COLOR_RGB2GRAY), None)
    assert sorted(describe(Sift(), texture()).values.tolist()) == sorted(expected.tolist())


def test_surf_describes_a_narrow_photo():
    assert len(describe(Surf(), texture(width=36)).values) > 10


def test_surf_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mahotas", None)
    with pytest.raises(barkid.PluginError, match=r"\[surf\].*kaze"):
        Surf().pinned()


def test_kaze_is_found_where_opencv_4_keeps_it(monkeypatch):
    expected = describe(Kaze(), texture()).values
    monkeypatch.setattr(cv2, "KAZE", getattr(cv2, "KAZE", None) or cv2.xfeatures2d.KAZE, raising=False)
    monkeypatch.setattr(cv2, "xfeatures2d", SimpleNamespace())
    np.testing.assert_array_equal(describe(Kaze(), texture()).values, expected)
