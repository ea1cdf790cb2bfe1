import json
import re
import shutil

import attrs
import pytest
from PIL import Image

import barkid
from barkid import check
from barkid.checking import SharedTree, similar_names
from barkid.testing import SPECIES, draw_bark
from support import cli


@pytest.fixture
def flawed(tmp_path):
    for number in range(5):
        Image.fromarray(draw_bark("Drawn plated", number)).save(tmp_path / f"{number}.jpg")
    shutil.copy(tmp_path / "0.jpg", tmp_path / "copy.jpg")
    Image.open(tmp_path / "3.jpg").resize((120, 120)).save(tmp_path / "small.png")
    (tmp_path / "empty.jpg").touch()
    rows = [
        "path,species,tree,split",
        "0.jpg,Quercus robur,a,train",
        "1.jpg,Quercus robur,b,train",
        "2.jpg,Quercus robur,b,test",
        "copy.jpg,Quercus robur,c,test",
        "3.jpg,Quercus robur,d,train",
        "small.png,Quercus robus,a,train",
        "4.jpg,Quercus robus,b,test",
        "empty.jpg,Quercus robus,b,test",
    ]
    (tmp_path / "data.csv").write_text("\n".join(rows))
    return tmp_path / "data.csv"


def test_each_flaw_is_found(flawed):
    found = json.loads(cli("check", flawed, "--format", "json", status=1).stdout)
    assert found["species"] == [
        {"species": "Quercus robur", "photos": 5, "trees": 4, "groups": 3, "test_photos": 2},
        {"species": "Quercus robus", "photos": 2, "trees": 2, "groups": 2, "test_photos": 1},
    ]
    assert [each["photo"][-9:] for each in found["unreadable"]] == ["empty.jpg"]
    exact, near = found["duplicates"]
    assert (exact["exact"], exact["on_both_sides"], near["exact"], near["on_both_sides"]) == (1, 1, 0, 0)
    assert found["under_two_species"] == [near]
    assert found["test_photos_like_training"] == exact["photos"][1:]
    assert found["test_photos_sharing_a_tree"] == 1
    assert found["similar_names"] == [["Quercus robur", "Quercus robus"]]
    assert check(flawed).trees_on_both_sides == (SharedTree("Quercus robur", "b", 1, 1),)


def test_the_table(flawed):
    printed = cli("check", flawed, status=1).stdout
    for part in (
        "empty.jpg: the file is empty",
        "small.png (Quercus robus)",
        "1 of 3 test photos share a tree",
    ):
        assert part in printed


def test_clean_data(drawn):
    printed = cli("check", drawn).stdout
    assert "32 photos of 4 species" in printed
    assert printed.count(": none") == 5


def test_data_with_no_readable_photo(tmp_path):
    for name in ("oak", "ash"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").write_text("text")
    assert "Unreadable files: 2" in cli("check", tmp_path, status=1).stdout


@pytest.mark.parametrize(
    ("one", "other", "similar"),
    [
        ("Fagus sylvatica", "Fagus silvatica", True),
        ("Fagus sylvatica", "Fagus sylvatca", True),
        ("Fagus sylvatica", "Fagus sylvatiac", True),
        ("Fagus sylvatica", "Fagus sylvatica L.", True),
        ("Picea abies", "Picea abies (L.) H.Karst.", True),
        ("Platanus × hispanica", "Platanus hispanica", True),
        ("Érable champêtre", "Erable champetre", True),
        ("Quercus robur", "Quercus rubra", False),
        ("Pinus pinea", "Pinus pinaster", False),
        ("species 10", "species 11", False),
        ("ash", "asp", False),
    ],
)
def test_similar_names(one, other, similar):
    assert bool(list(similar_names([one, other]))) == similar


def test_the_published_split_of_bark101_leaks(shared):
    findings = check(barkid.read_data(shared / "bark101" / "official.csv"), cache=False)
    assert findings.test_photos_sharing_a_tree == 655
    assert sum(each.exact and each.on_both_sides for each in findings.duplicates) == 1


@pytest.fixture(scope="module")
def judged(drawn, tmp_path_factory):
    """A model of two oaks and a beech, and new trees of which the first two are wrongly labelled."""
    folder = tmp_path_factory.mktemp("judged")
    latin = dict(zip(SPECIES, ["Quercus robur", "Quercus ilex", "Fagus sylvatica"], strict=False))
    known = [photo for photo in barkid.read_data(drawn).photos if photo.species in latin]
    model = barkid.train(
        [attrs.evolve(each, species=latin[each.species]) for each in known], "bark-tiny", workers=1
    )
    model.save(folder / "m.barkid")
    labels = [
        (0, "Fagus sylvatica"),
        (2, "Quercus ilex L."),
        (0, "Quercus robur L."),
        (1, "Quercus"),
        (2, "Fagus sylvatica"),
        (3, "Celtis australis"),
    ]
    for at, (texture, _) in enumerate(labels):
        Image.fromarray(draw_bark(SPECIES[texture], tree=20 + at, size=96)).save(folder / f"{at}.jpg")
    rows = [f"{at}.jpg,{label}" for at, (_, label) in enumerate(labels)]
    (folder / "data.csv").write_text("\n".join(["path,species", *rows, "lost.jpg,Quercus robur"]))
    return folder, model


def test_a_model_lists_wrong_labels_by_how_little_it_believes_them(judged):
    folder, model = judged
    findings = check(folder / "data.csv", model, workers=1)
    expected = []
    for name, label in [("0.jpg", "Fagus sylvatica"), ("1.jpg", "Quercus ilex")]:
        candidates = model.identify(folder / name).candidates
        belief = next(each.confidence for each in candidates if each.species == label)
        expected.append((belief, str(folder / name), candidates[0].species))
    assert [species for _, _, species in expected] == ["Quercus robur", "Fagus sylvatica"]
    assert [(each.confidence, each.photo, each.suggested) for each in findings.doubted] == [
        (pytest.approx(belief, rel=1e-3), *rest) for belief, *rest in sorted(expected)
    ]
    assert (findings.not_in_model, len(findings.unreadable)) == (("Celtis australis",), 1)


def test_the_command_lists_doubted_labels_only_with_a_model(judged):
    folder, _ = judged
    call = "check", folder / "data.csv", "-j", 1
    assert "Doubted" not in cli(*call, status=1).stdout
    assert "Did you mean -m" in cli(*call, folder / "m.barkid", status=2).stderr
    printed = cli(*call, "-m", folder / "m.barkid", status=1).stdout
    assert re.search(
        r"first: 2\n.*0.jpg: labelled Fagus sylvatica .*more like Quercus robur", printed, re.DOTALL
    )
    found = json.loads(cli(*call, "-m", folder / "m.barkid", "--format", "json", status=1).stdout)
    assert {each["species"] for each in found["doubted"]} == {"Fagus sylvatica", "Quercus ilex L."}
