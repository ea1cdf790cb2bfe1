import numpy as np
import pytest
from PIL import Image

import barkid


def trained(shared, recipe, count):
    """A model of the species that come first in Bark-101, and their test photos."""
    photos = barkid.read_data(shared / "bark101/by-tree.csv").photos
    species = sorted({photo.species for photo in photos})[:count]
    photos = [photo for photo in photos if photo.species in species]
    model = barkid.train(barkid.DataSet(tuple(photos)), recipe, workers=1)
    return model, [photo for photo in photos if photo.split == "test"]


@pytest.fixture(scope="module")
def tiny(shared):
    return trained(shared, "bark-tiny", 15)


def test_bark_tiny_names_new_trees_and_takes_them_for_bark(tiny):
    model, photos = tiny
    results = list(model.identify_many(photos))
    assert np.mean([r.candidates[0].species == p.species for r, p in zip(results, photos, strict=True)]) > 0.4
    assert np.mean([result.status == "unknown" for result in results]) < 0.15


def test_flowers_and_noisy_blank_frames_are_unknown(tiny, shared):
    model, _ = tiny
    flowers = sorted((shared / "flowers17/train").glob("*/*"))[::34]
    assert np.mean([result.status == "unknown" for result in model.identify_many(flowers)]) >= 0.75
    noise = np.random.default_rng(0).normal(0, 8, (240, 320, 1))
    assert model.identify((noise + np.array([120, 100, 80])).astype(np.uint8)).status == "unknown"


def test_bark_answers_alike_for_a_darker_enlarged_mirror_image(drawn):
    model = barkid.train(drawn, "bark", workers=1)
    for path in sorted(drawn.glob("*/*/*.jpg"))[::8]:
        changed = (
            Image.open(path).resize((700, 700)).transpose(Image.FLIP_LEFT_RIGHT).point(lambda v: v * 2 // 3)
        )
        assert model.identify(changed).candidates[0].species == path.parts[-3]


def test_a_trunk_on_its_side_costs_at_most_three_points(shared):
    model, photos = trained(shared, "bark", 9)

    def top1(turns):
        results = model.identify_many(np.rot90(Image.open(photo.source), turns) for photo in photos)
        return np.mean([r.candidates[0].species == p.species for r, p in zip(results, photos, strict=True)])

    assert top1(1) >= top1(0) - 0.03
