"""`survey` beside `identify` on phone-sized photos, its rerun, and ten times the photos.

The photos differ only in their metadata. 20,000 would fill a disk at full size, so that part uses small ones, and a
light model that hides nothing of the survey's own work. SURVEY_PHOTOS sets the number, and SURVEY_MODEL the model.
"""

import io
import os
from datetime import datetime, timedelta

from PIL import ExifTags, Image
from workshop import print_table

COUNT = int(os.environ.get("SURVEY_PHOTOS", "2000"))
PHOTOS_OF_A_TREE = 3


def take(folder, jpeg, numbers):
    for number in numbers:
        tree, exif = number // PHOTOS_OF_A_TREE, Image.Exif()
        time = datetime(2027, 5, 31) + timedelta(seconds=20 * number + 120 * tree)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
        place = {1: "N", 2: (48.0, float(tree // 60 % 60), float(tree % 60)), 3: "E", 4: (9.0, 0.0, 0.0)}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(place)
        block = exif.tobytes()
        segment = b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block
        (folder / f"IMG_{number:05}.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])


def encoded(shop, width, height):
    Image.fromarray(shop.picture(width, height)).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def report(shop):
    model = ["-m", os.environ["SURVEY_MODEL"]] if "SURVEY_MODEL" in os.environ else []
    roll, jpeg, more = shop.empty_folder(), encoded(shop, 3024, 4032), max(1, COUNT // 100)
    take(roll, jpeg, range(COUNT))
    shop.barkid("survey", roll / "IMG_00000.jpg", *model, "-o", shop.folder / "warm.xlsx")
    identify = shop.barkid("identify", roll, *model, "-o", shop.empty_folder() / "answers.xlsx")
    survey = shop.barkid("survey", roll, *model, "-o", sheet := shop.folder / "trees.xlsx")
    take(roll, jpeg, range(COUNT, COUNT + more))
    rerun = shop.barkid("survey", roll, *model, "-o", sheet)

    light, small, scaled = model or ["-m", shop.model("bark-tiny")], encoded(shop, 240, 320), []
    for count in (COUNT, 10 * COUNT):
        take(roll := shop.empty_folder(), small, range(count))
        scaled.append(shop.barkid("survey", roll, *light, "-o", shop.folder / f"{count}.xlsx"))
    rows = [
        (f"identify, {COUNT:,} photos of 12 MP", identify, identify),
        ("survey, against identify", survey, identify),
        (f"rerun with {more} more, against the survey", rerun, survey),
        (f"survey, {COUNT:,} small photos", scaled[0], scaled[0]),
        (f"{10 * COUNT:,} of them, against that", scaled[1], scaled[0]),
    ]
    print_table(
        ["command", "s", "peak MB", "ratio"],
        ((label, run.seconds, run.megabytes, run.seconds / base.seconds) for label, run, base in rows),
    )
