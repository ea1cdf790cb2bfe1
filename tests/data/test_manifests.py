import csv
import io
import unicodedata
import zipfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barkid import BarkidError, DataError, Layout, read_data, read_inputs
from barkid.data.records import ORGANS
from barkid.data.species_lists import read_species_list

ROWS = [
    ["path", "species", "tree", "organ", "split", "note"],
    ["p/z.jpg", "Quercus robur", "007", "bark", "train", "wet, mossy; old"],
    ["p/é.jpg", "Érable × doré", "1E5", "leaf", "test", ""],
    ["p/a.jpg", "Quercus robur", "7", "bark", "test", "x"],
]
FIELD_SHEET = {"species": "Latin name", "tree": "plot,tree", "bark": "Bark photo", "leaf": "Leaf 1,Leaf 2"}


@pytest.fixture(autouse=True)
def _among_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch("p/z.jpg", "p/é.jpg", "p/a.jpg")


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def as_csv(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_workbook(*tabs):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for rows in tabs:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def rewritten(workbook, *changes):
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for part in old.namelist():
            xml = old.read(part).decode()
            for before, after in changes:
                xml = xml.replace(before, after)
            new.writestr(part, xml)
    return file.getvalue()


def saved(content, name="m.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def table(photos):
    return [[Path(p.name).as_posix(), p.species, p.tree, p.organ, p.split, *p.extra.values()] for p in photos]


SAVED_AS = {
    "commas": as_csv(lineterminator="\n"),
    "crlf": as_csv(),
    "cr": as_csv(lineterminator="\r"),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "bom": as_csv().encode("utf-8-sig"),
    "unicode text": as_csv(delimiter="\t").encode("utf-16"),
    "big-endian": ("\ufeff" + as_csv()).encode("utf-16-be"),
    "windows-1252": as_csv(delimiter=";").encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", as_csv()),
    "sep line": "sep=;\r\n" + as_csv(delimiter=";"),
    "title": 'Survey, spring, 2024\nSpecies\n"Wet" year\n\n' + as_csv(delimiter=";"),
    "empty rows": as_csv([[], ROWS[0], [""] * 6, *ROWS[1:], [" "] * 8]),
    "empty columns": as_csv([["", *row, "", ""] for row in ROWS]),
    "header again": as_csv([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "other headers": as_csv(
        [[f" {cell.upper()} " for cell in ROWS[0][::-1]], *(row[::-1] for row in ROWS[1:])]
    ),
    "backslashes": as_csv().replace("p/", ".\\p\\"),
    "other case": as_csv().replace("p/z.jpg", "P/Z.JPG").replace("bark,test", "Stem,TEST"),
    "no extensions": as_csv().replace(".jpg", ""),
    "other spellings": as_csv().replace("Quercus robur,7", "quercus_robur ,7"),
    "workbook": as_workbook(ROWS),
    "workbook with an empty fill": rewritten(as_workbook(ROWS), ("<fill><patternFill /></fill>", "<fill/>")),
    "workbook with returns": rewritten(as_workbook(ROWS), ("robur", "robur_x000D_\n")),
    "strict workbook": rewritten(
        as_workbook(ROWS),
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
    ),
    "workbook away from the corner": as_workbook([[], [], *([None, None, *row] for row in ROWS)]),
    "workbook with a title and tabs": as_workbook([["How to use"]], [["Survey"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_same_however_it_was_saved(form):
    data = read_data(saved(SAVED_AS[form], "m.xlsx" if "workbook" in form else "m.csv"))
    assert table(data.photos) == ROWS[1:]
    assert all(photo.source.is_file() for photo in data.photos)
    assert len(data.notes) == (form == "windows-1252")


def test_a_cell_may_have_several_lines():
    (photo,) = read_data(saved(as_csv([["path", "species", "note"], ["p/a.jpg", "Oak", 'a\r\n"b"']]))).photos
    assert photo.extra == {"note": 'a\r\n"b"'}


def test_a_cell_may_be_long():
    outline = ",".join(["400000.0000 5400000.0000"] * 6000)
    (photo,) = read_data(saved(as_csv([["WKT", "path", "species"], [outline, "p/a.jpg", "Oak"]]))).photos
    assert (photo.extra["WKT"], csv.field_size_limit()) == (outline, 131_072)


@pytest.mark.parametrize("remarks", [['"leaning', "sound", 'girth 12"'], ["sound", '"', '"']])
@pytest.mark.parametrize("form", ["{path}\tOak\t{remark}", "{remark}\t{path}\tOak", "{path},{remark},Oak"])
def test_two_stray_quotation_marks_swallow_no_rows(form, remarks):
    rows = [form.format(path=f"p/{name}", remark=remark) for name, remark in zip("azé", remarks, strict=True)]
    header = form.format(path="path", remark="remark").replace("Oak", "species")
    with pytest.raises(DataError, match="quotation mark swallows the row of p/"):
        read_data(saved("\n".join([header, *rows])))


def test_quotation_marks_round_paths_swallow_no_rows_but_may_hold_a_list():
    with pytest.raises(DataError, match="quotation mark swallows the row of p/a"):
        read_data(saved('path,species\n"p/a.jpg,Oak\np/z.jpg",Ash\n'))
    assert len(read_data(saved('path,species\n"p/a.jpg,p/z.jpg\np/é.jpg",Ash\n')).photos) == 3


@pytest.mark.parametrize("mark", ['"', "″", "ditto", "#REF!"])
def test_a_ditto_mark_is_no_species(mark):
    with pytest.raises(DataError, match="Row 3: the species is"):
        read_data(saved(as_workbook([["path", "species"], ["p/a.jpg", "Oak"], ["p/z.jpg", mark]]), "m.xlsx"))


def test_a_genus_column_completes_the_epithets():
    names = ["Quercus,alba", "Abies,alba", "Tilia,× europaea", "Abies,Abies alba", "Fagus,Beech", ",Ash"]
    sheet = saved("path,Genus,Species\n" + "".join(f"p/a.jpg,{name}\n" for name in names))
    expected = ["Quercus alba", "Abies alba", "Tilia × europaea", "Abies alba", "Beech", "Ash"]
    assert [photo.species for photo in read_data(sheet).photos] == expected
    own = saved("path,Gattung,Art\n" + "".join(f"p/a.jpg,{name}\n" for name in names[:2]))
    photos = read_data(own, Layout(columns={"species": "Art"})).photos
    assert [photo.species for photo in photos] == expected[:2]


@pytest.mark.parametrize(
    ("second", "message"), [("Abies,Alba", "species=genus,species"), (",robur", "no genus")]
)
def test_a_doubtful_epithet_is_refused(second, message):
    with pytest.raises(DataError, match=message):
        read_data(saved(f"path,Genus,Species\np/a.jpg,Quercus,Alba\np/z.jpg,{second}\n"))


@pytest.mark.parametrize(
    "cell",
    [
        "got/1/a b.jpg | got/2/a b.jpg",
        "https://example.org/photos/1/a%20b.jpg?1500000000|https://example.org/photos/2/a%20b.jpg#top",
    ],
)
def test_lists_and_urls_as_darwin_core_has_them(cell):
    touch("got/1/a b.jpg", "got/2/a b.jpg")
    data = read_data(saved(f"path,species\n{cell},Oak\n"), Layout(photo_folder="got"))
    assert [photo.source for photo in data.photos] == [Path("got/1/a b.jpg"), Path("got/2/a b.jpg")]


@pytest.mark.parametrize(
    "cells", [("100CAM/a.jpg", "101CAM/a.jpg"), ("http://example.org/a?id=1", "http://example.org/a?id=2")]
)
def test_two_different_paths_do_not_get_one_file(cells):
    with pytest.raises(DataError, match="both lead to"):
        read_inputs([saved("\n".join(["path", *cells]))], Layout(photo_folder="p"))
    assert (
        len(list(read_inputs([saved("path\n100CAM/a.jpg\nD:/100cam/A\na\n")], Layout(photo_folder="p")))) == 3
    )


def test_the_source_column_is_the_collection():
    photos = read_data(saved("path,species,Source\np/a.jpg,Oak,herbarium\np/z.jpg,Oak,\n")).photos
    assert [(photo.collection, photo.extra) for photo in photos] == [("herbarium", {}), (None, {})]


def test_a_no_break_space_makes_no_second_tree_or_author():
    sheet = "path,species,tree,author\np/a.jpg,Oak,A 1,Ann Lee\np/z.jpg,Oak,A\xa01,Ann  Lee\n"
    assert {(photo.tree, photo.author) for photo in read_data(saved(sheet)).photos} == {("A 1", "Ann Lee")}


def test_a_guessed_encoding_is_shown():
    (note,) = read_data(saved("path,species\np/a.jpg,Dąb\n".encode("cp1250"))).notes
    assert "Windows-1252" in note
    assert "'D¹b'" in note


def test_paths_are_relative_to_the_manifest_or_absolute(tmp_path):
    saved(f"path,species,mask\na.jpg,Oak,z.jpg\n{tmp_path / 'p/z.jpg'},Ash,\n", "p/m.csv")
    data = read_data("p/m.csv")
    assert [(p.source, p.mask) for p in data.photos] == [
        (Path("p/a.jpg"), Path("p/z.jpg")),
        (tmp_path / "p/z.jpg", None),
    ]
    assert data.files == (Path("p/m.csv"),)


def test_a_missing_file_is_still_a_photo_and_a_row_without_one_is_noted():
    data = read_data(saved("path,species,tree\ngone.jpg,Oak,NA\n,Ash,2\n"))
    assert table(data.photos) == [["gone.jpg", "Oak", None, None, None]]
    assert "name no photo: 3" in data.notes[0]
    assert "gone.jpg (row 2)" in data.notes[1]


def test_a_heading_that_looks_like_tree_is_pointed_out():
    (note,) = read_data(saved("path,species,Tree_ID\np/a.jpg,Oak,1\n")).notes
    assert "--column tree='Tree_ID'" in note


def test_a_workbook_gives_ids_as_shown_and_its_own_cells_back():
    day = datetime(2024, 5, 13)
    rows = [
        ["path", "species", "tree", "Day"],
        ["p/a.jpg", 12, 7, day],
        ["p/z.jpg", "Oak", 7.0, 1.5, "remark"],
    ]
    workbook = openpyxl.load_workbook(io.BytesIO(as_workbook(rows)))
    workbook.active["C2"].number_format = "000"
    workbook.save("m.xlsx")
    data = read_data("m.xlsx")
    first, second = data.photos
    assert (first.species, first.tree, second.tree, first.extra) == ("12", "007", "7", {"Day": "2024-05-13"})
    assert first.row.headings == ("path", "species", "tree", "Day", "")
    assert (first.row.cells, second.row.cells[3:]) == (
        ("p/a.jpg", 12, "007", day.date(), None),
        (1.5, "remark"),
    )


def test_a_second_tab_of_rows_is_not_dropped_unless_it_is_hidden():
    workbook = openpyxl.load_workbook(io.BytesIO(as_workbook(ROWS, ROWS[:2])))
    workbook.save("m.xlsx")
    with pytest.raises(DataError, match=r"'Sheet', 'Sheet1'.* hide the others"):
        read_data("m.xlsx")
    workbook["Sheet1"].sheet_state = "hidden"
    workbook.save("m.xlsx")
    assert len(read_data("m.xlsx").photos) == len(ROWS) - 1


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "m.csv", "is empty"),
        ("path,species\n", "m.csv", "names no photo"),
        ("Survey\nFile;Art\na.jpg;Oak\n", "m.csv", "--column species=HEADING.*'File', 'Art'"),
        ("path,species,Species\na.jpg,Oak,Ash\n", "m.csv", "same heading"),
        ('path,species\na.jpg,"Oak\nb.jpg,Ash\n', "m.csv", "row 2: .*quotation mark"),
        ('path,species\na.jpg,"Oak\nb.jpg,"Ash"\n', "m.csv", "row 2: .*quotation mark"),
        ("path,species\na,b.jpg,Oak\n", "m.csv", "Row 2: there are more cells"),
        (as_csv().encode("utf-16-le"), "m.csv", "unknown encoding"),
        (as_workbook(ROWS)[:-99], "m.xlsx", "damaged"),
        (b"\xd0\xcf\x11\xe0", "m.xls", r"Save it as \.xlsx"),
        (b"", "m.jpg", "one photo, not a data set"),
    ],
    ids=range(11),
)
def test_a_wrong_sheet_says_why(content, name, message):
    with pytest.raises(DataError, match=message):
        read_data(saved(content, name))


def test_a_field_sheet_with_a_row_for_each_tree():
    touch("roll/100/IMG_0412.JPG", "roll/100/IMG_0412.CR2", "roll/101/IMG_0413.heic", "roll/IMG_0414.jpg")
    sheet = saved(
        "Plot;Tree;Latin name;Girth;Bark photo;Leaf 1;Leaf 2\n"
        "A;01;Oak;1,5;IMG_0412;;img_0413\nB;01;Oak;2;-;IMG_0414;"
    )
    photos = read_data(sheet, Layout(columns=FIELD_SHEET, photo_folder="roll")).photos
    assert table(photos) == [
        ["roll/100/IMG_0412.JPG", "Oak", "A/01", "bark", None, "1,5"],
        ["roll/101/IMG_0413.heic", "Oak", "A/01", "leaf", None, "1,5"],
        ["roll/IMG_0414.jpg", "Oak", "B/01", "leaf", None, "2"],
    ]
    assert photos[0].row is photos[1].row
    assert photos[0].row.cells == ("A", "01", "Oak", "1,5", "IMG_0412", "", "img_0413")


def test_a_row_with_several_photos_is_a_tree_without_an_id():
    sheet = saved('Genus,Epithet,Photos\nQuercus,robur,"a, z"\nQuercus,robur,é\n')
    layout = Layout(columns={"Species": "genus,epithet", "path": "photos"}, photo_folder="p", organ="Leaves")
    assert [row[1:4] for row in table(read_data(sheet, layout).photos)] == [
        ["Quercus robur", tree, "leaf"] for tree in ("m row 2", "m row 2", None)
    ]


def test_folders_before_a_name_settle_which_photo_it_is():
    touch("roll/100/IMG_1.jpg", "roll/101/IMG_1.jpg")
    sheet = saved("path\nC:\\Users\\me\\DCIM\\101\\IMG_1.JPG\n100/IMG_1\n102/IMG_1\n")
    names = [photo.name for photo in read_inputs([sheet], Layout(photo_folder="roll"))]
    assert list(map(Path, names)) == list(
        map(Path, ["roll/101/IMG_1.jpg", "roll/100/IMG_1.jpg", "102/IMG_1"])
    )


def test_all_problems_are_listed_at_once_with_their_rows():
    touch("p/again/a.png")
    lines = ["Title", "path,species,plot,tree,organ,split", "a,Oak,A,1", "", "z,,A,2", "z,Oak,,3"]
    sheet = saved("\n".join([*lines, "z,Oak,A,4,brak,tset", "gone,Oak,A,5"]))
    with pytest.raises(DataError) as caught:
        read_data(sheet, Layout(columns={"tree": "plot,tree"}, photo_folder="p"))
    expected = [
        "6 problems",
        "3: a could be",
        "5: ",
        "6: ",
        "7: There is no organ",
        "7: the split",
        "8: cannot",
    ]
    for part, line in zip(expected, str(caught.value).splitlines(), strict=True):
        assert part in line


def test_wrong_columns():
    with pytest.raises(DataError, match="Did you mean 'species'"):
        Layout(columns={"specie": "Art"})
    with pytest.raises(DataError, match=r"no column 'Latin nam' for species\. Did you mean 'Latin name'"):
        read_data(saved("path,Latin name\np/a.jpg,Oak\n"), Layout(columns={"species": "Latin nam"}))


def test_an_input_manifest_needs_only_paths():
    touch("p/oak, old.jpg")
    photos = read_inputs([saved('Path\np/z.jpg\n"p/oak, old.jpg"\ngone.jpg\n')])
    assert [row[0] for row in table(photos)] == ["p/z.jpg", "p/oak, old.jpg", "gone.jpg"]


@pytest.mark.parametrize(
    "content",
    [
        "Quercus_robur\r\n\r\nÉrable × doré\r\n".encode("cp1252"),
        "Quercus robur, Érable × doré",
        "Our wood\nSpecies\nQuercus robur\nÉrable × doré\n",
        SAVED_AS["unicode text"],
        as_workbook([["Quercus robur"], ["Érable × doré"]]),
    ],
    ids=range(5),
)
def test_a_list_of_species(content):
    assert read_species_list(Path(saved(content))) == ["Quercus robur", "Érable × doré"]


def test_a_list_of_species_may_have_the_genus_in_a_column():
    sheet = saved("Genus,Species\nQuercus,alba\nPopulus,alba\nAcer,Acer opalus\nTilia,\n")
    assert read_species_list(Path(sheet)) == ["Quercus alba", "Populus alba", "Acer opalus"]


def test_a_list_of_species_with_several_columns_needs_its_heading():
    with pytest.raises(DataError, match="several columns"):
        read_species_list(Path(saved("Quercus robur;oak\nFraxinus excelsior;ash\n")))


def read_or_refuse(content, name, layout=None):
    sheet = saved(content, name)
    with suppress(BarkidError):
        assert all(photo.name for photo in read_inputs([sheet], layout))
    with suppress(BarkidError):
        photos = read_data(sheet, layout).photos
        assert photos
        for photo in photos:
            assert photo.species
            assert photo.organ in (None, *ORGANS)
            assert photo.split in (None, "train", "test")


CELLS = st.sampled_from([*ROWS[0], *ROWS[1], "", "mask", "_", "..", "/", "a" * 300, '"', "val"]) | st.text()


@settings(max_examples=150)
@given(
    st.lists(st.lists(CELLS, max_size=4), max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([None, Layout(photo_folder="p"), Layout(columns={"bark": "path", "tree": "tree,mask"})]),
)
def test_any_cells_give_data_or_an_error(rows, delimiter, layout):
    text = "\n".join(map(delimiter.join, [["path", "species", "tree", "mask"], *rows]))
    read_or_refuse(text, "m.csv", layout)


@settings(max_examples=150)
@given(st.sampled_from(list(SAVED_AS)), st.integers(0, 999), st.integers(0, 9), st.binary(max_size=9))
def test_any_damage_gives_data_or_an_error(form, place, cut, inserted):
    content = SAVED_AS[form].encode() if isinstance(SAVED_AS[form], str) else SAVED_AS[form]
    at = len(content) * place // 1000
    read_or_refuse(content[:at] + inserted + content[at + cut :], "m.xlsx" if "workbook" in form else "m.csv")
