import csv
import io
import json
import shutil

import pytest

import barkid
from barkid.testing import SPECIES
from support import cli

TREES = ["Quercus robur", "Quercus ilex", "Celtis australis", "my tree"]


@pytest.fixture(scope="module")
def trees(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    for old, new in zip(SPECIES, TREES, strict=False):
        shutil.copytree(drawn / old, folder / new)
    (folder / "Quercus robur L.").mkdir()
    shutil.move(folder / "Quercus robur/tree4", folder / "Quercus robur L.")
    (folder / "farnia").mkdir()
    shutil.move(folder / "Quercus robur/tree3", folder / "farnia")
    return folder


@pytest.fixture(scope="module")
def model(trees, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "names.csv").write_text("name,it\nQuercus robur,farnia\nmy tree,=il mio\n")
    done = cli("train", trees, "-r", "lcolbp", "--names", folder / "names.csv", "-o", folder / "m.barkid")
    assert "'farnia' is taken as Quercus robur." in done.stderr
    assert "Quercus ilex (holm oak)" in done.stderr
    return folder / "m.barkid"


@pytest.fixture
def identify(model, trees):
    def run(*options, **more):
        return cli("identify", "-m", model, trees / "Quercus robur/tree1/1.jpg", *options, **more)

    return run


def test_a_model_carries_its_names(model, trees):
    loaded = barkid.load(model)
    assert set(loaded.species) == set(TREES)
    best = loaded.identify(trees / "Quercus robur/tree1/1.jpg", lang="it_IT", species="farnia").candidates
    assert [(each.species, each.common_name, each.family) for each in best] == [
        (TREES[0], "farnia", "Fagaceae")
    ]
    with pytest.raises(barkid.DataError, match="en, fr, de, es, it"):
        loaded.identify(trees / "Quercus robur/tree1/1.jpg", lang="pt")


def test_every_format_leads_with_the_verdict_in_the_language(identify):
    (result,) = json.loads(identify("--lang", "de", "--format", "json").stdout)["results"]
    assert (result["verdict"]["name"], result["verdict"]["common_name"]) == ("Quercus robur", "Stiel-Eiche")
    lines = identify("--lang", "de").stdout.splitlines()
    assert lines[1].startswith("  Answer: Stiel-Eiche (Quercus robur); ")
    assert lines[2].startswith("  1. Quercus robur (Stiel-Eiche) ")
    (row,) = csv.DictReader(io.StringIO(identify("--lang", "de", "--format", "csv").stdout))
    assert (row["answer"], row["common_name_1"]) == (result["headline"], "Stiel-Eiche")
    assert (row["verdict_rank"], row["verdict_name"], row["species_1"]) == ("species", *["Quercus robur"] * 2)


def test_a_users_name_stays_text_in_a_sheet(identify):
    assert ",'=il mio," in identify("--lang", "it", "--format", "csv").stdout


def test_commands_follow_the_locale(identify, model, trees, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "fr")
    assert "Quercus robur (chêne pédonculé)" in identify().stdout
    assert "Quercus ilex (chêne vert)" in cli("inspect", model).stdout
    assert "Quercus ilex (encina)" in cli("check", trees, "--lang", "es").stdout


@pytest.mark.parametrize(
    ("listed", "meant"),
    [
        ("Quercus robur L., Celtis australis", {"Quercus robur", "Celtis australis"}),
        ("oak, cork oak", {"Quercus robur", "Quercus ilex"}),
    ],
)
def test_species_takes_any_name(identify, listed, meant):
    result = json.loads(identify("--species", listed, "--format", "jsonl").stdout)
    assert {each["species"] for each in result["candidates"]} == meant


def test_a_slip_in_species_stops_the_run(identify):
    done = identify("--species", "Quercus ilax, Celtis australis", status=2)
    assert "Did you mean 'Quercus ilex'?" in done.stderr
    assert done.stdout == ""
