"""Measure how far a bark recipe's answers can be trusted: calibration, `unknown`, and robustness."""

import argparse
import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageEnhance

import barkid
from barkid.evaluation.metrics import calibration_error

OTHER_PHOTOS = 200


def opened(photo):
    return Image.open(photo.source).convert("RGB")


def jpeg(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return file.getvalue()


CHANGES = {
    "enlarged threefold": lambda picture: picture.resize(
        (3 * picture.width, 3 * picture.height), Image.BICUBIC
    ),
    "saved at JPEG quality 70": lambda picture: jpeg(picture, 70),
    "darker by a third": lambda picture: ImageEnhance.Brightness(picture).enhance(2 / 3),
}


def blank_frames():
    """Black, white, grey and tinted frames: clean or with sensor noise, even or lit from one side."""
    random = np.random.default_rng(0)
    tints = [
        (0, 0, 0),
        (20, 15, 15),
        (128, 128, 128),
        (255, 255, 255),
        (120, 100, 80),
        (140, 180, 235),
        (200, 90, 70),
    ]
    for tint in tints:
        for noise in (0, 2, 5, 12):
            for shading in (0, 0.2):
                light = np.linspace(1 - shading, 1, 320)[:, None] * tint
                pixels = light + random.normal(0, noise, (240, 320, 1))
                yield jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 90)


def other_photos(data):
    """Test photos of what is not bark, as they are and as Bark-101 would have them, and bark from Vietnam."""
    leaves = barkid.read_data(data / "imageclef2011/manifest.csv").photos
    sets = {
        "Flowers 17": barkid.read_data(data / "flowers17").photos,
        "ImageCLEF leaf scans": [photo for photo in leaves if photo.background == "plain"],
        "Flavia leaf scans": barkid.read_data(data / "flavia/manifest.csv").photos,
    }
    for name, photos in sets.items():
        tests = [photo for photo in photos if photo.split == "test"]
        drawn = [tests[at] for at in np.random.default_rng(0).permutation(len(tests))[:OTHER_PHOTOS]]
        # Paths alone: a photo that is declared to be of another organ is unknown without a look.
        yield name, [photo.source for photo in drawn]
        yield (
            f"{name}, squashed to 224×224 and saved again",
            [jpeg(opened(photo).resize((224, 224)), 75) for photo in drawn],
        )
    yield "blank frames", list(blank_frames())
    yield (
        "BarkVN: bark from another camera",
        [photo.source for photo in barkid.read_data(data / "barkvn").photos],
    )


def right(results, photos):
    return np.array(
        [result.candidates[0].species == photo.species for result, photo in zip(results, photos, strict=True)]
    )


def show(name, value):
    print(f"| {name} | {value} |", flush=True)


def show_unknown(name, results):
    unknown = [result.status == "unknown" for result in results]
    show(f"unknown: {name} ({len(unknown)})", f"{np.mean(unknown):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds bark101, flowers17 and the rest")
    parser.add_argument("recipe", nargs="?", default="bark")
    parser.add_argument("--workers", type=int)
    parser.add_argument(
        "--only-unknown", type=int, metavar="N", help="for slow recipes: N photos of each kind"
    )
    arguments = parser.parse_args()
    photos = barkid.read_data(arguments.data / "bark101/by-tree.csv").photos
    tests = [photo for photo in photos if photo.split == "test"]

    def train(photos):
        model = barkid.train(barkid.DataSet(tuple(photos)), arguments.recipe, workers=arguments.workers)
        return lambda items: list(model.identify_many(items, workers=arguments.workers))

    identify = train(photos)
    print(f"| `{arguments.recipe}` | measured |\n|---|---|")
    (birch,) = identify([arguments.data / "phone-photo.jpg"])
    show("the birch in phone-photo.jpg", f"{birch.status}, {birch.candidates[0].species} first")
    if count := arguments.only_unknown:
        for name, items in other_photos(arguments.data):
            show_unknown(name, identify(items[:: max(1, len(items) // count)][:count]))
        return
    results = identify(tests)
    correct = right(results, tests)
    confidences = np.array([result.candidates[0].confidence for result in results])
    covered = [photo.species in result.shortlist for result, photo in zip(results, tests, strict=True)]
    show("top-1", f"{correct.mean():.1%}")
    show("expected calibration error", f"{calibration_error(confidences, correct):.3f}")
    show("shortlist coverage", f"{np.mean(covered):.1%}")
    show("mean shortlist length", f"{np.mean([len(result.shortlist) for result in results]):.1f}")
    show_unknown("the test photos", results)
    for name, items in other_photos(arguments.data):
        show_unknown(name, identify(items))
    for name, change in CHANGES.items():
        changed = right(identify(change(opened(photo)) for photo in tests), tests)
        show(f"top-1, {name}", f"{100 * (changed.mean() - correct.mean()):+.1f} points")
    absent = set(sorted({photo.species for photo in photos})[::5])
    identify = train(photo for photo in photos if photo.species not in absent)
    show_unknown(
        f"{len(absent)} species left out of training",
        identify([photo for photo in tests if photo.species in absent]),
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main()
