import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from barkid import LocalSet, Stream, Vectors
from barkid_plugins.encoders._kmeans import fit_words, nearest_word
from barkid_plugins.encoders.fisher import Fisher, fit_mixture
from barkid_plugins.encoders.pca import Pca
from barkid_plugins.encoders.vlad import Vlad

CENTRES = np.array([[0, 0, 0], [6, 0, 1], [0, 6, -1]])


def local_set(values):
    return LocalSet(values, np.zeros((len(values), 2)))


def blobs(count, seed=0):
    rng = np.random.default_rng(seed)
    return CENTRES[rng.integers(3, size=count)] + rng.normal(size=(count, 3)) * [1, 1, 0.5]


def photos():
    return Stream.of([local_set(blobs(100, seed)) for seed in range(20)])


def test_words_are_the_clusters_and_the_nearest_is_found():
    samples = blobs(2000)
    words = fit_words(samples, 3, seed=0)
    assert cdist(CENTRES, words).min(axis=1).max() < 0.2
    np.testing.assert_array_equal(nearest_word(samples, words), cdist(samples, words).argmin(axis=1))


def test_fisher_learns_the_mixture_and_equals_scikit_images():
    state = Fisher(words=3).fit(photos())
    assert cdist(CENTRES, state["means"]).min(axis=1).max() < 0.2
    np.testing.assert_allclose(state["variances"], [[1, 1, 0.25]] * 3, rtol=0.2)
    mixture = GaussianMixture(3, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        state[name].astype(float) for name in ("weights", "means", "variances")
    )
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    points = 1.3 * blobs(2500, seed=99)
    # scikit-image also has the weights' gradients, and the opposite sign for the spreads'.
    expected = fisher_vector(points, mixture, improved=True)[3:] * np.repeat([1, -1], 9)
    encoded = Fisher(words=3).encode(local_set(points), state).values[0]
    np.testing.assert_allclose(encoded, expected / np.linalg.norm(expected), atol=1e-4)


@pytest.mark.filterwarnings("ignore:Best performing initialization")
def test_the_mixture_is_scikit_learns():
    rng = np.random.default_rng(0)
    samples = (rng.normal(size=(3000, 5)) * rng.uniform(0.5, 2, 5) + rng.integers(3, size=(3000, 1))).astype(
        np.float32
    )
    start = {
        "weights_init": np.full(4, 0.25),
        "means_init": samples[:4],
        "precisions_init": np.full((4, 5), 0.5),
    }
    theirs = GaussianMixture(4, covariance_type="diag", reg_covar=0.01, max_iter=15, tol=0, **start).fit(
        samples
    )
    ours = fit_mixture(samples, samples[:4], variance=2, floor=0.01)
    for found, expected in zip(ours, (theirs.weights_, theirs.means_, theirs.covariances_), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_vlad_adds_up_residuals_by_word():
    state = {"words": np.array([[0, 0], [10, 10], [50, 50]], np.float32)}
    encoded = Vlad(words=3).encode(local_set([[1, 0], [3, -1], [10, 1 + 10], [0, 10 + 2]]), state)
    np.testing.assert_allclose(
        encoded.values[0], np.array([2, -1, -(10**0.5), 3**0.5, 0, 0]) / 18**0.5, atol=1e-6
    )


@pytest.mark.parametrize("length", [12, 1200])
@pytest.mark.parametrize("whiten", [0, 1])
def test_pca_equals_scikit_learns(length, whiten):
    values = 3 + np.random.default_rng(0).normal(size=(60, length)) * 0.6 ** np.arange(length)
    encoder = Pca(components=4, whiten=whiten)
    projected = encoder.encode(Vectors(values), encoder.fit(Stream.of(Vectors(values)))).values
    np.testing.assert_allclose(
        projected, PCA(4, whiten=bool(whiten), svd_solver="full").fit_transform(values), atol=2e-3
    )


@pytest.mark.parametrize("training", [np.zeros((0, 3)), blobs(2), np.zeros((50, 3)), np.full((50, 3), 90)])
@pytest.mark.parametrize(
    ("encoder", "length"), [(Fisher(words=4), 24), (Vlad(words=4), 12), (Pca(whiten=1), 3)]
)
def test_few_flat_or_no_samples_still_give_finite_vectors_of_the_full_length(training, encoder, length):
    state = encoder.fit(Stream.of([local_set(training)]))
    for points in (blobs(5), training, np.zeros((0, 3))):
        values = encoder.encode(local_set(points), state).values
        assert values.shape[1] == length
        assert np.isfinite(values).all()
