"""From a roll to its trees."""

import csv
import io
import zipfile
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import barkid
from barkid.photos.capture import read_capture
from camera import BEECH, BIRCH, LATITUDE, LONGITUDE, OAK, PINE, exif_of, north, numbers
from support import cli


def test_a_tree_is_a_run_of_photos_on_one_spot(camera, run):
    for seconds, metres in [(0, 0), (35, 40), (45, 10), (200, 15), (210, 20), (225, 500)]:
        camera.take(OAK, seconds, north(metres), zone="+01:00")
    survey = run()
    assert numbers(survey) == [[1, 2, 3], [4, 5], [6]]
    first = survey.trees[0]
    assert (first["tree"], first["suggested"], first["common_name"]) == ("T0001", OAK, "English oak")
    assert first["species"] is None
    assert first["time"] == datetime(2027, 5, 31, 10, tzinfo=timezone(timedelta(hours=1)))
    assert (first["latitude"], first["longitude"]) == pytest.approx(north(10), abs=1e-6)
    assert numbers(run("slow.csv", pause=180)) == [[1, 2, 3, 4, 5], [6]]


@pytest.mark.parametrize("position", [None, north(0)])
def test_two_species_are_parted_however_close(camera, run, position):
    for at, species in enumerate([OAK, OAK, BEECH, BEECH, OAK]):
        camera.take(species, 15 * at, position)
    assert numbers(run()) == [[1, 2], [3, 4], [5]]


def test_an_unknown_photo_neither_splits_nor_spoils_a_tree(camera, run):
    photos = [camera.take(species, 30 * at) for at, species in enumerate([OAK, None, OAK])]
    camera.take(None, 900)
    survey = run()
    assert numbers(survey) == [[1, 2, 3], [4]]
    tree, blank = survey.trees
    alone = run("alone.csv", photos[::2], pause=60).trees[0]
    assert (tree["candidates"], tree["left_out"]) == (alone["candidates"], "DCIM/IMG_0002.jpg")
    assert blank["suggested"] is None
    assert blank["needs_review"].startswith("unknown: ")


def test_photos_with_no_metadata_join_only_a_tree_that_surrounds_them(camera, run):
    for seconds in (0, None, 30, None, 400, None, None):
        camera.take(OAK, seconds)
    assert numbers(survey := run()) == [[1, 2, 3], [5], [4], [6], [7]]
    assert (survey.trees[-1]["time"], survey.trees[-1]["latitude"]) == (None, None)


def test_a_phone_with_no_fix_gives_no_position(camera, run):
    for seconds, position in [(0, (0.0, 0.0)), (10, north(0)), (500, (0.0, 0.0))]:
        camera.take(OAK, seconds, position)
    assert [tree["latitude"] for tree in run().trees] == [pytest.approx(LATITUDE), None]


@pytest.mark.parametrize(("make", "places"), [("Other", (None, None)), ("Acme", (north(0), north(300)))])
def test_two_cameras_at_work_at_once_are_kept_apart(camera, run, make, places):
    for seconds in (0, 20):
        camera.take(OAK, seconds, places[0])
        camera.take(OAK, seconds + 5, places[1], make=make)
    assert numbers(run()) == [[1, 3], [2, 4]]


def test_two_cameras_in_two_time_zones_at_one_tree(camera, run):
    camera.take(OAK, 7200, north(0), zone="+02:00")
    camera.take(OAK, 10, north(5), zone="+00:00", make="Other")
    camera.take(OAK, 7215, north(0), zone="+00:00", make="Other")
    assert numbers(survey := run()) == [[1, 2], [3]]
    assert survey.trees[0]["needs_review"]


@pytest.mark.parametrize("suffix", ["heic", "png", "webp", "tif", "avif"])
def test_each_format_gives_its_time_and_place(camera, suffix):
    capture, _ = read_capture(camera.take(OAK, 5, north(0), name=f"a.{suffix}", zone="-03:30"))
    assert (capture.clock % 86400, capture.offset, capture.camera) == (36005, -12600, "Acme Phones")
    assert capture.position == pytest.approx((LATITUDE, LONGITUDE), abs=1e-7)


@given(st.floats(-89, 89), st.floats(0.001, 179), st.sampled_from("<>"), st.booleans())
def test_positions_that_pillow_writes_are_read(tmp_path_factory, latitude, longitude, order, west):
    exif = exif_of(0, position := (round(latitude, 7), -longitude if west else longitude))
    exif.endian = order
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({7: (4.0, 14.0, 58.0), 29: "2027:05:31"})
    Image.new("RGB", (8, 8)).save(path := tmp_path_factory.getbasetemp() / "gps.jpg", exif=exif)
    capture, _ = read_capture(path)
    assert capture.offset == 5.75 * 3600  # by the satellites' clock
    assert capture.position == pytest.approx(position, abs=1e-6)


def test_subfolders_are_trees_unless_they_hold_a_walk(camera, run):
    camera.take(OAK, 0, north(0), name="gate/0001.jpg")
    camera.take(BIRCH, 9000, north(900), name="gate/0002.jpg")
    camera.take(OAK, 5, north(0), name="007/0003.jpg")
    for at in range(4, 6):
        camera.take(OAK, 1000 * at, name=f"2027-05-31/{at:04}.jpg")
    for at in range(6, 20):
        camera.take(OAK, 1000 * at, north(100 * at), name=f"Anna/{at:04}.jpg")
    survey = run()
    assert numbers(survey) == [[3], [1, 2], *([at] for at in range(4, 20))]
    assert [tree["tree"] for tree in survey.trees[:3]] == ["007", "gate", "T0001"]
    assert survey.trees[1]["needs_review"].startswith("photos disagree")
    assert len(run("each.csv", subfolders=True).trees) == 4


def test_a_sheet_gives_ids_and_keeps_its_own_columns(camera, run):
    camera.walk(OAK, BIRCH)
    (sheet := camera.folder / "field.csv").write_text(
        "path,tree,species,girth\nIMG_0001.jpg,A,,120\nIMG_0002.jpg,B,,85\n"
        "IMG_0003.jpg,B,Betula nana,\nIMG_0004.jpg,,,\n"
    )
    survey = run(inputs=sheet)
    assert numbers(survey) == [[1], [2, 3], [4]]
    assert [(t["tree"], t["species"], t.get("girth")) for t in survey.trees] == [
        ("A", None, 120),
        ("B", "Betula nana", 85),
        ("T0001", None, None),
    ]


def field_log(camera, species):
    rows = [["path", "tree", "organ", "species", "time", "latitude", "longitude", "suggested", "confidence"]]
    with zipfile.ZipFile(path := camera.folder.parent.with_name("log.zip"), "w") as archive:
        for at, (drawn, name) in enumerate(zip([OAK, BIRCH, PINE], species, strict=True)):
            for number in (1, 2):
                archive.write(camera.take(drawn), member := f"photos/20270531-10000{at}/{number}.jpg")
                time = f"2027-05-31T10:00:0{at}+02:00"
                rows.append([member, f"20270531-10000{at}", "bark", name, time, 48.5, 9.25, BEECH, 0.5])
        csv.writer(text := io.StringIO()).writerows(rows)
        archive.writestr("manifest.csv", text.getvalue().encode("utf-8-sig"))
    return path


def test_a_phones_field_log_is_surveyed_and_trained_on(camera, run):
    log = field_log(camera, [OAK, "Betula nana", ""])
    trees = run(inputs=log).trees
    assert [(t["species"], t["suggested"], t["latitude"], len(t["photos"])) for t in trees] == [
        (OAK, OAK, 48.5, 2),
        ("Betula nana", BIRCH, 48.5, 2),
        (None, PINE, 48.5, 2),
    ]
    assert run(inputs=log).added == 0
    for data in (log, camera.folder.parent / "trees.xlsx"):
        photos = barkid.read_data(data).photos
        assert [(each.species, each.organ) for each in photos] == [(OAK, "bark")] * 2 + [
            ("Betula nana", "bark")
        ] * 2
        assert barkid.train(data, "bark-tiny", workers=1).species == ("Betula nana", OAK)


def test_a_field_log_with_nothing_confirmed_teaches_nothing(camera):
    with pytest.raises(barkid.DataError, match="does not learn from its own suggestions"):
        barkid.read_data(field_log(camera, ["", "", ""]))


def test_a_damaged_photo_is_named_and_left_for_the_next_run(camera, model_file):
    camera.walk(OAK, BIRCH)
    photo = camera.folder / "IMG_0004.jpg"
    photo.write_bytes((whole := photo.read_bytes())[:900])
    call = "survey", camera.folder, "-o", camera.folder / "trees.csv", "-m", model_file, "--lang", "de"
    failed = cli(*call, status=1)
    assert "IMG_0004.jpg: the photo is damaged" in failed.stderr
    assert [
        line.split() for line in failed.stdout.splitlines() if "Fagaceae" in line or "Quercus " in line
    ] == [
        ["Quercus", "robur", "Stiel-Eiche", "1"],
        ["Quercus", "Eiche", "1"],
        ["Fagaceae", "Buchengewächse", "1"],
    ]
    photo.write_bytes(whole)
    assert "New: 1." in cli(*call).stderr
