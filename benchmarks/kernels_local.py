"""Time dense SIFT beside OpenCV, and the Fisher vector beside scikit-image, on one thread and the same work."""

import argparse
import time
import timeit

import cv2
import numpy as np
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from barkid import Stream
from barkid_plugins.descriptors.dense_sift import DenseSift
from barkid_plugins.encoders.fisher import Fisher
from barkid_plugins.encoders.pca import Pca


def rivals(image):
    """For each piece of work: its name, the peer's, and a function for each side."""
    mask = np.ones(image.shape[:2], dtype=bool)
    sift, opencv = DenseSift(scales=(1.0,)), cv2.SIFT_create()
    points = sift.describe(image, mask)
    size = sift.cell / 1.5  # OpenCV's cells are 1.5 times a keypoint's size
    grid = [cv2.KeyPoint(x, y, size, 0) for x, y in (points.positions * mask.shape[::-1] - 0.5).tolist()]
    yield (
        "dense SIFT",
        "`SIFT.compute`",
        lambda: sift.describe(image, mask),
        lambda: opencv.compute(image, grid),
    )

    pca, fisher = Pca(components=48), Fisher(words=64)
    short = pca.encode(points, pca.fit(Stream.of([points] * 20)))
    state = fisher.fit(Stream.of([short] * 50))
    mixture = GaussianMixture(fisher.words, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        state["weights"],
        state["means"],
        state["variances"],
    )
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    yield (
        "Fisher vector",
        "scikit-image",
        lambda: fisher.encode(short, state),
        lambda: fisher_vector(short.values, mixture, improved=True),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", help="any photo, such as ../shared/data/phone-photo.jpg")
    parser.add_argument("--repeats", type=int, default=15, help="the quickest of so many runs counts")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    photo = cv2.imread(arguments.photo, cv2.IMREAD_COLOR_RGB)
    print("| work | pixels | barkid, ms | peer | peer, ms | ratio |\n|---|---|---|---|---|---|")
    for width, height in [(224, 224), (375, 500)]:
        for work, peer, *runs in rivals(cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)):
            ours, theirs = (
                1000 * min(timeit.repeat(run, timer=time.process_time, number=1, repeat=arguments.repeats))
                for run in runs
            )
            print(
                f"| {work} | {width}×{height} | {ours:.2f} | {peer} | {theirs:.2f} | {theirs / ours:.1f}x |"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
