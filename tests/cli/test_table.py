import csv
import io

import pytest

import barkid
from barkid.evaluation.paper_table import PaperTable, Row, paper_table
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
    assert heading == ["recipe", "features", "knn", "protocol"]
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


def test_names_stay_text():
    rows = (Row("=1+1", 3, (0.5,)), Row("[a_b] & \\input{x}\n%", 40, (1.0,)))
    made = PaperTable(("@knn",), rows, "2 folds by plot_#")
    assert rows_of(made.to_csv()) == [
        ["recipe", "features", "'@knn", "protocol"],
        ["'=1+1", "3", "50.0", "2 folds by plot_#"],
        [rows[1].recipe, "40", "100.0", "2 folds by plot_#"],
    ]
    lines = made.to_latex().splitlines()
    assert r"{[}a\_b] \& \textbackslash{}input\{x\} \% & 40 & 100.0 \\" in lines
    assert r"\caption{Top-1 accuracy in percent, on 2 folds by plot\_\#.}" in lines
