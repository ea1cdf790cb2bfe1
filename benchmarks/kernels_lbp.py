"""Time the local binary patterns beside scikit-image's LBP histograms at three radii, on one thread."""

import argparse
import time
import timeit
from functools import partial

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from barkid_plugins.descriptors.clbp import Clbp
from barkid_plugins.descriptors.lbp import Lbp
from barkid_plugins.descriptors.lcolbp import Lcolbp

SIZES = [(224, 224), (1000, 1334)]
RADII = (1, 3, 5)


def scikit_image(image, _mask):
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    codes = (local_binary_pattern(grey, 8, radius).astype(np.uint8) for radius in RADII)
    return [np.bincount(each.ravel(), minlength=256) for each in codes]


def best_seconds(works, rounds):
    """The least CPU time of each work. They take turns, so that a busy spell falls on all alike."""
    timers = [timeit.Timer(work, timer=time.process_time) for work in works]
    for work in works:
        work()
    calls = [max(1, int(0.05 / max(timer.timeit(1), 1e-4))) for timer in timers]
    runs = [[timer.timeit(n) / n for timer, n in zip(timers, calls, strict=True)] for _ in range(rounds)]
    return np.min(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", help="any photo; it is resized to each size")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if (photo := cv2.imread(arguments.photo, cv2.IMREAD_COLOR_RGB)) is None:
        parser.error(f"cannot read {arguments.photo}")
    cv2.setNumThreads(1)
    methods = {
        "lcolbp": Lcolbp(radii=RADII).describe,
        "lbp": Lbp(radii=RADII).describe,
        "clbp": Clbp(radii=RADII).describe,
    }
    print("| descriptor | size | barkid, ms | scikit-image's LBP, ms | ratio |\n|---|---|--:|--:|--:|")
    for width, height in SIZES:
        image = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
        mask = np.ones((height, width), dtype=bool)
        works = [partial(method, image, mask) for method in (scikit_image, *methods.values())]
        peer, *ours = best_seconds(works, arguments.rounds) * 1000
        for name, taken in zip(methods, ours, strict=True):
            print(f"| {name} | {width}×{height} | {taken:.2f} | {peer:.1f} | {peer / taken:.0f}x |")


if __name__ == "__main__":
    main()
