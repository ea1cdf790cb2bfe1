import csv
import io
import shutil
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkid import Result, read_data, read_inputs, write_results
from barkid.data.writing import csv_line, unguarded, write_table
from support import cli


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    cells = ["=1+1", "@oak", "+A1", "-1+1", " =1", "-3.5", -0.5, "007", None, 'a,"b"', "a\rb"]
    assert csv_line(cells) == '\'=1+1,\'@oak,\'+A1,\'-1+1,\' =1,-3.5,-0.5,007,,"a,""b""","a\rb"\n'


@given(st.lists(st.text("='+-@ \t\r\n\",1a"), min_size=2))
def test_csv_reads_back(cells):
    (read,) = csv.reader(io.StringIO(csv_line(cells), newline=""))
    assert list(map(unguarded, read)) == cells


def test_a_csv_file_is_marked_as_utf8_and_written_row_by_row():
    file = io.BytesIO()
    write_table(file, ".csv", ["é"], ([file.tell()] for _ in range(2)))
    assert file.getvalue() == "\ufeffé\n6\n8\n".encode()


def test_a_workbook_keeps_text_as_text():
    write_table(file := io.BytesIO(), ".XLSX", ["=A1"], [["=1+1", "007", "#N/A", "a\x07\udcff", 0.5]])
    header, row = openpyxl.load_workbook(file).active.iter_rows()
    assert [(cell.value, cell.data_type) for cell in (header[0], *row)] == [
        *((text, "s") for text in ("=A1", "=1+1", "007", "#N/A", "a\ufffd\ufffd")),
        (0.5, "n"),
    ]


@pytest.mark.parametrize(
    ("heading", "texts", "cells"),
    [
        ("girth", ["12", "-1.5", "NA"], [12, -1.5, "NA"]),
        ("girth", ["1,5", "1,234"], [1.5, 1.234]),
        *(
            ("girth", texts, texts)
            for texts in (
                ["007", "12"],
                ["1.234", "12"],
                ["1.1", "1.10"],
                ["1E5"],
                ["1" * 16],
                ["1,5", "2.5"],
            )
        ),
        ("tree", ["7"], ["7"]),
    ],
)
def test_a_csv_files_numbers_are_numbers_in_a_workbook(tmp_path, heading, texts, cells):
    (tmp_path / "in.csv").write_text(f"{heading};path\n" + "".join(f"{text};a.jpg\n" for text in texts))
    photos = list(read_inputs([tmp_path / "in.csv"]))
    write_results(photos, [Result(photos=("a.jpg",), status="error")] * len(photos), tmp_path / "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]] == cells


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["train/=1+1/007/a.jpg", "train/Érable/1E5/leaf/b, c.jpg", "test/Érable/d.jpg"]:
        Path("photos", name).parent.mkdir(parents=True)
        Path("photos", name).touch()
    Path("photos/test/Érable/d_mask.png").touch()
    Path("sheets").mkdir()
    return "photos"


def meaning(data):
    return [
        (p.source.resolve(), p.mask and p.mask.resolve(), p.species, p.tree, p.organ, p.split)
        for p in read_data(data).photos
    ]


@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx", "sheets/s.xlsx", "photos/s.csv"])
def test_a_sheet_reads_back_unchanged(photos, sheet):
    cli("sheet", photos, "-o", sheet)
    assert meaning(sheet) == meaning(photos)


def test_a_sheet_of_a_zip_is_read_with_that_zip(photos):
    shutil.make_archive("roll", "zip", photos)
    assert "--photos roll.zip" in cli("sheet", "roll.zip", "-o", "a.csv").stderr
    cli("sheet", "a.csv", "--photos", "roll.zip", "-o", "b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_a_sheet_of_loose_photos_is_left_to_fill_in_and_never_overwritten(photos):
    cli("sheet", "photos/test/Érable", "-o", "s.xlsx")
    header, row = openpyxl.load_workbook("s.xlsx").active.iter_rows(max_col=3)
    assert [cell.value for cell in (*header, *row)] == [
        *("path", "species", "tree"),
        *("photos/test/Érable/d.jpg", None, None),
    ]
    assert row[2].number_format == "@"
    (workbook := openpyxl.load_workbook("s.xlsx")).active["B2"] = "Acer"
    workbook.save("s.xlsx")
    assert "is there already" in cli("sheet", photos, "-o", "s.xlsx", status=2).stderr
