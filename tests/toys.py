"""Tiny components and data, so that tests of the core depend on no real method."""

import itertools
import sys
from collections import Counter

import attrs
import numpy as np
from PIL import Image

import barkid

calls = Counter()
fitted_on = []


@attrs.frozen(kw_only=True)
class MeanColour(barkid.Descriptor):
    scale: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))

    def describe(self, image, mask):
        calls["mean-colour"] += 1
        mean = image[mask].mean(axis=0) * self.scale if mask.any() else np.zeros(3)
        return {"red": mean[:1], "rest": mean[1:]}


@attrs.frozen(kw_only=True)
class TopRow(barkid.Descriptor):
    def describe(self, image, mask):
        calls["top-row"] += 1
        return image[0, :, 0].astype(float)


@attrs.frozen(kw_only=True)
class Pixels(barkid.Descriptor):
    gives = "set"
    cached = False

    def describe(self, image, mask):
        calls["pixels"] += 1
        values = image[mask][::7]
        return barkid.LocalSet(values, np.zeros((len(values), 2)))


@attrs.frozen(kw_only=True)
class Average(barkid.Encoder):
    takes = ("set",)
    gives = "vector"

    def fit(self, training):
        fitted_on.append(len(training))
        return {"centre": training.sample(per_photo=5)[0].mean(axis=0)}

    def encode(self, feature, state):
        return feature.values.mean(axis=0) - state["centre"]


@attrs.frozen(kw_only=True)
class Memorise(barkid.Encoder):
    """Gives the label of the nearest training row: perfect on those rows, and useless on others."""

    supervised = True

    def fit(self, training):
        return {"vectors": training.vectors().values, "labels": training.labels}

    def encode(self, feature, state):
        nearest = np.linalg.norm(feature.values[:, None] - state["vectors"], axis=2).argmin(axis=1)
        return np.eye(state["labels"].max() + 1)[state["labels"][nearest]]


@attrs.frozen(kw_only=True)
class Centroid(barkid.Classifier):
    def fit(self, training):
        rows = [training.vectors[training.labels == label] for label in range(training.species_count)]
        return {"centres": np.array([each.mean(axis=0) for each in rows])}

    def score(self, vectors, state):
        return -((vectors[:, None] - state["centres"]) ** 2).sum(axis=2)


@attrs.frozen(kw_only=True)
class Bright(barkid.Segmenter):
    above: int = 250

    def segment(self, image):
        return image.max(axis=2) > self.above


@barkid.hookimpl
def barkid_descriptors():
    return {"mean-colour": MeanColour, "pixels": Pixels, "top-row": TopRow}


@barkid.hookimpl
def barkid_encoders():
    return {"average": Average, "memorise": Memorise}


@barkid.hookimpl
def barkid_classifiers():
    return {"centroid": Centroid}


@barkid.hookimpl
def barkid_segmenters():
    return {"bright": Bright}


@barkid.hookimpl
def barkid_recipes():
    return {
        "toy": {"features": {"colour": {"descriptor": "mean-colour"}}, "classifier": "centroid"},
        "toy-local": {
            "extends": "toy",
            "features": {"colour": {"descriptor": "pixels", "encoders": ["average"]}},
        },
        "toy-lda": {"features": {"row": {"descriptor": "top-row"}}, "classifier": "lda", "subjects": False},
        "toy-tree": {"organs": {"bark": "toy", "leaf": "toy"}, "router": "toy", "fusion": "product"},
        "toy-joint": {"extends": "toy-tree", "fusion": "concatenate", "classifier": "centroid"},
    }


def registry():
    made = barkid.Registry.installed()
    made.add_plugin(lambda: sys.modules[__name__], "toys")
    return made


REGISTRY = registry()


def recipe(source="toy", *overrides):
    return barkid.load_recipe(source, overrides, registry=REGISTRY)


def picture(colour, seed=0, size=24):
    """Noise about a colour."""
    noise = np.random.default_rng(seed).normal(0, 8, (size, size, 3))
    return np.clip(np.asarray(colour) + noise, 0, 255).astype(np.uint8)


def photos(colours, *, trees=6, each=2, spread=4.0, seed=0, prefix="t", **fields):
    """Photos in memory of species of these colours. A tree's photos share its departure from the colour."""
    random = np.random.default_rng(seed)
    made = []
    for species, colour in colours.items():
        for tree in range(trees):
            own = np.asarray(colour) + random.normal(0, spread, 3)
            for photo in range(each):
                pixels = picture(own, random.integers(2**32))
                name = f"{species}/{prefix}{tree}/{photo}"
                made.append(barkid.Photo(pixels, name, species=species, tree=f"{prefix}{tree}", **fields))
    return made


def coded(species, *, trees=8, each=2, spread=6.0, source=None, seed=0, **fields):
    """Photos for `toy-lda`, whose top row is the sum of their genus's, species', source's and tree's vectors."""

    def vector(*of):
        return np.random.default_rng(list(repr(of).encode())).normal(size=32)

    made = []
    for name, tree, photo in itertools.product(species, range(trees), range(each)):
        own = name, source, seed, tree
        row = (
            128
            + 20 * vector(name.split()[0])
            + 8 * vector(name)
            + spread * vector(*own)
            + vector(*own, photo)
        )
        row += 20 * vector(name, source) if source else 0
        pixels = np.random.default_rng(list(repr((own, photo)).encode())).integers(
            0, 256, (32, 32, 3), np.uint8
        )
        pixels[0, :, 0] = np.clip(row, 0, 255)
        tree_id = f"{source or ''}{seed}-{tree}"
        made.append(
            barkid.Photo(pixels, f"{name}/{tree_id}/{photo}", name, tree_id, collection=source, **fields)
        )
    return made


def data(*lists):
    return barkid.DataSet(tuple(photo for each in lists for photo in each))


def write_folder(folder, made):
    for photo in made:
        (folder / photo.name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo.source).save(folder / f"{photo.name}.png")
    return folder


BARKS = {"Acer rubrum": (150, 60, 60), "Betula alba": (150, 150, 150), "Quercus robur": (90, 70, 40)}
