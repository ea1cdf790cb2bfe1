"""What a survey writes, as other programs read it; and what a rerun keeps."""

import csv
import io
import json
import re
import shutil
import subprocess
import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import PatternFill
from openpyxl.worksheet.table import Table

import barkid
from camera import BEECH, BIRCH, LATITUDE, LONGITUDE, OAK, PINE, RECIPE, north, numbers
from support import cli

FORMATS = ["trees.xlsx", "trees.csv", "trees.geojson"]


@pytest.fixture
def job(camera):
    camera.walk(OAK, BIRCH, OAK)
    return camera.folder.parent


def rows_of(path):
    """By other readers than barkid's."""
    if path.suffix == ".xlsx":
        headings, *rows = openpyxl.load_workbook(path).worksheets[0].values
        return [dict(zip(headings, row, strict=True)) for row in rows]
    text = path.read_text("utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines()))
    return [feature["properties"] for feature in json.loads(text)["features"]]


def edit(path, species, delete=None):
    """Fill in the first rows' species, and delete a row."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for at, name in enumerate(species, 2):
            book.active.cell(at, 2, name)
        if delete is not None:
            book.active.delete_rows(delete + 2)
        book.save(path)
        return
    collection = json.loads(path.read_text()) if path.suffix == ".geojson" else None
    rows = collection["features"] if collection else rows_of(path)
    for row, name in zip(rows, species, strict=False):
        row.get("properties", row)["species"] = name
    if delete is not None:
        del rows[delete]
    with path.open("w", encoding="utf-8", newline="") as file:
        if collection:
            json.dump(collection, file)
        else:
            csv.writer(file).writerows([rows[0], *map(dict.values, rows)])


def test_a_workbook_has_numbers_a_filter_links_a_drop_down_and_a_summary(job, run):
    run()
    book = openpyxl.load_workbook(job / "trees.xlsx")
    first, tab = rows_of(job / "trees.xlsx")[0], book.active
    assert (first["time"], first["species"]) == (datetime(2027, 5, 31, 10), None)
    assert (first["latitude"], first["longitude"]) == pytest.approx((LATITUDE, LONGITUDE), abs=1e-6)
    assert 0.5 < first["confidence"] <= 1
    assert tab.auto_filter.ref == tab.dimensions
    assert [cell.hyperlink.target for cell in tab[2] if cell.hyperlink] == [
        "DCIM/IMG_0001.jpg",
        "DCIM/IMG_0002.jpg",
    ]
    (choices,) = tab.data_validations.dataValidation
    assert "B4" in choices
    assert [cell.value for (cell,) in book["names"][choices.formula1[6:]]] == sorted(
        [OAK, BIRCH, PINE, BEECH]
    )
    counts = {(rank, name): trees for rank, name, _, trees in list(book["summary"].values)[1:]}
    assert (counts["species", OAK], counts["genus", "Betula"], counts["family", "Fagaceae"]) == (2, 1, 2)


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's ogr2ogr is not on PATH")
@pytest.mark.parametrize("name", FORMATS[1:])
def test_gdal_reads_points_and_types(job, camera, run, name):
    camera.take(PINE)
    run(name)
    guess = ["-oo", "X_POSSIBLE_NAMES=lon*", "-oo", "Y_POSSIBLE_NAMES=lat*", "-oo", "AUTODETECT_TYPE=YES"]
    call = ["ogrinfo", "-al", job / name, *guess * name.endswith(".csv")]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert (done.stderr, done.stdout.count("POINT (")) == ("", 3)
    for line in (
        "Feature Count: 4",
        "tree: String",
        "time: DateTime",
        "confidence: Real",
        f"POINT ({LONGITUDE} {LATITUDE})",
    ):
        assert line in done.stdout
    assert ("photos: StringList" in done.stdout) == name.endswith(".geojson")


@pytest.mark.parametrize("name", FORMATS)
def test_a_rerun_reads_and_adds_only_what_is_new(job, camera, run, name, monkeypatch):
    run(name)
    edit(job / name, ["Quercus petraea"], delete=2)
    before, read, predict = rows_of(job / name), [], barkid.Model.try_predict
    camera.walk(PINE, start=3)
    monkeypatch.setattr(
        barkid.Model, "try_predict", lambda model, photos: read.extend(photos) or predict(model, photos)
    )
    assert numbers(run(name)) == [[1, 2], [3, 4], [7, 8]]
    assert [photo.source.name for photo in read] == ["IMG_0007.jpg", "IMG_0008.jpg"]
    *old, new = rows_of(job / name)
    assert (old, new["tree"], new["suggested"]) == (before, "T0004", PINE)
    content = (job / name).read_bytes()
    assert (run(name).added, (job / name).read_bytes()) == (0, content)
    assert numbers(run(name, restore=True))[-1] == [5, 6]


def test_a_rerun_without_the_list_of_species_says_so(job, run, caplog):
    run(species=[OAK, PINE])
    run(species=[OAK, PINE])
    assert "--species" not in caplog.text
    run()
    assert "limited by --species" in caplog.text


def test_a_rerun_keeps_all_that_the_user_did_to_a_workbook(job, camera, run):
    run()
    book = openpyxl.load_workbook(path := job / "trees.xlsx")
    tab = book.active
    tab.auto_filter.ref = None
    for cell in (cell for row in tab for cell in row):
        cell.hyperlink = None
    rows = list(tab.values)
    for at, row in enumerate([rows[0], *rows[:0:-1]], 1):  # sorted, and moved right for a column of their own
        for column, value in enumerate(["girth" if at == 1 else 50 * at, *row], 1):
            tab.cell(at, column).value = value
    tab["T1"], tab["T2"], tab["C4"] = "diameter", "=A2/PI()", "Quercus rubra"
    tab["B4"].fill = PatternFill("solid", "FF0000")
    tab.add_table(Table(displayName="Trees", ref="A1:S4"))
    book.create_sheet("costs", 0)["A1"] = "=SUM(trees!A:A)"
    (chart := BarChart()).add_data(Reference(tab, 1, 2, 1, 4))
    book["costs"].add_chart(chart, "C3")
    book["summary"]["A20"] = "checked in May"
    book.save(path)
    before = {name: zipfile.ZipFile(path).read(name) for name in zipfile.ZipFile(path).namelist()}
    cells = {
        c.coordinate: (c.value, c.style_id) for row in openpyxl.load_workbook(path)["trees"] for c in row
    }

    camera.walk(PINE, start=3)
    assert [tree["tree"] for tree in run().trees] == ["T0003", "T0002", "T0001", "T0004"]
    changed = {name for name, content in before.items() if zipfile.ZipFile(path).read(name) != content}
    assert {name for name in changed if "_rels" not in name} == {
        "xl/workbook.xml",
        "xl/worksheets/sheet2.xml",
        "xl/tables/table1.xml",
    }
    tab = openpyxl.load_workbook(path)["trees"]
    assert {place: (tab[place].value, tab[place].style_id) for place in cells} == cells
    assert (tab["A5"].value, tab["B5"].value, tab["B5"].fill.fill_type) == (None, "T0004", None)
    assert tab.tables["Trees"].ref == "A1:S5"


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
def test_a_workbook_goes_through_libreoffice_and_back(job, camera, run, tmp_path):
    first = run().trees
    book = openpyxl.load_workbook(path := job / "trees.xlsx")
    book.active["T1"], book.active["T2"] = "sum", "=1+2"
    book.save(path)
    camera.walk(PINE, start=3)
    run()
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path, path], check=True
    )
    shutil.move(tmp_path / path.name, path)
    camera.walk(BEECH, start=4)
    trees = run().trees
    assert [tree["suggested"] for tree in trees] == [OAK, BIRCH, OAK, PINE, BEECH]
    assert trees[0] == first[0] | {"sum": 3}
    assert openpyxl.load_workbook(path, data_only=True).active["T2"].value == 3


def test_a_csv_file_keeps_the_form_that_a_german_excel_gave_it(job, camera, run):
    run("trees.csv")
    path = job / "trees.csv"
    rows = [row | {"Höhe": "12,5"} for row in rows_of(path)]
    for row in rows:
        row.update({key: row[key].replace(".", ",") for key in ("confidence", "latitude", "longitude")})
    with path.open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *map(dict.values, rows)])
    before = path.read_bytes().decode("cp1252")
    camera.walk(PINE, start=3)
    assert run("trees.csv").trees[0]["latitude"] == LATITUDE
    after = path.read_bytes().decode("utf-8-sig")
    assert after.startswith(before)
    assert ";-0,2956789;" in after.removeprefix(before)


@pytest.mark.parametrize("with_record", [True, False])
def test_moved_and_copied_photos_are_not_surveyed_twice(job, camera, run, tmp_path, with_record):
    run()
    edit(job / "trees.xlsx", [OAK, BIRCH])
    if not with_record:
        (job / ".trees.xlsx.json").unlink()
    camera.folder = camera.folder.rename(job / "May; 2027")
    assert (survey := run()).added == 0
    assert survey.trees[0]["photos"] == ["May; 2027/IMG_0001.jpg", "May; 2027/IMG_0002.jpg"]
    assert run(inputs=shutil.copytree(camera.folder, tmp_path / "backup")).added == 0
    moved = job.rename(tmp_path / "elsewhere")
    assert barkid.train(moved / "trees.xlsx", RECIPE, workers=1).trained_on.photos == 4


def test_a_new_photo_under_an_old_name_is_not_taken_for_the_confirmed_one(job, camera, run):
    run()
    edit(job / "trees.xlsx", [OAK])
    camera.take(PINE, 86400, name="IMG_0001.jpg")
    assert numbers(run()) == [[2], [3, 4], [5, 6], [1]]


def test_a_new_photo_in_a_trees_folder_joins_its_row(camera, run):
    camera.take(OAK, name="gate/0001.jpg")
    run()
    edit(camera.folder.parent / "trees.xlsx", [OAK])
    camera.take(OAK, name="gate/0002.jpg")
    assert numbers(survey := run()) == [[1, 2]]
    assert survey.trees[0]["species"] == OAK


@pytest.mark.parametrize("name", FORMATS)
def test_names_stay_text(camera, run, name):
    camera.take(OAK, name="=1+1/@a #1,u\u0308.jpg")
    run(name)
    (tree,) = run(name).trees
    assert (tree["tree"], tree["photos"]) == ("=1+1", ["DCIM/=1+1/@a #1,ü.jpg"])
    assert next(barkid.read_inputs([camera.folder.parent / name])).source.is_file()
    if name.endswith(".xlsx"):
        assert openpyxl.load_workbook(camera.folder.parent / name).active["A2"].data_type == "s"
    elif name.endswith(".csv"):
        assert rows_of(camera.folder.parent / name)[0]["tree"] == "'=1+1"


def test_other_files_and_open_ones_are_left_alone(job, run):
    (job / "costs.csv").write_text("tree,cost\n1,200\n")
    run()
    (job / "~$trees.xlsx").touch()
    for name, code in [
        ("costs.csv", "output_exists"),
        ("trees.xlsx", "sheet_open"),
        ("trees", "output_format"),
    ]:
        with pytest.raises(barkid.OutputError) as refused:
            run(name)
        assert refused.value.code == code
    assert (job / "costs.csv").read_text() == "tree,cost\n1,200\n"


def test_what_is_saved_during_a_rerun_is_kept(job, camera, run):
    run()
    camera.walk(PINE, start=3)
    run(progress=lambda *_: edit(job / "trees.xlsx", ["Quercus rubra"]))
    assert [row["species"] for row in rows_of(job / "trees.xlsx")] == ["Quercus rubra", None, None, None]


def test_a_survey_is_converted_without_its_photos(job, camera, run):
    camera.take(PINE)
    run()
    edit(source := job / "trees.xlsx", ["holm oak"])
    shutil.rmtree(camera.folder)
    run("map.geojson", source)
    first, *_, last = json.loads((job / "map.geojson").read_text())["features"]
    assert (first["geometry"], last["geometry"]) == (
        {"type": "Point", "coordinates": [LONGITUDE, LATITUDE]},
        None,
    )
    assert (first["properties"]["species"], last["properties"]["photos"]) == (
        "holm oak",
        ["DCIM/IMG_0007.jpg"],
    )
    run("gbif.csv", source, darwin_core=True)
    rows = rows_of(job / "gbif.csv")
    assert len({row["occurrenceID"] for row in rows}) == 3
    terms = "scientificName", "eventDate", "basisOfRecord", "identificationVerificationStatus"
    assert [[row[term] for term in terms] for row in rows[:2]] == [
        ["Quercus ilex", "2027-05-31T10:00:00", "HumanObservation", "verified"],
        [BIRCH, "2027-05-31T10:05:00", "HumanObservation", "unverified"],
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_training_takes_the_confirmed_rows_and_no_position(job, camera, run, name, tmp_path):
    camera.take(None, 30, north(0))
    camera.walk(BIRCH, PINE, start=3)
    run(name)
    refused = cli("train", job / name, "-r", "bark-tiny", "-o", tmp_path / "mine.barkid", status=2)
    assert "does not learn from its own suggestions" in refused.stderr
    edit(job / name, ["Quercus rubra", BIRCH, "Quercus rubra", BIRCH])
    model = barkid.train(job / name, RECIPE, thumbnails=True, workers=1)
    assert model.trained_on.photos_of_species == {BIRCH: 4, "Quercus rubra": 4}

    barkid.write_report(barkid.evaluate(job / name, [RECIPE], workers=1), tmp_path / "report.html")
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        kept = [archive.read(member) for member in archive.namelist()]
    for content in (*kept, (tmp_path / "report.html").read_bytes(), (job / f".{name}.json").read_bytes()):
        assert not re.search(rb"51\.478912|0\.295678|latitude|Acme Phones", content)


def test_a_model_grows_by_the_confirmed_rows_and_no_position(job, run, tmp_path):
    run()
    edit(job / "trees.xlsx", ["Quercus rubra", BIRCH])
    first = barkid.train(job / "trees.xlsx", RECIPE, workers=1)
    first.save(tmp_path / "first.barkid")
    edit(job / "trees.xlsx", ["Quercus rubra", BIRCH, "Quercus ilex"])
    mine = tmp_path / "mine.barkid"
    cli("train", job / "trees.xlsx", "--from", tmp_path / "first.barkid", "-o", mine, "-j", 1)
    assert barkid.load(mine).trained_on.growth.photos_of_species == {"Quercus ilex": 2}
    with zipfile.ZipFile(mine) as archive:
        assert not re.search(rb"51\.47|latitude|T0003", b"".join(map(archive.read, archive.namelist())))


def test_a_sheet_from_identify_trains_on_the_users_species_alone(camera, model_file, tmp_path, monkeypatch):
    for at, species in enumerate([OAK, BIRCH, PINE] * 2):
        camera.take(species, name=f"tree {at % 3}/{at}.jpg")
    monkeypatch.chdir(camera.folder.parent)
    cli("identify", "DCIM", "--per-tree", "-m", model_file, "-o", path := tmp_path / "answers.csv")
    names = ["red oak", BIRCH, ""]
    rows = [row | {"species": name, "genus": "Acer"} for row, name in zip(rows_of(path), names, strict=True)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    assert barkid.train(path, RECIPE, workers=1).trained_on.photos_of_species == {BIRCH: 2, "red oak": 2}


@pytest.mark.parametrize(
    ("cells", "darwin_core", "message"),
    [
        ("2027-05-31,51.4789 N,0.2957 W", False, "Row 3: '51.4789 N', '0.2957 W' is no position"),
        ("2027-05-31,514.789,-0.2957", False, "Row 3: .* is no position"),
        ("2027-05-31,51.4789,", True, "Row 3: .* is no position"),
        ("04/03/2027 10:11,51.4789,-0.2957", True, "Row 3: the time '04/03/2027 10:11'"),
    ],
)
def test_converting_loses_no_position_or_time_unsaid(job, run, cells, darwin_core, message):
    sound = f"tree,species,suggested,photos,time,latitude,longitude\nT1,{OAK},,,2027-05-31,0,0\n"
    (source := job / "typed.csv").write_text(sound)
    assert len(run("sound.csv", source, darwin_core=darwin_core).trees) == 1
    source.write_text(f"{sound}T2,{OAK},,,{cells}\n")
    with pytest.raises(barkid.DataError, match=message):
        run("out.csv", source, darwin_core=darwin_core)


def test_a_tree_of_over_100_photos_goes_on_in_another_row(camera, run):
    for at in range(101):
        camera.take(OAK, at, name=f"gate/{at + 1:04}.jpg")
    assert [len(tree["photos"]) for tree in run(subfolders=True).trees] == [100, 1]
