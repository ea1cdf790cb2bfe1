"""Every built-in component with its default parameters, on one thread.

Memory is the peak of the arrays that a call makes, without what OpenCV, numba and ONNX Runtime use inside.
"""

import tracemalloc
import warnings
from functools import partial

import cv2
import numpy as np
from workshop import print_table, quickest

import barkid
from barkid.pipeline.calibration import log_softmax
from barkid_plugins.descriptors.dense_sift import DenseSift
from barkid_plugins.descriptors.lcolbp import Lcolbp
from barkid_plugins.segmenters.leaf import Leaf

PHONE = 563, 1000
OF_LEAVES = {"segmenter `leaf`", "descriptor `contour`", "descriptor `folia`"}
SETS, SPECIES_OF_SETS = 100, 5


def built_ins(kind):
    registry = barkid.Registry.installed()
    for (its_kind, name), entry in sorted(registry.entries.items()):
        if its_kind == kind and entry.package == "barkid":
            found = registry.component(kind, name)
            if not issubclass(found, barkid.Lookup):  # which looks at no pixel
                yield f"{kind} `{name}`", found().pinned()


def cost(work):
    """Milliseconds, and megabytes."""
    (seconds,) = quickest(work, rounds=1)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1000 * seconds, peak / 1e6


def whole(image):
    return image, np.ones(image.shape[:2], dtype=bool)


def report(shop):
    warnings.filterwarnings("ignore", module="sklearn")  # its default classifier stops at 100 steps
    print_table(["component", "ms at 224×224", "MB", "ms at {}×{}".format(*PHONE), "MB"], on_pictures(shop))
    print_table(["component", "fitted on", "ms to fit", "MB", "ms for one photo", "MB"], learning(shop))


def on_pictures(shop):
    sizes, scan = ((224, 224), PHONE), cv2.imread(shop.data / "flavia/photos/1060.jpg", cv2.IMREAD_COLOR_RGB)
    barks = [whole(shop.picture(*size)) for size in sizes]
    leaves = [(image, Leaf().segment(image)) for image in (cv2.resize(scan, size) for size in sizes)]
    for name, segmenter in built_ins("segmenter"):
        pictures = leaves if name in OF_LEAVES else barks
        yield name, *(value for image, _ in pictures for value in cost(partial(segmenter.segment, image)))
    for name, descriptor in built_ins("descriptor"):
        pictures = leaves if name in OF_LEAVES else barks
        yield name, *(value for picture in pictures for value in cost(partial(descriptor.describe, *picture)))


def learning(shop):
    photos = [photo for photo in barkid.read_data(shop.manifest).photos if photo.split == "train"]
    labels, trees = (
        np.unique([getattr(photo, field) for photo in photos], return_inverse=True)[1]
        for field in ("species", "tree")
    )
    pictures = [whole(cv2.imread(photo.source, cv2.IMREAD_COLOR_RGB)) for photo in photos]
    described = [Lcolbp().describe(*picture) for picture in pictures]
    vectors = described[0].with_values(np.vstack([each.values for each in described]))
    sets = [DenseSift(step=3).describe(*picture) for picture in pictures[:SETS]]
    of_vectors = "{:,} vectors of {}".format(*vectors.values.shape)
    of_sets = "{} sets of {}×{}".format(SETS, *sets[0].values.shape)

    def row(name, given, fit, use):
        return name, given, *cost(fit), *cost(partial(use, fit()))

    for name, encoder in built_ins("encoder"):
        if "set" in encoder.takes:
            given, one, stream = of_sets, sets[0], barkid.Stream.of(sets, np.arange(SETS) % SPECIES_OF_SETS)
        else:
            given, one, stream = of_vectors, described[0], barkid.Stream.of(vectors, labels, trees)
        yield row(name, given, partial(encoder.fit, stream), partial(encoder.encode, one))
    scaled = (vectors.values - vectors.values.mean(axis=0)) / (vectors.values.std(axis=0) + 1e-9)
    for name, classifier in built_ins("classifier"):
        fit = partial(classifier.fit, barkid.Labelled(scaled, labels, trees))
        yield row(name, of_vectors, fit, partial(classifier.score, scaled[:1]))
    truth, rng = np.eye(labels.max() + 1)[labels], np.random.default_rng(0)
    parts = {organ: log_softmax(2 * truth + rng.normal(size=truth.shape)) for organ in ("bark", "leaf")}
    for name, fusion in built_ins("fusion"):
        join = partial(fusion.join, {organ: part[:1] for organ, part in parts.items()})
        yield row(
            name, "{:,} pairs of {} scores".format(*truth.shape), partial(fusion.fit, parts, labels), join
        )
