import csv
import shutil
from functools import partial
from xml.etree import ElementTree

import matplotlib
import openpyxl
import pytest

import barkid
import toys
from barkid.report import charts
from barkid.report.analysis import studies_of
from evaluations import CLOSE, HOSTILE, evaluate, hostile_evaluation
from support import cli, run_python

QUICK = ["-r", "h30", "--set", "classifier=knn"]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_predictions_give_back_the_accuracy(tmp_path):
    evaluation = evaluate(toys.photos(CLOSE), protocol=barkid.Protocol(folds=3, repeats=2))
    barkid.write_predictions(evaluation, tmp_path / "p.csv")
    rows, (score,) = read_csv(tmp_path / "p.csv"), evaluation.results
    assert len({(row["photo"], row["repeat"]) for row in rows}) == len(rows) == 168
    assert sum(row["species"] == row["predicted"] for row in rows) / 168 == score.per_photo.top1
    assert sum(int(row["correct"]) for row in rows) / 168 == score.per_photo.top1
    assert sum(int(row["in_shortlist"]) for row in rows) / 168 == score.per_photo.shortlist_coverage
    assert all(row["predicted_2"] == row["species"] for row in rows if row["rank"] == "2")
    fifth = score.predictions[0].result.candidates[4]
    assert rows[0]["predicted_5"] == fifth.species
    assert float(rows[0]["confidence_5"]) == pytest.approx(fifth.confidence, abs=1e-6)


def test_confidences_that_are_not_calibrated_are_left_blank(tmp_path):
    barkid.write_predictions(evaluate(toys.photos(toys.BARKS), calibrate=False), tmp_path / "p.csv")
    rows = read_csv(tmp_path / "p.csv")
    assert {row[key] for row in rows for key in ("confidence", "in_shortlist", "predicted_4")} == {""}


def test_names_stay_text_in_sheets_and_figures(tmp_path):
    evaluation = hostile_evaluation()
    barkid.write_predictions(evaluation, tmp_path / "p.XLSX")
    species = [row[5] for row in openpyxl.load_workbook(tmp_path / "p.XLSX").active.iter_rows()]
    assert {cell.data_type for cell in species if cell.value == "=1+1"} == {"s"}

    studies = studies_of(evaluation)
    confusion, curves = partial(charts.confusion, studies[0]), partial(charts.top_k, studies)
    for chart, expected in ((confusion, HOSTILE[:4]), (curves, HOSTILE[:3:2])):
        texts = ElementTree.fromstring(charts.render(chart, "svg")).iterfind(".//{*}text")
        assert {each.text for each in texts} >= set(expected)
    assert charts.render(confusion, "pdf").startswith(b"%PDF")


@pytest.mark.parametrize("format_", ["pdf", "svg"])
def test_a_chart_ignores_the_users_settings_and_leaves_them_alone(format_):
    chart = partial(charts.accuracy, studies_of(evaluate(toys.photos(toys.BARKS), calibrate=False)))
    plain = charts.render(chart, format_)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        settings = dict(matplotlib.rcParams)
        assert charts.render(chart, format_) == plain
        assert dict(matplotlib.rcParams) == settings
    assert b"/Type3" not in plain


def test_a_photo_that_has_gone_does_not_cost_the_report(tmp_path):
    evaluation = barkid.evaluate(toys.write_folder(tmp_path / "data", toys.photos(CLOSE)), toys.recipe())
    with pytest.raises(barkid.OutputError, match="also an input"):
        barkid.write_report(evaluation, next(tmp_path.rglob("*.png")))
    shutil.rmtree(tmp_path / "data")
    barkid.write_report(evaluation, tmp_path / "r.html")
    assert "can no longer be read" in (tmp_path / "r.html").read_text("utf-8")


def test_the_command_writes_everything_for_a_saved_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.write_folder(tmp_path / "old", toys.photos(CLOSE))
    toys.write_folder(tmp_path / "new", toys.photos(CLOSE, seed=1))
    cli("train", "old", *QUICK, "-o", "m.barkid")
    outputs = "--report", "r.html", "--no-thumbnails", "--predictions", "p.csv", "--figures", "figures"
    cli("evaluate", "new", "-m", "m.barkid", *outputs)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Most confident mistakes" in page
    assert "Model size" in page
    assert "image/jpeg" not in page
    assert [row["recipe"] for row in read_csv(tmp_path / "p.csv")] == ["m.barkid"] * 84
    names = "accuracy", "top-k", "calibration", "confusion-1", "species-1"
    expected = {f"{name}.{suffix}" for name in names for suffix in ("pdf", "svg")}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "data.csv"], "also an input"),
        (["--report", "mine.toml"], "also an input"),
        (["--report", "a/t0/0.png"], "also an input"),
        (["--report", "a"], "it is a folder"),
        (["--report", "missing/r.html"], "there is no folder"),
        (["--predictions", "data.csv"], "also an input"),
        (["--predictions", "p.json"], ".csv or .xlsx"),
        (["--figures", "data.csv"], "it is a file"),
        (["--figures", "missing/figures"], "there is no folder"),
        (["--figures", "linked"], "also an input"),
        (["--report", "same.csv", "--predictions", "a/../same.csv"], "a name of their own"),
    ],
)
def test_outputs_are_checked_before_the_work(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(toys.write_folder(tmp_path, toys.photos(CLOSE, trees=1, each=1)))
    monkeypatch.setattr(barkid, "evaluate", lambda *_, **__: pytest.fail("the work started"))
    (tmp_path / "data.csv").write_text("path,species\na/t0/0.png,a\nb/t0/0.png,b\n")
    (tmp_path / "mine.toml").write_text('extends = "h30"')
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/confusion-1.svg").hardlink_to(tmp_path / "data.csv")
    assert message in cli("evaluate", "data.csv", "-r", "mine.toml", *options, status=2).stderr


def test_only_a_report_loads_its_libraries_and_it_prints_nothing(drawn, tmp_path):
    code = """
        import sys
        from barkid.cli import barkid

        call = ["evaluate", sys.argv[1], "-r", "h30", "--set", "classifier=knn", "-q"]
        barkid([*call, "--predictions", "p.csv"], standalone_mode=False)
        assert not {"jinja2", "matplotlib"} & sys.modules.keys()
        barkid([*call, "--report", "r.html"], standalone_mode=False)
        assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
    """
    output = run_python(code, drawn, cwd=tmp_path)
    assert output[: len(output) // 2] * 2 == output


def test_a_curve_has_a_figure(tmp_path):
    barkid.write_figures(evaluate(toys.photos(toys.BARKS), curve=True, calibrate=False), tmp_path)
    assert "Training trees a species" in (tmp_path / "learning-curve.svg").read_text("utf-8")
