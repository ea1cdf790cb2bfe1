"""The recipes of Murtaza 2020 and I3S 2013, from photos to answers, with small vocabularies."""

import logging
import sys

import attrs
import numpy as np
import pytest

import barkid

SMALL = [f"features.{name}.encoders.0.words=24" for name in ("gradient", "lbp", "words")]


def some(data, species, each, keep=lambda photo: True):
    """The first photos of the first species, on both sides of the split."""
    photos = [photo for photo in barkid.read_data(data).photos if keep(photo)]
    names = list(dict.fromkeys(photo.species for photo in photos))[:species]
    groups = (
        [p for p in photos if (p.species, p.split) == (name, side)]
        for name in names
        for side in ("train", "test")
    )
    return barkid.DataSet(tuple(photo for group in groups for photo in group[:each]))


def test_murtaza2020_uses_grey_scans_whole(shared, caplog):
    data = some(shared / "flavia" / "manifest.csv", species=3, each=4)
    with caplog.at_level(logging.INFO, "barkid"):
        (score,) = barkid.evaluate(data, "murtaza2020", overrides=SMALL, calibrate=False).results
    assert "12 of 12 training photos came out empty" in caplog.text
    assert score.features == 2 * 21 * 24 + 3 * 24
    assert score.per_photo.top1 > 0.9


def test_without_the_extra_only_the_kaze_recipe_trains(drawn, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "mahotas", None)
    with pytest.raises(barkid.PluginError, match="murtaza2020-kaze"):
        barkid.train(drawn, "murtaza2020")
    model = barkid.train(drawn, "murtaza2020-kaze", overrides=SMALL)
    model.save(tmp_path / "model.barkid")
    photo = next(drawn.rglob("*.jpg"))
    result = barkid.load(tmp_path / "model.barkid").identify(photo)
    assert result == model.identify(photo)
    assert result.candidates[0].species == photo.parents[1].name


@pytest.mark.parametrize(
    ("group", "preset", "crop"),
    [("leaf-plain", "leaf-scan", False), ("leaf-natural", "leaf", True), ("flower", "flower", False)],
)
def test_each_organ_has_the_papers_segmentation(group, preset, crop):
    branches = barkid.load_recipe("murtaza2020-organs").chains[group].features.values()
    assert [(branch.segmenter.preset, branch.segmenter.crop) for branch in branches] == [(preset, crop)] * 3


def test_i3s2013_answers_each_background_with_its_own_machines(drawn):
    photos = barkid.read_data(drawn).photos
    species = sorted({photo.species for photo in photos})
    types = dict(zip(species, ["Scan", "pseudoscan", "photograph", "photograph"], strict=True))
    leaves = tuple(attrs.evolve(photo, organ="leaf", type=types[photo.species]) for photo in photos)
    model = barkid.train(barkid.DataSet(leaves), "i3s2013")
    assert {group: list(organ.species) for group, organ in model.organs.items()} == {
        "leaf-plain": species[:2],
        "leaf-natural": species[2:],
    }
    no_keypoints = np.linspace(0, 255, 96).astype(np.uint8)[:, None, None] * np.ones((96, 96, 3), np.uint8)
    assert model.identify(no_keypoints).candidates
