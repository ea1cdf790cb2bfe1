import csv
import io
import json
import shutil
import tomllib

import numpy as np
import openpyxl
import pytest
from PIL import Image

import barkid
import toys
from barkid.cli.inspect import accuracy_lines
from barkid.testing import SPECIES
from support import cli, run_python


@pytest.fixture(scope="module")
def model(drawn, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.barkid"
    assert cli("train", drawn, "-r", "lcolbp", "-o", path).stdout == ""
    return path


@pytest.fixture
def photos(drawn):
    return [drawn / species / "tree1" / "1.jpg" for species in SPECIES[:3]]


def lines(*arguments, status=0):
    return [
        json.loads(line)
        for line in cli("identify", "--format", "jsonl", *arguments, status=status).stdout.splitlines()
    ]


def test_the_command_line_and_python_give_the_same_answers(model, photos):
    assert lines("-m", model, *photos) == [barkid.load(model).identify(photo).to_dict() for photo in photos]


def test_every_format_names_the_species(model, photos):
    def output(format_):
        return cli("identify", "-m", model, photos[0], "--top-k", 2, "--format", format_).stdout

    assert f"1. {SPECIES[0]}" in output("table")
    assert [len(result["candidates"]) for result in json.loads(output("json"))["results"]] == [2]
    assert next(csv.DictReader(io.StringIO(output("csv"))))["species_1"] == SPECIES[0]
    assert output("clef").startswith(f"1.jpg {SPECIES[0]} 1 ")


def test_a_bad_photo_gets_an_error_row_and_the_rest_go_on(model, photos, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(photos[0].read_bytes()[:900])
    rows = lines("-m", model, tmp_path / "cut.jpg", photos[1], tmp_path / "absent.jpg", status=1)
    assert [row["status"] == "error" for row in rows] == [True, False, True]
    assert "cut.jpg" in rows[0]["reason"]
    assert rows[0]["candidates"] == []


def test_per_tree_takes_subfolders_and_loose_photos_as_trees(model, drawn, photos):
    rows = lines("-m", model, "--per-tree", drawn / SPECIES[0], *photos)
    assert [(row["tree"], len(row["photos"])) for row in rows] == [
        *((f"tree{n}", 2) for n in range(1, 5)),
        (None, 3),
    ]


def test_a_tree_is_answered_from_its_readable_photos(model, photos):
    (row,) = lines("-m", model, "--per-tree", photos[0], "absent.jpg", status=1)
    assert (row["candidates"][0]["species"], len(row["errors"])) == (SPECIES[0], 1)


def test_species_limits_the_answer(model, photos, tmp_path):
    (tmp_path / "local.txt").write_text(f"{SPECIES[1]}\n{SPECIES[2].upper()}\nNot known\n")
    for given in tmp_path / "local.txt", f"{SPECIES[1]}, {SPECIES[2]}":
        (row,) = lines("-m", model, photos[0], "--species", given)
        assert {candidate["species"] for candidate in row["candidates"]} == set(SPECIES[1:3])


def test_a_field_sheet_comes_back_with_its_own_columns_and_text_stays_text(model, photos, tmp_path):
    shutil.copy(photos[0], tmp_path / "IMG_1.jpg")
    shutil.copy(photos[1], tmp_path / "=1+1.jpg")
    (tmp_path / "field.csv").write_text("Tree;Photo;Remark\n006;;felled\n007;IMG_1;=2+2\n008;=1+1;\n009;;\n")
    arguments = [
        "identify",
        "-m",
        model,
        tmp_path / "field.csv",
        "--column",
        "path=Photo",
        "--photos",
        tmp_path,
    ]
    cli(*arguments, "-o", tmp_path / "results.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "results.xlsx").active.iter_rows()
    answers = [{heading.value: cell.value for heading, cell in zip(header, row, strict=True)} for row in rows]
    assert [cell.value for cell in header[:3]] == ["Tree", "Photo", "Remark"]
    assert [(row["Tree"], row["species_1"]) for row in answers] == [
        ("006", None),
        ("007", SPECIES[0]),
        ("008", SPECIES[1]),
        ("009", None),
    ]
    assert (answers[1]["Remark"], rows[1][2].data_type) == ("=2+2", "s")
    assert not any(
        cell.startswith("=")
        for row in csv.reader(io.StringIO(cli(*arguments, "--format", "csv").stdout))
        for cell in row
    )


def test_a_name_cannot_steer_the_terminal(model, photos, tmp_path):
    shutil.copy(photos[0], name := tmp_path / "\x1b]0;x\x07.jpg")
    assert "\\x1b]0;x\\x07.jpg" in cli("identify", "-m", model, name).stdout


def test_evaluate_compares_recipes_and_models(model, drawn):
    arguments = (
        "evaluate",
        drawn,
        "-r",
        "lcolbp",
        "-r",
        "h30",
        "-m",
        model,
        "--set",
        "classifier=knn",
        "--folds",
        2,
    )
    results = json.loads(cli(*arguments, "--format", "json").stdout)["results"]
    assert [(each["recipe"], each["n_test"], each["features"]) for each in results] == [
        ("lcolbp", 32, 240),
        ("h30", 32, 30),
        (str(model), 32, 240),
    ]
    assert f"{100 * results[1]['top1']:.1f}" in cli(*arguments).stdout


def test_extract_writes_the_five_arrays(drawn, tmp_path):
    cli("extract", drawn, "-r", "ratajczak2019", "-o", tmp_path / "f.npz")
    with np.load(tmp_path / "f.npz") as file:
        assert {name: file[name].shape for name in file} == {"features": (32, 120)} | dict.fromkeys(
            ("paths", "species", "tree", "split"), (32,)
        )


def test_inspect_shows_a_model_and_writes_a_sheet_of_masks(model, photos, tmp_path):
    assert "32 photos of 16 trees" in cli("inspect", model).stdout
    shown = cli(
        "inspect", *photos, "-r", "lcolbp", "--set", "segmenter=trunk", "-o", tmp_path / "masks.png"
    ).stdout
    assert shown.count("240 values") == 3
    width, height = Image.open(tmp_path / "masks.png").size
    assert width > 2 * height


def test_recipes_and_plugins_can_be_listed_shown_and_checked():
    assert "ratajczak2019" in cli("recipes", "list").stdout
    assert (
        tomllib.loads(cli("recipes", "show", "lcolbp", "--set", "size=99").stdout)["features"]["texture"][
            "size"
        ]
        == 99
    )
    assert cli("recipes", "check", "lcolbp").stdout == "lcolbp: ok\n"
    assert (
        "Did you mean 'radii'?"
        in cli("recipes", "check", "lcolbp", "--set", "features.texture.descriptor.radi=[1]", status=2).stderr
    )
    listed = cli("plugins", "list")
    assert ("late-statistics" in listed.stdout, listed.stderr) == (True, "")
    assert "[1, 3, 5]" in cli("plugins", "show", "lcolbp").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["identify", "-m", "absent.barkid", "x.jpg"], "Cannot read the model absent.barkid"),
        (["identify", "-m", "europe-tree", "x.jpg"], "or a ready model: europe-trees"),
        (["train", "absent", "-o", "m.barkid"], "absent"),
        (["evaluate", "absent", "-r", "brak"], "Did you mean 'bark'?"),
        (["identfy"], "Did you mean 'identify'?"),
        (["plugins", "show", "smv"], "Did you mean 'svm'?"),
    ],
)
def test_a_wrong_call_exits_with_2_and_a_message(arguments, message):
    assert message in cli(*arguments, status=2).stderr


def test_the_demo_says_that_its_pictures_are_drawn_and_gets_its_tree_right():
    shown = cli("demo").stdout
    assert "drawn textures, not photos" in shown
    assert f"1. {SPECIES[0]}" in shown


def test_help_imports_nothing_heavy():
    code = """
        import sys
        from barkid.cli import barkid
        barkid(["--help"], standalone_mode=False)
        print(sorted({"numpy", "cv2", "numba", "sklearn"} & set(sys.modules)))
    """
    assert run_python(code).splitlines()[-1] == "[]"


def test_identify_does_not_import_scikit_learn(model, photos):
    code = """
        import sys, barkid
        barkid.load(sys.argv[1]).identify(sys.argv[2])
        print(sorted({"sklearn", "torch", "matplotlib"} & set(sys.modules)))
    """
    assert run_python(code, model, photos[0]).strip() == "[]"


def test_the_organs_with_too_few_trees_share_a_line():
    photos = [
        *toys.photos(toys.BARKS, organ="bark", trees=1),
        *toys.photos(toys.BARKS, seed=1, prefix="l", organ="leaf", trees=1),
    ]
    recipe = toys.recipe({"organs": {"bark": "toy", "leaf": "toy"}})
    (line,) = accuracy_lines(barkid.train(toys.data(photos), recipe, cache=False))
    assert "Too few trees to measure accuracy or calibrate confidences (bark, leaf" in line
