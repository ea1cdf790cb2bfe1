import logging
import math
import os
import re
import shutil
import unicodedata
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from barkid import DataError, DataSet, Layout, Photo, read_data, read_inputs
from barkid.photos.sources import ZipMember


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names, under="photos"):
    for name in names:
        path = Path(under, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return under


def zipped(*names):
    with zipfile.ZipFile("photos.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return "photos.zip"


@pytest.fixture(params=[touch, zipped])
def make(request):
    return request.param


def facts(data, *fields):
    photos = read_data(data).photos if isinstance(data, str) else getattr(data, "photos", data)
    return [tuple(getattr(photo, field) for field in fields) for photo in photos]


@pytest.mark.parametrize("wrapper", ["", "Field trip/", "a/b/", "test photos/", "train/"])
def test_species_and_trees_in_any_wrapping(make, wrapper):
    data = make(*(wrapper + name for name in ["Oak/007/a.jpg", "Oak/b.jpg", "Ash/007/c.jpg"]))
    expected = [("Ash", "007", None), ("Oak", None, None), ("Oak", "007", None)]
    assert facts(data, "species", "tree", "split") == expected


@pytest.mark.parametrize(
    "paths",
    [
        ("test/Oak/a.jpg", "train/Ash/b.jpg"),
        ("TEST/Oak/a.jpg", "Training/Ash/b.jpg"),
        ("Bark101_test/Oak/a.jpg", "Bark101_train/Ash/b.jpg"),
        ("all/test/images/Oak/a.jpg", "all/train/images/Ash/b.jpg"),
        ("test/test/Oak/a.jpg", "train/train/Ash/b.jpg"),
        ("val/Oak/a.jpg", "train/Ash/b.jpg"),
        ("eval/Oak/a.jpg", "train/Ash/b.jpg"),
        ("Oak/test/a.jpg", "Oak/train/b.jpg", "Ash/train/c.jpg"),
    ],
)
def test_split_folders(make, paths):
    assert set(facts(make(*paths), "species", "tree", "split")) - {("Oak", None, "train")} == {
        ("Oak", None, "test"),
        ("Ash", None, "train"),
    }


def test_validation_photos_train_when_there_are_test_photos():
    data = read_data(touch("test/Oak/a.jpg", "train/Ash/b.jpg", "val/Ash/c.jpg"))
    assert facts(data, "split") == [("test",), ("train",), ("train",)]
    assert data.notes == ("The validation photos of photos count as train.",)


def test_a_folder_beside_train_and_test_is_not_taken_for_a_species():
    with pytest.raises(DataError, match="outside them in extra/Oak"):
        read_data(touch("test/Oak/a.jpg", "train/Oak/b.jpg", "extra/Oak/c.jpg"))


@pytest.mark.parametrize("form", ["{organ}/{species}/t1", "{species}/{organ}/t1", "{species}/t1/{organ}"])
def test_a_folder_named_for_an_organ_is_no_tree(make, form):
    names = [form.format(species=s, organ=o) + "/a.jpg" for s in ("Ash", "Oak") for o in ("Bark", "leaves")]
    assert sorted(facts(make(*names), "species", "tree", "organ")) == [
        (species, "t1", organ) for species in ("Ash", "Oak") for organ in ("bark", "leaf")
    ]


def test_several_data_sets_share_their_species_and_keep_their_organs():
    bark = touch("Quercus_robur/a.jpg", "Ash/b.jpg", under="bark")
    other = touch("quercus robur /c.jpg", "ASH/flower/d.jpg", under="other")
    assert facts(read_data([bark, read_data(other)], Layout(organ="leaf")), "species", "organ") == [
        ("Ash", "leaf"),
        ("Quercus robur", "leaf"),
        ("Ash", "flower"),
        ("Quercus robur", "leaf"),
    ]
    assert facts(read_data([bark, other]), "organ") == [("bark",), ("bark",), ("flower",), (None,)]


OAK, BEECH = "Quercus robur", "Fagus sylvatica"


@pytest.mark.parametrize(
    ("folders", "levels", "expected"),
    [
        ([f"2023/{OAK}", f"2023/{BEECH}", f"2024/{OAK}"], "other/species", {(OAK, None), (BEECH, None)}),
        (["2023/Oak", "2024/Ash"], "other/species", {("Oak", None), ("Ash", None)}),
        (["2023/0", "2024/1"], "other/species", {("0", None), ("1", None)}),
        (["cam1/Drawn plated", "cam2/Dąb"], "other/species", {("Drawn plated", None), ("Dąb", None)}),
        ([f"North/{OAK}/1", f"South/{BEECH}/2"], "other/species/tree", {(OAK, "1"), (BEECH, "2")}),
        (["all/North/Dąb/1", "all/South/Dąb/2"], "other/other/species/tree", {("Dąb", "1"), ("Dąb", "2")}),
        (["Quercus/robur", "Fagus/sylvatica"], "genus/species", {(OAK, None), (BEECH, None)}),
        ([f"Quercus/{OAK}/1", "Fagus/Fagus_sylvatica/1"], "genus/species/tree", {(OAK, "1"), (BEECH, "1")}),
        (["Quercus/robur", "Quercus/ilex"], "genus/species", {(OAK, None), ("Quercus ilex", None)}),
        (
            [f"Fagaceae/{OAK}", "Oleaceae/Fraxinus ornus"],
            "other/species",
            {(OAK, None), ("Fraxinus ornus", None)},
        ),
        ([f"{OAK}/1", f"{OAK}/2"], "species/tree", {(OAK, "1"), (OAK, "2")}),
        (["Dąb/tree0", "Dąb/tree1"], "species/tree", {("Dąb", "tree0"), ("Dąb", "tree1")}),
    ],
)
def test_other_levels_are_refused_with_the_option_that_reads_them(make, folders, levels, expected):
    data = make(*(f"{folder}/a.jpg" for folder in folders))
    with pytest.raises(DataError) as caught:
        read_data(data)
    assert (caught.value.code, re.search(r"--folders ([a-z/]+)", str(caught.value))[1]) == (
        "ambiguous_folders",
        levels,
    )
    assert set(facts(read_data(data, Layout(folders=levels)), "species", "tree")) == expected


@pytest.mark.parametrize(
    "folders",
    [
        ["images/Oak", "images/Ash", "masks/Oak", "masks/Ash"],
        ["images", "masks"],
        ["train/Oak", "unseen/Oak"],
        ["DCIM/100APPLE", "DCIM/101APPLE"],
        ["bark/Dąb", "bark/Buk", "leaf/Dąb", "bud/Dąb"],
        ["2023-05-01", "2023-05-02"],
    ],
)
def test_folders_that_are_no_species_are_refused(folders):
    with pytest.raises(DataError, match="--folders"):
        read_data(touch(*(f"{folder}/a.jpg" for folder in folders)))


@pytest.mark.parametrize(
    "folders",
    [
        ["0", "1", "2"],
        ["0/1", "0/2", "1/1"],
        ["1355868", "1978"],
        ["class 1/tree a", "class 2/tree a"],
        ["BOJ/41", "CHR/41"],
        ["Oak/north side", "Oak/by the gate", "Ash/north side"],
        ["Dąb/churchyard", "Buk/riverside", "Buk/A", "Dąb/A"],
        ["Quercus/1", "Quercus/old one", "Fagus/Fagus 1", "Fagus/north"],
        [f"{OAK}/{OAK} 1", f"{OAK}/spring", f"{BEECH}/spring"],
        ["Oak", "Ash", "other"],
    ],
)
def test_ordinary_names_are_species(folders):
    data = touch(*(f"{folder}/a.jpg" for folder in folders), under="My photos")
    assert set(facts(data, "species", "tree")) == {(*folder.split("/"), None)[:2] for folder in folders}


def test_each_species_folder_can_be_named_by_itself():
    data = [touch("tree0/a.jpg", "tree1/a.jpg", under=species) for species in (OAK, BEECH)]
    with pytest.raises(DataError, match=r"all of Quercus robur, pass --folders tree\."):
        read_data(data)
    assert facts(read_data(data, Layout(folders="tree")), "species", "tree") == [
        (species, tree) for species in (OAK, BEECH) for tree in ("tree0", "tree1")
    ]


def test_each_genus_folder_can_be_named_by_itself():
    data = [touch("alba/a.jpg", "nigra/a.jpg", under=genus) for genus in ("Quercus", "Populus")]
    expected = ["Quercus alba", "Quercus nigra", "Populus alba", "Populus nigra"]
    assert [photo.species for photo in read_data(data).photos] == expected


def test_levels_can_join_an_id_or_name_a_source():
    data = touch("Ann/North/Oak/1/leaf/a.jpg")
    layout = Layout(folders="source/tree/species/tree")
    assert facts(read_data(data, layout), "collection", "species", "tree", "organ") == [
        ("Ann", "Oak", "North/1", "leaf")
    ]
    with pytest.raises(DataError, match="Did you mean 'species'"):
        Layout(folders="other/specie")


def test_plantnets_organs():
    data = touch(*(f"{organ}/Oak/a.jpg" for organ in ("auto", "bark", "habit", "other")))
    expected = [("Oak", organ) for organ in (None, "bark", "entire", None)]
    assert facts(data, "species", "organ") == expected
    rows = (f"{organ}/Oak/a.jpg,Oak,{organ}\n" for organ in ("auto", "bark", "habit", "other"))
    Path("photos/m.csv").write_text("path,species,organ\n" + "".join(rows))
    assert facts("photos/m.csv", "species", "organ") == expected


def test_the_organ_given_wins_over_one_folders_name_and_cannot_be_several():
    data = touch("leaf/Oak/a.jpg", "leaf/Ash/a.jpg")
    assert facts(read_data(data, Layout(organ="bark")), "organ") == [("bark",)] * 2
    with pytest.raises(DataError, match="several organs"):
        read_data(touch("bark/Oak/a.jpg"), Layout(organ="bark"))


@pytest.mark.parametrize("folders", [("images", "masks"), ("Ann", "Ben")])
def test_a_manifest_wins_over_folders_that_name_none_of_its_species(folders):
    touch(*(f"{folder}/a.jpg" for folder in folders))
    Path("photos/manifest.csv").write_text(f"path,species\n{folders[0]}/a.jpg,Oak\n{folders[1]}/a.jpg,Ash\n")
    assert facts("photos", "species") == [("Oak",), ("Ash",)]


def test_a_sheet_to_fill_in_leaves_doubtful_species_empty():
    data = read_data(touch("DCIM/100APPLE/a.jpg", "DCIM/101APPLE/a.jpg"), needs_species=False)
    assert facts(data, "species") == [(None,), (None,)]


def test_a_photo_with_no_extension_is_known_by_its_content():
    touch("files/LICENSE")
    for name in "20240101_camera1", "2024.01.02":
        Image.new("RGB", (8, 8)).save(f"photos/files/{name}", "JPEG")
    Path("field.csv").write_text("path,species\nfiles/20240101_camera1,Oak\n")
    for folder in "photos", shutil.make_archive("photos", "zip", "photos"):
        assert [Path(photo.name).name for photo in read_inputs([folder])] == [
            "2024.01.02",
            "20240101_camera1",
        ]
        assert read_data("field.csv", Layout(photo_folder=folder)).notes == ()


def test_photos_made_in_memory_are_held_to_the_same_rules():
    made = [
        Photo("a.jpg", "a", "Red_oak", 7, "Leaves", "Training"),
        Photo(b"", "b", "red oak", math.nan, split="val"),
    ]
    expected = [(Path("a.jpg"), "Red oak", "7", "leaf", "train"), (b"", "Red oak", None, None, "test")]
    assert facts(read_data(DataSet(made)), "source", "species", "tree", "organ", "split") == expected
    assert facts(read_data(made), "source", "species", "tree", "organ", "split") == expected
    clean = Photo(b"", "c", "my_label")
    assert read_data([clean]).photos == (clean,)


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        *((Photo(b"", "b", species), "no species: b") for species in (None, " ", math.nan, "None")),
        (Photo(b"", "b", "Oak", organ="brak"), "Did you mean 'bark'"),
        (Photo(b"", "b", "Oak", split="tset"), "train or test"),
        ("b.jpg", "not a str"),
    ],
)
def test_a_wrong_photo_in_memory_is_refused(photo, message):
    with pytest.raises(DataError, match=message):
        read_data(DataSet((Photo(b"", "a", "Ash"), photo)))


def test_junk_is_no_photo_and_no_species(make):
    junk = [".DS_Store", "Oak/._a.jpg", "__MACOSX/Oak/a.jpg", "Oak/Thumbs.db", ".trash/a.jpg", "README"]
    data = read_data(make("Oak/a.JPG", "Oak/b.Jpeg", "Ash/c.HEIC", "Ash/@eaDir/c.jpg", *junk))
    assert [Path(photo.name).name for photo in data.photos] == ["c.HEIC", "a.JPG", "b.Jpeg"]
    assert data.notes == ()


def test_nothing_is_left_out_unseen(make):
    data = read_data(make("Oak/a.jpg", "Oak/b.CR2", "Ash/c.jpg", "loose.jpg"))
    assert len(data.photos) == 2
    assert "b.CR2" in data.notes[0]
    assert "loose.jpg" in data.notes[1]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a.jpg"], "No photo in .* has a species"), (["Oak/a.NEF"], r"no photos .*a\.NEF.*RAW")],
)
def test_a_folder_with_nothing_to_learn(make, names, message):
    with pytest.raises(DataError, match=message):
        read_data(make(*names))


def test_the_order_depends_on_neither_the_system_nor_how_accents_are_encoded(make):
    decomposed = unicodedata.normalize("NFD", "Érable")
    data = make("ash/a.jpg", f"{decomposed}/a.jpg", "Oak/b.jpg", "Oak/B2.jpg", "Oak/a.jpg")
    assert [(species, Path(name).stem) for species, name in facts(data, "species", "name")] == [
        ("Oak", "B2"),
        ("Oak", "a"),
        ("Oak", "b"),
        ("ash", "a"),
        ("Érable", "a"),
    ]


def test_names_are_paths_as_typed():
    assert facts(touch("Oak/a.jpg"), "name", "source") == [
        (str(Path("photos/Oak/a.jpg")), Path("photos/Oak/a.jpg"))
    ]
    data = read_data(zipped("Oak\\a.jpg"))
    assert facts(data, "name", "species") == [(str(Path("photos.zip/Oak/a.jpg")), "Oak")]
    assert data.files == (Path("photos.zip"),)


def test_a_zip_from_macos_has_utf8_names_without_saying_so():
    path = Path(zipped("XXrable/a.jpg"))
    path.write_bytes(path.read_bytes().replace(b"XX", "É".encode()))
    (photo,) = read_data(path).photos
    assert photo.species == "Érable"
    with zipfile.ZipFile(path) as archive:
        assert photo.source == ZipMember(path, archive.namelist()[0])


def test_a_cut_zip():
    path = Path(zipped("Oak/a.jpg"))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(DataError, match=r"Cannot read the zip photos\.zip"):
        read_data(path)


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_once():
    touch("Oak/a.jpg")
    touch("b.jpg", under="elsewhere")
    links = {"Ash": "../elsewhere", "Alias": "Oak", "Oak/up": "..", "Oak/top": "../..", "Oak/gone.jpg": "no"}
    for link, target in (links | {"Elm": "../elsewhere", "self": "self"}).items():
        Path("photos", link).symlink_to(target)
    data = read_data("photos")
    assert facts(data, "name") == [("photos/Ash/b.jpg",), ("photos/Oak/a.jpg",), ("photos/Oak/gone.jpg",)]
    assert all(f"photos/{link}" in " ".join(data.notes) for link in ("Alias", "Oak/up", "Elm", "self"))


def test_a_mask_beside_its_photo():
    data = touch("Oak/a.jpg", "Oak/a-mask.png", "Oak/face_mask.png")
    assert facts(data, "mask") == [(Path("photos/Oak/a-mask.png"),), (None,)]


def test_a_folder_that_gives_no_species_is_read_by_its_manifest():
    manifest = "path,species\nimages/b.jpg,Oak\nimages/a.jpg,Ash\n"
    Path(touch("images/a.jpg", "images/b.jpg"), "labels.csv").write_text(manifest)
    assert facts("photos", "species") == [("Oak",), ("Ash",)]
    with zipfile.ZipFile(zipped("set/images/a.jpg", "set/images/b.jpg"), "a") as archive:
        archive.writestr("set/labels.csv", manifest)
    assert facts("photos.zip", "species", "source")[0] == (
        "Oak",
        ZipMember(Path("photos.zip"), "set/images/b.jpg"),
    )


def test_tree_ids_from_file_names():
    data = touch("BOJ/41_BOJ_83_Nexus_1.jpg", "BOJ/41_BOJ_83_Nexus_2.jpg", "CHR/007_CHR_20_Galaxy_1.jpg")
    assert facts(read_data(data, Layout(tree_pattern=r"^(\d+)_")), "tree") == [("41",), ("41",), ("007",)]
    with pytest.raises(DataError, match=r"finds no id in .*007_CHR"):
        read_data(data, Layout(tree_pattern=r"\d+_BOJ"))
    with pytest.raises(DataError, match="not a regular expression"):
        Layout(tree_pattern="*_")


def test_inputs_have_a_tree_for_each_subfolder(make):
    data = make("loose.jpg", "Ash/1/a.jpg", "Oak/1/bark/b.jpg", "Oak/1/leaf/c.jpg", "t7/d.jpg")
    assert facts(read_inputs([data]), "tree", "organ", "species") == [
        (None, None, None),
        ("Ash/1", None, None),
        ("Oak/1", "bark", None),
        ("Oak/1", "leaf", None),
        ("t7", None, None),
    ]


def test_folders_named_together_are_not_one_tree():
    touch("a/x.jpg", "b/x.jpg", "b/1/x.jpg", "c/bark/x.jpg", "c/leaf/x.jpg", under=".")
    trees = [photo.tree for photo in read_inputs(["b", "a", "a/x.jpg", "c/bark", "c/leaf"])]
    assert trees == ["b", "b/1", "a", None, "c", "c"]


def test_a_pattern_does_not_merge_the_trees_of_two_input_folders():
    photos = read_inputs([touch("Ash/1_a.jpg", "Oak/1_a.jpg", "2_a.jpg")], Layout(tree_pattern=r"^\d+"))
    assert [photo.tree for photo in photos] == ["2", "Ash/1", "Oak/1"]


def test_inputs_that_are_missing_or_no_photos_still_get_a_row():
    Path("notes.txt").write_text("Rain all day.")
    names = ["gone.jpg", "notes.txt", "raw.CR2", "gone"]
    assert [photo.name for photo in read_inputs(names)] == names


def test_an_input_folder_is_read_as_it_is_reached(caplog):
    caplog.set_level(logging.INFO, "barkid")
    photos = read_inputs([touch("a/1.jpg", "b/1.jpg", "b/1.ARW")])
    next(photos)
    touch("b/2.jpg")
    assert len(list(photos)) == 2
    assert "1.ARW" in caplog.text


def test_inputs_with_no_photo_at_all():
    with pytest.raises(DataError, match="no photos in photos"):
        list(read_inputs([touch("README")]))


@pytest.mark.parametrize(
    ("name", "photos", "species", "tested"),
    [
        ("bark101", 2587, 101, 1295),
        ("barkvn", 288, 12, 0),
        ("flowers17", 1020, 17, 340),
        ("imageclef2013-sample", 30, 5, 0),
    ],
)
def test_real_folders_as_they_are(shared, name, photos, species, tested):
    found = read_data(shared / name).photos
    assert (len(found), len({photo.species for photo in found})) == (photos, species)
    assert sum(photo.split == "test" for photo in found) == tested


def test_real_folders_with_a_manifest_or_masks(shared):
    assert len({photo.species for photo in read_data(shared / "flavia").photos}) == 32
    assert [photo.mask is not None for photo in read_inputs([shared / "leaf-masks"])] == [True] * 60
