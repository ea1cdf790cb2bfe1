"""Whole jobs beside their alternatives, on all cores, through the command line and Python."""

import time
from functools import partial
from statistics import median

import cv2
import lbp_grid_search
import numpy as np
import resnet18
import torch
from workshop import figure, print_table, quickest

import barkid
from barkid.runtime.pool import all_cores

BATCHES = 1, 2, 4, 8, 32


def report(shop):
    shop.compile_libraries()
    print_table(["work", "barkid", "beside", "it takes", "times as fast"], races(shop))
    print_table(["one `identify`", "seconds", 'times `python -c "import numpy, cv2"`'], start_ups(shop))


def race(work, ours, peer, theirs, unit):
    scale = {"s": 1, "ms": 1000}[unit]
    return work, f"{figure(scale * ours)} {unit}", peer, f"{figure(scale * theirs)} {unit}", theirs / ours


def races(shop):
    theirs = shop.python(lbp_grid_search.__file__, shop.manifest, "--workers", all_cores()).seconds
    evaluate = partial(shop.barkid, "evaluate", shop.manifest, "-r", "lcolbp", cache=shop.empty_folder())
    for cache in ("empty", "warm"):
        work = f"`evaluate -r lcolbp`, {cache} cache"
        yield race(work, evaluate().seconds, "scikit-image and `GridSearchCV(SVC)`", theirs, "s")

    for what, given in (
        ("`extract -r bark`, which fits", "-rbark"),
        ("`extract -m`", f"-m{shop.model('bark')}"),
    ):
        extract = partial(shop.barkid, "extract", shop.manifest, given, "-o", shop.folder / "x.npz")
        ours, theirs = np.min([(extract().seconds, extract("-j1").seconds) for _ in range(3)], axis=0)
        yield race(f"{what}, on {all_cores()} cores", ours, "one core", theirs, "s")

    torch.set_num_threads(all_cores())
    network = resnet18.pretrained(101)
    batch, theirs = at_best(partial(resnet18.score, network), shop.barks)
    usual = seconds(resnet18.score, network, shop.barks) / len(shop.barks)
    peer = f"ResNet-18, {batch} at a time"
    for recipe in ("bark", "bark-tiny"):
        path = shop.model(recipe)
        batches = {
            "command line": shop.barkid(
                "identify", "-m", path, shop.data / "bark101", "--format=jsonl"
            ).seconds,
            **{
                f"Python, {scheduler}": seconds(
                    list, barkid.load(path).identify_many(shop.barks, scheduler=scheduler)
                )
                for scheduler in ("processes", "threads")
            },
        }
        for route, taken in batches.items():
            work, ours = f"`{recipe}`, a photo of a batch: {route}", taken / len(shop.barks)
            yield race(work, ours, peer, theirs, "ms")
            if route == "command line":
                yield race("the same", ours, f"ResNet-18, the usual {resnet18.BATCH} at a time", usual, "ms")

    model = barkid.load(shop.model("bark"))
    ours, theirs = quickest(partial(model.identify, shop.phone), partial(cv2.imread, shop.phone))
    yield race("`bark` on the phone photo, model loaded", ours, "`cv2.imread` alone", theirs, "ms")


def at_best(run, paths):
    """A network's quickest batch size, and its seconds a photo. Large batches lose time to page faults."""
    trial = paths[: max(64, len(paths) // 10)]
    run(trial[:32])
    batch = min(BATCHES, key=lambda size: seconds(run, trial, size))
    return batch, seconds(run, paths, batch) / len(paths)


def start_ups(shop):
    ready = partial(shop.barkid, "identify", shop.phone)
    runs = {
        "bare": partial(shop.python, "-c", "import numpy, cv2"),
        "`bark`": partial(ready, "-m", shop.model("bark")),
        "`lcolbp`, which needs numba": partial(ready, "-m", shop.model("lcolbp")),
    }
    rounds = [[run().seconds for run in runs.values()] for _ in range(11)]
    taken = dict(zip(runs, map(median, zip(*rounds, strict=True)), strict=True))
    taken["the same, first run after installing"] = runs["`lcolbp`, which needs numba"](
        NUMBA_CACHE_DIR=shop.empty_folder()
    ).seconds
    bare = taken.pop("bare")
    return [(name, each, each / bare) for name, each in taken.items()]


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
