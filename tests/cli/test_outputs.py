"""An output replaces only an unedited earlier output of its own kind."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import barkid
from support import cli

QUICK = "-r", "h30", "--set", "classifier=knn", "--scheduler", "threads"
IDENTIFY = "identify", "-m", "m.barkid"
EVALUATE = "evaluate", "photos", *QUICK, "--folds", 2
CALLS = {
    "a.csv": (*IDENTIFY, "a.jpg", "-o"),
    "a.xlsx": (*IDENTIFY, "a.jpg", "-o"),
    "a.json": (*IDENTIFY, "a.jpg", "-o"),
    "why.png": ("explain", "-m", "m.barkid", "a.jpg", "-o"),
    "masks.png": ("inspect", "-m", "m.barkid", "a.jpg", "-o"),
    "sheet.csv": ("sheet", "photos", "-o"),
    "a.npz": ("extract", "photos", *QUICK, "-o"),
    "a.toml": ("tune", "photos", *QUICK, "--folds", 2, "-o"),
    "predictions.csv": (*EVALUATE, "--predictions"),
    "a.html": (*EVALUATE, "--report"),
}


@pytest.fixture(scope="module")
def model(drawn):
    return barkid.train(drawn, "h30", overrides=["classifier=knn"], scheduler="threads")


@pytest.fixture(autouse=True)
def _with_photos_and_a_model(drawn, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(drawn, "photos")
    shutil.copy(next(drawn.rglob("*.jpg")), "a.jpg")
    model.save("m.barkid")


def edit(name):
    Path(name).write_bytes(content := Path(name).read_bytes() + b"corrected")
    return content


@pytest.mark.parametrize("name", CALLS)
def test_a_rerun_replaces_its_output_until_that_is_edited(name):
    cli(*CALLS[name], name)
    cli(*CALLS[name], name)
    edited = edit(name)
    assert "--force" in cli(*CALLS[name], name, status=2).stderr
    assert Path(name).read_bytes() == edited
    cli(*CALLS[name], name, "--force")
    assert Path(name).read_bytes() != edited


def test_an_edited_figure_is_kept():
    cli(*EVALUATE, "--figures", "figures")
    cli(*EVALUATE, "--figures", "figures")
    edited = edit("figures/top-k.svg")
    assert "top-k.svg is there already" in cli(*EVALUATE, "--figures", "figures", status=2).stderr
    assert Path("figures/top-k.svg").read_bytes() == edited


def test_a_model_from_anywhere_and_an_empty_file_are_replaced():
    Path("empty.v2").touch()
    for name in "m.barkid", "empty.v2":
        cli("train", "photos", *QUICK, "--seed", 7, "-o", name)
        assert barkid.load(name).trained_on.seed == 7


def test_no_file_of_another_kind_is_replaced():
    shutil.make_archive("ph", "zip", "photos")
    Path("in.csv").write_text("path\nDrawn banded/tree1/1.jpg\n")
    Path("photos/manifest.csv").write_text("path,species\n")
    Path("notes").write_text("Rain all day.")
    cli("sheet", "photos", "-o", "survey.xlsx")
    cli(*CALLS["masks.png"], "masks.png")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for call, message in [
        ((*IDENTIFY, "in.csv", "--photos", "ph.zip", "-o", "ph.zip", "--force"), "also an input"),
        ((*IDENTIFY, "photos", "-o", "photos/manifest.csv"), "is there already"),
        ((*IDENTIFY, "photos", "-o", "survey.xlsx"), "is there already"),
        (("identify", "-m", "m.barkid", "a.jpg", "-o", "my.barkid"), "End its name in .xlsx or .csv"),
        ((*IDENTIFY, "a.jpg", "-o", "new.geojson"), "End its name in"),
        ((*IDENTIFY, "a.jpg", "--format", "json", "-o", "new.xlsx"), "End its name in .json"),
        (("train", "photos", "-o", "survey.xlsx", "--force"), "End its name in .barkid"),
        (("train", "photos", "-o", "notes"), "is there already"),
        ((*EVALUATE, "--report", "a.jpg"), "End its name in .html"),
        (("explain", "-m", "m.barkid", "-o", "masks.png", "a.jpg"), "is there already"),
    ]:
        assert message in cli(*call, status=2).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_results_are_kept_when_another_program_holds_the_output(monkeypatch):
    def replace(source, target, replace=Path.replace):
        if Path(target).name == "p.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    told = cli(*EVALUATE, "--predictions", "p.csv", "--report", "r.html", status=2).stderr
    assert "open in another program" in told
    assert "p-2.csv" in told
    assert len(Path("p-2.csv").read_text("utf-8").splitlines()) == 1 + 32
    assert Path("r.html").exists()


def test_an_edit_made_during_the_run_is_kept_and_so_are_the_results(monkeypatch):
    def identify_many(*arguments, identify_many=barkid.Model.identify_many, **options):
        edit("a.csv")
        return identify_many(*arguments, **options)

    cli(*CALLS["a.csv"], "a.csv")
    monkeypatch.setattr(barkid.Model, "identify_many", identify_many)
    cli(*CALLS["a.csv"], "a.csv", status=2)
    assert Path("a.csv").read_bytes() == Path("a-2.csv").read_bytes() + b"corrected"


def test_redirected_output_is_utf8_whatever_the_code_page():
    shutil.copy("a.jpg", "dąb.jpg")
    call = [sys.executable, "-m", "barkid", *IDENTIFY, "dąb.jpg", "--format", "csv"]
    done = subprocess.run(
        call, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True
    )
    assert "dąb.jpg" in done.stdout.decode()


@pytest.mark.parametrize("format_", ["json", "jsonl"])
def test_an_error_has_its_code_in_json(format_):
    Path("mine.json").write_text("{}")
    failed = cli(*IDENTIFY, "a.jpg", "--format", format_, "-o", "mine.json", status=2)
    error = json.loads(failed.stdout)["error"]
    assert (error["code"], f"Error: {error['message']}\n") == ("output_exists", failed.stderr)


@pytest.mark.parametrize("again", [("--model", "other.barkid"), ("--photos", "a", "--photos", "b")])
def test_a_second_value_does_not_replace_the_first(again):
    assert "given 2 times" in cli(*IDENTIFY, "a.jpg", *again, status=2).stderr


def test_the_organ_given_wins_over_a_folders_name():
    shutil.copytree("photos/Drawn banded/tree1", "leaf/flower")
    shutil.copy("a.jpg", "leaf")
    results = json.loads(cli(*IDENTIFY, "leaf", "--organ", "bark", "--format", "json").stdout)["results"]
    assert [result["organs"] for result in results] == [["bark"]] * 3


def test_train_says_which_species_it_found():
    told = cli("train", "photos", *QUICK, "-o", "new.barkid").stderr
    assert "Found 4 species: Drawn banded, Drawn furrowed, Drawn plated, Drawn smooth." in told


def test_python_writes_the_command_lines_sheet(model):
    Path("in.csv").write_text("path,tree,girth\nDrawn banded/tree1/1,7,1.5\nDrawn banded/tree1/2,7,1.5\n")
    cli(*IDENTIFY, "in.csv", "--photos", "photos", "--per-tree", "-k", 2, "-o", "command.csv")
    trees = barkid.group_by_tree(barkid.read_inputs(["in.csv"], barkid.Layout(photo_folder="photos")))
    barkid.write_results(trees, model.identify_many(trees), "python.csv", top_k=2)
    assert Path("python.csv").read_bytes() == Path("command.csv").read_bytes()
