import runpy
from functools import cache, reduce
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from barkid_plugins.descriptors import _kdes_basis, kdes
from barkid_plugins.descriptors.kdes import Kdes

reference = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "alternatives" / "kdes_formula.py"))
)

each_attribute = pytest.mark.parametrize("attribute", ["gradient", "lbp", "rgb"])


@pytest.fixture(scope="module")
def image():
    """Strong noise, noise so faint that the weights' norm is clamped, and a flat band."""
    pixels = np.random.default_rng(0).integers(0, 256, (43, 70, 3), dtype=np.uint8)
    pixels[:, 24:] //= 32
    pixels[:, 46:] = 200
    return pixels


def whole(image):
    return np.ones(image.shape[:2], dtype=bool)


def test_gradient_eigenvalues_are_those_of_the_published_settings():
    values = Kdes().basis.eigenvalues
    assert len(values) == 200
    assert values[[0, 1, 2, 3, 4, 199]] == pytest.approx(
        [87.2022, 87.2022, 70.2775, 67.7427, 60.8864, 1.5282], abs=5e-5
    )


@each_attribute
def test_the_basis_holds_unit_eigenvectors_of_the_centred_kernel(attribute):
    attributes, places = (
        reference.gaussian(reference.grid(axes), reference.grid(axes), axes[0].gamma)
        for axes in (reference.ATTRIBUTES[attribute], reference.POSITION)
    )
    vectors, values = reference.eigenvectors(attribute), Kdes(attribute=attribute).basis.eigenvalues
    centred = (vectors - vectors.mean(axis=0)).T.reshape(200, len(attributes), len(places))
    mapped = (attributes @ centred @ places).reshape(200, -1).T
    np.testing.assert_allclose(mapped - mapped.mean(axis=0), vectors * values, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(200), atol=1e-9)


def test_the_basis_has_the_largest_eigenvalues_of_the_whole_matrix():
    axes = (_kdes_basis.Axis(4, gamma=5, low=-1),) * 2 + (_kdes_basis.Axis(5, gamma=3),) * 2
    kernel = reduce(np.kron, [np.exp(-a.gamma * np.subtract.outer(a.points, a.points) ** 2) for a in axes])
    centring = np.eye(400) - 1 / 400
    expected = np.linalg.eigvalsh(centring @ kernel @ centring)[::-1][:100]
    np.testing.assert_allclose(_kdes_basis.centred_basis(axes, 100).eigenvalues, expected, rtol=1e-6)


@each_attribute
@pytest.mark.parametrize("stride", [8, 5])
def test_patches_equal_the_formula(image, attribute, stride):
    expected = reference.formula(image, attribute, reference.eigenvectors(attribute), stride)
    found = Kdes(attribute=attribute, stride=stride).describe(image, whole(image))
    np.testing.assert_allclose(found.values, expected, atol=2e-5)


@each_attribute
def test_another_lapack_gives_the_same_patches(image, attribute, monkeypatch):
    expected = Kdes(attribute=attribute).describe(image, whole(image)).values
    eigh, random = np.linalg.eigh, np.random.default_rng(1)

    def other_eigh(matrix):
        """Solved in a random frame, so rounding, signs and the choice among equal eigenvalues all differ."""
        frame = np.linalg.qr(random.normal(size=matrix.shape))[0]
        values, vectors = eigh(frame.T @ matrix @ frame)
        return values, frame @ vectors

    monkeypatch.setattr(np.linalg, "eigh", other_eigh)
    monkeypatch.setattr(_kdes_basis, "spectrum", cache(_kdes_basis.spectrum.__wrapped__))
    monkeypatch.setattr(kdes, "centred_basis", _kdes_basis.centred_basis.__wrapped__)
    np.testing.assert_allclose(
        Kdes(attribute=attribute).describe(image, whole(image)).values, expected, atol=2e-5
    )


@pytest.mark.parametrize(
    ("attribute", "checksum"), [("gradient", -0.4641), ("lbp", -3.7615), ("rgb", -0.3278)]
)
def test_this_machine_has_the_basis_that_saved_models_expect(attribute, checksum):
    vectors = reference.eigenvectors(attribute)
    assert np.sin(np.arange(vectors.size) ** 1.5) @ vectors.ravel() == pytest.approx(checksum, abs=1e-3)


@each_attribute
def test_only_patches_that_touch_the_mask_are_given_and_the_rest_is_black(image, attribute):
    mask = ~whole(image)
    mask[:10, :8] = True
    found = Kdes(attribute=attribute).describe(image, mask)
    np.testing.assert_allclose(found.positions, [[8 / 70, 8 / 43], [8 / 70, 16 / 43]], rtol=1e-6)
    blackened = Kdes(attribute=attribute).describe(np.where(mask[..., None], image, 0), whole(image))
    np.testing.assert_allclose(found.values, blackened.values[[0, 7]], atol=1e-5)


@pytest.mark.parametrize(("shape", "patches"), [((1, 1), 0), ((15, 300), 0), ((16, 16), 1), ((16, 31), 2)])
def test_a_patch_must_fit_whole(shape, patches):
    image = np.zeros((*shape, 3), dtype=np.uint8)
    assert Kdes().describe(image, whole(image)).values.shape == (patches, 200)
