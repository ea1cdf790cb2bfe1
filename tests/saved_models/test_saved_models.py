"""A model saved by a released barkid opens in every later one, and gives the same answers."""

import json
import zipfile
from pathlib import Path

import pytest

import barkid
from saved_models.add_missing import answers

MODELS = sorted(Path(__file__).parent.glob("*.barkid"))
EXTRAS = {"surf": "mahotas"}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_saved_model_keeps_its_answers(path):
    if path.stem in EXTRAS:
        pytest.importorskip(EXTRAS[path.stem], reason=f"the extra {path.stem} is not installed")
    found = answers(barkid.load(path))
    for probe, expected in json.loads(path.with_suffix(".json").read_text()).items():
        assert found[probe] == expected | {"logs": pytest.approx(expected["logs"], rel=0.02, abs=0.02)}


def test_between_them_they_use_every_built_in():
    used = set()
    for path in MODELS:
        with zipfile.ZipFile(path) as archive:
            used |= {
                (each["kind"], each["name"])
                for each in json.loads(archive.read("manifest.json"))["components"]
            }
    registry = barkid.Registry.installed()
    built_in = {key for key, entry in registry.entries.items() if entry.package == "barkid"}
    assert {key for key in built_in - used if registry.component(*key).saveable} == set()
