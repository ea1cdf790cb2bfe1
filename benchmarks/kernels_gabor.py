"""Time the Gabor bank of gabor-words beside cv2.filter2D, on one thread and on the same work."""

import argparse
import time
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from barkid_plugins.descriptors._gabor import SPREAD, gabor_responses, reach
from barkid_plugins.descriptors.gabor_words import GaborWords

SHAPES = [(224, 224), (500, 375), (1334, 1000)]


def opencv_kernel(wavelength, angle):
    size = (2 * reach(wavelength) + 1,) * 2
    kernel, envelope = (
        cv2.getGaborKernel(size, SPREAD * wavelength, angle, period, gamma=1, psi=0, ktype=cv2.CV_32F)
        for period in (wavelength, 1e12)
    )
    return kernel / envelope.sum()


def each_kernel(grey, banks):
    return [sum(cv2.filter2D(grey, cv2.CV_32F, kernel) for kernel in bank) / len(bank) for bank in banks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9, help="the quickest of so many runs counts")
    repeats = parser.parse_args().repeats
    cv2.setNumThreads(1)
    wavelengths = GaborWords().wavelengths
    banks = [[opencv_kernel(wavelength, angle) for wavelength in wavelengths] for angle in (0, np.pi / 2)]
    print("| pixels | barkid, ms | `cv2.filter2D` for each kernel, ms | ratio |\n|---|---|---|---|")
    for shape in SHAPES:
        grey = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        rivals = [partial(gabor_responses, grey, wavelengths), partial(each_kernel, grey, banks)]
        np.testing.assert_allclose(rivals[0](), np.dstack(rivals[1]()), atol=1e-3)
        ours, theirs = np.min([[milliseconds(run) for run in rivals] for _ in range(repeats)], axis=0)
        print(f"| {shape[0]}×{shape[1]} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x |")


def milliseconds(run):
    start = time.process_time()
    run()
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
