"""Drawn photos with the metadata of a walk, written by Pillow."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from barkid.drawing import SPECIES, draw_bark

OAK, BIRCH, PINE, BEECH = NAMES = "Quercus robur", "Betula pendula", "Pinus sylvestris", "Fagus sylvatica"
LATIN = dict(zip(SPECIES, NAMES, strict=False))
RECIPE = {"size": 96, "features": {"texture": {"descriptor": "lcolbp"}}, "classifier": "lda"}
START, LATITUDE, LONGITUDE = datetime(2027, 5, 31, 10), 51.4789123, -0.2956789


def exif_of(seconds=None, position=None, zone=None, make="Acme"):
    exif = Image.Exif()
    if seconds is not None:
        exif[ExifTags.Base.Make] = make + " Phones"
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        tags[ExifTags.Base.DateTimeOriginal] = f"{START + timedelta(seconds=seconds):%Y:%m:%d %H:%M:%S}"
        tags.update({ExifTags.Base.OffsetTimeOriginal: zone} if zone else {})
    if position:
        north, east = ((abs(x) // 1, abs(x) * 60 % 60 // 1, abs(x) * 3600 % 60) for x in position)
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(
            {1: "NS"[position[0] < 0], 2: north, 3: "EW"[position[1] < 0], 4: east}
        )
    return exif


def north(metres):
    return LATITUDE + metres / 111_195, LONGITUDE


class Camera:
    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def take(self, species, seconds=None, position=None, *, name=None, **more):
        """A species of None gives a blank photo. It looks like a tree that the toy model has learned."""
        self.count += 1
        path = self.folder / (name or f"IMG_{self.count:04}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.full((96, 96, 3), 240, np.uint8)
        if species:
            pixels = draw_bark(SPECIES[NAMES.index(species)], self.count % 4, self.count, 96)
        image, exif = Image.fromarray(pixels), exif_of(seconds, position, **more).tobytes()
        if path.suffix == ".heic":
            pillow_heif.from_pillow(image).save(path, exif=exif, quality=95)
        else:
            image.save(path, exif=exif, quality=92)
        return path

    def walk(self, *species, start=0):
        """Two photos of each tree, and five minutes to the next."""
        for at, name in enumerate(species, start):
            for second in (0, 20):
                self.take(name, 300 * at + second, north(100 * at))


def numbers(survey):
    """Each tree's photos, by the numbers in their names."""
    return [[int(Path(name).stem[-4:]) for name in tree["photos"]] for tree in survey.trees]
