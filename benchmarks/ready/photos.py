"""The photos that the ready models learn from."""

from collections import Counter, defaultdict

import attrs
import numpy as np

import barkid

FEWEST_SOURCES = 3
ORGANS = ("bark", "leaf", "flower", "fruit")


def read(path, **fields):
    return [attrs.evolve(photo, split=None, **fields) for photo in barkid.read_data(path).photos]


def field(data):
    return read(data / "field/manifest.csv")


def at_most(count, photos, key):
    seen = Counter()
    return [photo for photo in photos if (seen.update([key(photo)]) or seen[key(photo)]) <= count]


def bark101(data):
    return read(data / "bark101/by-tree.csv", collection="bark-101")


def imageclef(data):
    """More scans of one plant's leaves would add nothing but time."""
    photos = read(data / "imageclef2011/manifest.csv", collection="imageclef-2011")
    return at_most(4, photos, lambda photo: (photo.species, photo.tree, photo.type))


def trees(data, *, few):
    """The species of the two older sets, and those that several sources in `field/` have."""
    bark, leaves, others = bark101(data), imageclef(data), field(data)
    if few:  # to save time: five photos a species, of as many trees as there are
        bark, leaves = (
            at_most(
                5,
                at_most(1, photos, lambda photo: (photo.species, photo.tree)) + photos,
                lambda photo: photo.species,
            )
            for photos in (bark, leaves)
        )
    older = list(dict.fromkeys(bark + leaves))
    sources = defaultdict(set)
    for photo in others:
        sources[photo.species].add(photo.collection)
    species = {photo.species for photo in older} | {
        name for name in sources if len(sources[name]) >= FEWEST_SOURCES
    }
    return older + [photo for photo in others if photo.species in species and photo.organ != "entire"]


def not_plants(data):
    return [barkid.Photo(path, path.name) for path in sorted(data.glob("not-plants/*.jpg"))]


def garden_flowers(data, step):
    paths = sorted(data.glob("flowers17/**/*.jpg"))[::step]
    return [barkid.Photo(path, path.name, path.parent.name) for path in paths]


def featureless(count):
    """Walls, skies and pockets: a shaded colour with some grain."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:180j, -1:1:240j]
    for number in range(count):
        shading = np.stack([x, y, x * x + y * y], axis=2) @ random.normal(0, random.choice([1, 5, 15]), 3)
        grain = random.normal(0, random.choice([1, 3, 10, 60]), (180, 240, random.choice([1, 3])))
        colour = (
            random.uniform(10, 245) + random.normal(0, 15, 3) + random.uniform(-10, 25) * np.array([1, 0, -1])
        )
        pixels = colour + shading[..., None] + grain
        yield barkid.Photo(np.clip(pixels, 0, 255).astype(np.uint8), f"featureless {number}")


def subjects(data, *, few):
    """Labelled with their subjects. Each one's `tree` is what must be left out together: as a rule, its source."""
    learned = trees(data, few=few)
    older = [photo for photo in learned if photo.collection in ("bark-101", "imageclef-2011")]
    others = [photo for photo in field(data) if photo.organ]
    if few:
        known = {photo.source for photo in learned}
        others = [
            photo
            for at, photo in enumerate(others)
            if photo.source in known or (photo.organ in ("bark", "entire") and at % 3 == 0)
        ]
    barkvn = [barkid.Photo(path, path.name) for path in sorted(data.glob("barkvn/*/*"))[:: 8 if few else 3]]
    labelled = [
        *((photo, photo.organ, photo.collection) for photo in others),
        *((photo, photo.organ, f"{photo.collection} {photo.type}") for photo in older[:: 2 if few else 5]),
        *((photo, "bark", "barkvn") for photo in barkvn),
        *((photo, "garden-flower", photo.species) for photo in garden_flowers(data, 6 if few else 3)),
        *((photo, "other", f"everyday {at % 11}") for at, photo in enumerate(not_plants(data))),
        *(
            (photo, "other", f"featureless {at % 11}")
            for at, photo in enumerate(featureless(40 if few else 200))
        ),
    ]
    return [barkid.Photo(photo.source, photo.name, subject, group) for photo, subject, group in labelled]
