import csv
import io
import shutil
import subprocess

import pytest

import barkid
from barkid import paper_table
from barkid.evaluation.comparing import Difference
from barkid.evaluation.paper_table import PaperTable, Row
from barkid.recipes.registry import default_registry
from support import cli


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def test_each_cell_is_what_evaluate_gives(drawn):
    protocol = barkid.Protocol(folds=2)
    made = paper_table(drawn, ["h30", "ls-clbp"], protocol=protocol, workers=1)
    assert made.classifiers == ("knn", "svm")
    assert [(row.recipe, row.features) for row in made.rows] == [("h30", 30), ("ls-clbp", 30)]
    assert len({top1 for row in made.rows for top1 in row.top1}) > 2
    for row in made.rows:
        for classifier, top1 in zip(made.classifiers, row.top1, strict=True):
            alone = barkid.evaluate(
                drawn, row.recipe, overrides=[f"classifier={classifier}"], protocol=protocol
            )
            assert top1 == alone.results[0].per_photo.top1


def test_the_default_rows_are_the_papers(drawn):
    heading, *rows = rows_of(cli("table", drawn, "--folds=2", "-cknn", "--format=csv").stdout)
    assert heading[:4] == ["recipe", "features", "knn", "protocol"]
    assert [row[0] for row in rows] == default_registry().tables["ratajczak2019"]


@pytest.mark.parametrize("format_", ["table", "csv", "latex"])
def test_leaving_one_photo_out_is_labelled_leaky(drawn, format_):
    printed = cli("table", drawn, "-rh180", "--leave-one-out", "--by=photo", "--format", format_).stdout
    assert "leave one photo out (leaky)" in printed
    assert "knn" in printed
    assert "svm" not in printed


def test_a_column_can_have_parameters_and_set_changes_every_row(drawn):
    column = '{use="knn", k=3}'
    options = ["-c", column, "--set", "features.colour.descriptor.bins=12", "--format=csv"]
    heading, row = rows_of(cli("table", drawn, "-rh180", *options).stdout)
    assert (heading[2], row[1]) == (column, "12")


@pytest.mark.parametrize(
    ("option", "advice"), [("--set=classifier.k=3", "--classifier"), ("-cknm", "Did you mean 'knn'?")]
)
def test_a_wrong_classifier_gets_advice(drawn, option, advice):
    assert advice in cli("table", drawn, "-rh180", option, status=2).stderr


def test_it_gives_intervals_and_compares_each_cell_with_the_best(drawn):
    call = ["table", drawn, "-rh30", "-rls-clbp", "--folds=2", "-cknn", "-cridge"]
    rows = list(csv.DictReader(io.StringIO(cli(*call, "--format=csv").stdout)))
    cells = [(row, name) for row in rows for name in ("knn", "ridge")]
    highest = max(float(row[name]) for row, name in cells)
    for row, name in cells:
        top1 = float(row[name])
        assert float(row[f"{name}_low"]) <= top1 <= float(row[f"{name}_high"])
        assert int(row[f"{name}_best"]) == (top1 == highest)
        assert float(row[f"{name}_difference"] or 0) == pytest.approx(top1 - highest, abs=0.11)
    assert sum(bool(row[f"{name}_p"]) for row, name in cells) == 3
    assert f"* {highest} (" in cli(*call).stdout
    latex = cli(*call, "--format=latex").stdout
    assert rf"\textbf{{{highest} (" in latex
    assert "corrected for 6 pairs" in latex


def hostile_table():
    behind = Difference(-0.5, (-0.75, 0.25), 0.0001)
    rows = (
        Row("=1+1", 3, (0.5,), ((0.25, 0.75),), (behind,)),
        Row("[a_b] & \\input{x}\n%", 40, (1.0,), ((0.9, 1.0),), (None,)),
    )
    return PaperTable(("@knn",), rows, "2 folds by plot_#")


def test_names_stay_text():
    made = hostile_table()
    assert [row[:5] for row in rows_of(made.to_csv())] == [
        ["recipe", "features", "'@knn", "protocol", "'@knn_low"],
        ["'=1+1", "3", "50.0", "2 folds by plot_#", "25.0"],
        [made.rows[1].recipe, "40", "100.0", "2 folds by plot_#", "90.0"],
    ]
    lines = made.to_latex().splitlines()
    assert r"{[}a\_b] \& \textbackslash{}input\{x\} \% & 40 & \textbf{100.0 (90.0 -- 100.0)} \\" in lines
    assert r"\caption{Top-1 accuracy in percent (95\% interval), on 2 folds by plot\_\#.}" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_the_latex_compiles_with_no_package(drawn, tmp_path):
    call = ["evaluate", drawn, "-rh30", "-rh180", "--set=classifier=knn", "--curve", "--format=latex"]
    body = hostile_table().to_latex() + cli(*call).stdout
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stdout
    assert b"Overfull" not in done.stdout
