"""Input past a limit is refused, in a process whose memory and CPU time are capped."""

import io
import struct
import sys
import zipfile

import pytest

from barkid.data.clef_xml import MAX_XML_BYTES
from barkid.data.listing import MAX_DEPTH, MAX_FILES
from barkid.data.records import MAX_CELLS, MAX_COLUMNS
from barkid.data.tables import MAX_ROWS, MAX_SHEET_BYTES
from barkid.data.workbooks import MAX_UNPACKED_BYTES, MAX_WORKBOOK_CELLS
from barkid.data.writing import write_table
from barkid.evaluation.clef import MAX_RUN_BYTES
from support import run_capped, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")


def refusal(path, call="read_data(sys.argv[1])"):
    code = f"""
        import sys
        from barkid import DataError, Layout, read_data
        from barkid.evaluation.clef import read_run
        try:
            {call}
        except DataError as error:
            print(error)
    """
    return run_capped(code, path, megabytes=1000, seconds=10)


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_sheet_size(tmp_path):
    assert "is over 64 MB" in refusal(sparse(tmp_path / "m.csv", MAX_SHEET_BYTES + 1))


@pytest.mark.parametrize(
    ("unit", "count", "message"),
    [
        ("a.jpg,Oak\n", MAX_ROWS, "rows"),
        ("\n", 60_000_000, "rows"),
        ("a,", MAX_COLUMNS + 1, "columns"),
        ("ab,", MAX_CELLS - 9, "columns"),
        (",", MAX_CELLS, "cells"),
        ("ab," * 99 + "ab\n", MAX_CELLS // 100 + 2100, "cells"),
    ],
    ids=range(6),
)
def test_rows_columns_and_cells(tmp_path, unit, count, message):
    (tmp_path / "m.csv").write_text("path,species\n" + unit * count)
    assert f" {message}" in refusal(tmp_path / "m.csv").partition(" has over ")[2]


def test_short_rows_under_a_very_wide_header(tmp_path):
    (tmp_path / "m.csv").write_text("path,species" + ",x" * 10_000 + "\na.jpg,Oak" * 100_000)
    assert "over 20,000,000 cells" in refusal(tmp_path / "m.csv")


def test_thousands_of_photos_of_one_name_are_found_within_the_caps(tmp_path):
    names = [f"{tree}/1.jpg" for tree in range(10_000)]
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        for name in names:
            archive.writestr(f"all/{name}", "")
        archive.writestr("m.csv", "path,species\n" + "".join(f"all/{name},Oak\n" for name in names))
    call = "print(read_data(sys.argv[1], Layout(columns={'path': 'path'})).photos[-1].source.member)"
    assert refusal(tmp_path / "p.zip", call).strip() == "all/9999/1.jpg"


def test_workbook_inflation(tmp_path):
    with (tmp_path / "m.xlsx").open("wb") as file:
        write_table(file, ".xlsx", ["path", "species"], [["a.jpg", "Oak"]])
    with (
        zipfile.ZipFile(tmp_path / "m.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as part,
    ):
        for _ in range(MAX_UNPACKED_BYTES // 2**20):
            part.write(bytes(2**20))
    assert "over 128 MB unpacked" in refusal(tmp_path / "m.xlsx")


def workbook(path, rows, shared=""):
    """A workbook whose one tab has this XML."""
    write_table(file := io.BytesIO(), ".xlsx", ["path", "species"], [])
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{shared}</t></si></sst>",
    }
    with (
        zipfile.ZipFile(file) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in {*old.namelist(), *parts}:
            new.writestr(name, parts.get(name) or old.read(name))
    return path


CELL = "<c><v>1</v></c>"


@pytest.mark.parametrize(
    ("row", "times", "message"),
    [
        (lambda: CELL * 8_000_000, 1, "4,000,000 cells"),
        (lambda: CELL * (MAX_COLUMNS + 1), 1, "16,384 columns"),
        (
            lambda: '<c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c>',
            1,
            "1,048,576 rows of 16,384 columns",
        ),
        (lambda: CELL * 100, MAX_WORKBOOK_CELLS // 100 + 1, "4,000,000 cells"),
        (lambda: "<c/>" * 16_000, 2000, "4,000,000 cells"),
        (lambda: CELL, MAX_ROWS + 1, "250,000 rows"),
        (lambda: '<c t="s"><v>0</v></c>', 100_000, "128 MB unpacked"),
    ],
    ids=["one long row", "wide", "two far cells", "full", "empty", "long", "one text many times"],
)
def test_workbook_cells(tmp_path, row, times, message):
    assert message in refusal(workbook(tmp_path / "m.xlsx", f"<row>{row()}</row>" * times, "x" * 30_000))


def test_the_fullest_csv_file_is_read_within_the_cap_on_memory(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "m.csv").write_text("path,species" + ",x" * 998 + ("\na.jpg,Oak" + ",12" * 998) * 19_999)
    assert refusal(tmp_path / "m.csv", "print(len(read_data(sys.argv[1]).photos))").strip() == "19999"


def test_the_header_is_in_the_first_50_rows(tmp_path):
    (tmp_path / "m.csv").write_text("Title\n" * 50 + "path,species\na.jpg,Oak\n")
    assert "No column is headed 'path'" in refusal(tmp_path / "m.csv")


def test_zip_members(tmp_path):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("Oak/a.jpg", "")
    # One entry many times over, under the end records of a large zip: zipfile would take seconds to write it.
    content, start, count = file.getvalue()[:-22], archive.start_dir, MAX_FILES + 1
    index = content[start:] * count
    end = struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, len(index), start)
    end += struct.pack("<4sLQL", b"PK\6\7", 0, start + len(index), 1)
    end += struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, len(index), start, 0)
    (tmp_path / "p.zip").write_bytes(content[:start] + index + end)
    assert "over 500,000 files" in refusal(tmp_path / "p.zip")


def test_folder_depth(tmp_path):
    tmp_path.joinpath(*"a" * (MAX_DEPTH + 1)).mkdir(parents=True)
    assert "over 32 deep" in refusal(tmp_path)


def test_xml_size(tmp_path):
    (tmp_path / "1.jpg").touch()
    sparse(tmp_path / "1.xml", MAX_XML_BYTES + 1)
    assert "1.xml is over 1 MB" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("size", "message"), [(MAX_RUN_BYTES + 1, "over 1024 MB"), (MAX_RUN_BYTES, "line 1")]
)
def test_run_size_and_line_length(tmp_path, size, message):
    assert message in refusal(sparse(tmp_path / "run.txt", size), "list(read_run(sys.argv[1]))")


def test_the_reader_is_light_to_import():
    code = "import sys, barkid.data.reading; print({'openpyxl', 'sklearn', 'numba'} & set(sys.modules))"
    assert run_python(code).strip() == "set()"
