"""Descriptors and encoders beside their alternatives, on one thread and the same work."""

from functools import partial

import cv2
import kdes_formula
import numpy as np
from skimage.feature import fisher_vector, local_binary_pattern
from sklearn.mixture import GaussianMixture
from workshop import print_table, quickest

from barkid import Stream
from barkid_plugins.descriptors._gabor import SPREAD, gabor_responses, reach
from barkid_plugins.descriptors.clbp import Clbp
from barkid_plugins.descriptors.dense_sift import DenseSift
from barkid_plugins.descriptors.gabor_words import GaborWords
from barkid_plugins.descriptors.kdes import Kdes
from barkid_plugins.descriptors.lbp import Lbp
from barkid_plugins.descriptors.lcolbp import Lcolbp
from barkid_plugins.encoders.fisher import Fisher
from barkid_plugins.encoders.pca import Pca

SMALL, LARGE, LARGE_FOR_KDES = (224, 224), (1000, 1334), (375, 500)
RADII = (1, 3, 5)


def patterns(descriptor, image, mask):
    def histograms():
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        codes = (local_binary_pattern(grey, 8, radius).astype(np.uint8) for radius in RADII)
        return [np.bincount(each.ravel(), minlength=256) for each in codes]

    return partial(descriptor(radii=RADII).describe, image, mask), histograms


def dense_sift(image, mask):
    sift = DenseSift(scales=(1.0,))
    centres = sift.describe(image, mask).positions * mask.shape[::-1] - 0.5
    size = sift.cell / 1.5  # OpenCV's cells are 1.5 times a keypoint's size
    grid = [cv2.KeyPoint(x, y, size, 0) for x, y in centres.tolist()]
    return partial(sift.describe, image, mask), partial(cv2.SIFT_create().compute, image, grid)


def fisher(image, mask):
    points, pca, encoder = (
        DenseSift(scales=(1.0,)).describe(image, mask),
        Pca(components=48),
        Fisher(words=64),
    )
    short = pca.encode(points, pca.fit(Stream.of([points] * 20)))
    state = encoder.fit(Stream.of([short] * 50))
    mixture = GaussianMixture(encoder.words, covariance_type="diag")
    mixture.weights_, mixture.means_ = state["weights"], state["means"]
    mixture.covariances_, mixture.precisions_cholesky_ = state["variances"], state["variances"] ** -0.5
    return partial(encoder.encode, short, state), partial(fisher_vector, short.values, mixture, improved=True)


def gabor(image, _mask):
    def kernel(wavelength, angle):
        size = (2 * reach(wavelength) + 1,) * 2
        waves, envelope = (
            cv2.getGaborKernel(size, SPREAD * wavelength, angle, period, gamma=1, psi=0, ktype=cv2.CV_32F)
            for period in (wavelength, 1e12)
        )
        return waves / envelope.sum()

    def each_kernel():
        return [sum(cv2.filter2D(grey, cv2.CV_32F, each) for each in bank) / len(bank) for bank in banks]

    grey, wavelengths = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), GaborWords().wavelengths
    banks = [[kernel(wavelength, angle) for wavelength in wavelengths] for angle in (0, np.pi / 2)]
    np.testing.assert_allclose(gabor_responses(grey, wavelengths), np.dstack(each_kernel()), atol=1e-3)
    return partial(gabor_responses, grey, wavelengths), each_kernel


def kdes(attribute, image, mask):
    theirs = partial(kdes_formula.formula, image, attribute, kdes_formula.eigenvectors(attribute))
    return partial(Kdes(attribute=attribute).describe, image, mask), theirs


RACES = [
    ("LCoLBP, three radii", "scikit-image's LBP", partial(patterns, Lcolbp), LARGE),
    ("bilinear LBP", "the same", partial(patterns, Lbp), LARGE),
    ("CLBP", "the same", partial(patterns, Clbp), LARGE),
    ("dense SIFT", "OpenCV's `SIFT.compute` on the same grid", dense_sift, LARGE),
    ("Fisher vector", "scikit-image", fisher, LARGE),
    ("Gabor bank", "`cv2.filter2D` for each kernel", gabor, LARGE),
    *(
        (f"KDES, {attribute}", "the formula, patch by patch", partial(kdes, attribute), LARGE_FOR_KDES)
        for attribute in kdes_formula.ATTRIBUTES
    ),
]


def report(shop):
    def race(rivals, size):
        image = shop.picture(*size)
        ours, theirs = quickest(*rivals(image, np.ones(image.shape[:2], dtype=bool)), rounds=5)
        return "{}×{}".format(*size), 1000 * ours, theirs / ours

    print_table(
        ["work", "beside", "ms at 224×224", "times as fast", "larger", "ms", "times as fast"],
        ([work, peer, *race(rivals, SMALL)[1:], *race(rivals, large)] for work, peer, rivals, large in RACES),
    )
