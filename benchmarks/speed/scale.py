"""Train and identify with `bark` on ever more photos. They are crops of Bark-101, so accuracy means nothing."""

import cv2
import numpy as np
from workshop import print_table

from barkid.runtime.pool import Pool

SIDE = 224


def crops(shop, count, classes):
    """A folder of `count` different photos. The crops of one original are a tree."""
    folder = shop.empty_folder()

    def cut(tree):
        photo, rng = cv2.imread(shop.barks[tree]), np.random.default_rng(tree)
        (place := folder / f"class {tree * classes // len(shop.barks)}" / f"tree {tree}").mkdir(parents=True)
        for number in range(count * tree // len(shop.barks), count * (tree + 1) // len(shop.barks)):
            height, width = rng.integers(SIDE // 2, SIDE, 2)
            top, left = rng.integers(SIDE - height), rng.integers(SIDE - width)
            crop = cv2.resize(photo[top : top + height, left : left + width], (SIDE, SIDE))
            cv2.imwrite(place / f"{number}.jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 90])

    list(Pool.of(None).map(cut, range(len(shop.barks))))
    return folder


def measure(shop, count, classes, *, identify=True):
    folder, model = crops(shop, count, classes), shop.folder / "scale.barkid"
    runs = [shop.barkid("train", folder, "-r", "bark", "-o", model)]
    if identify:
        runs.append(shop.barkid("identify", "-m", model, folder, "-o", shop.folder / "answers.jsonl"))
    return f"{count:,}", f"{classes:,}", *(value for run in runs for value in (run.seconds, run.megabytes))


def report(shop):
    shop.compile_libraries()
    print_table(
        ["photos", "classes", "s to train", "peak MB", "s to identify all", "peak MB"],
        (measure(shop, count, 100) for count in (2_500, 25_000)),
    )
