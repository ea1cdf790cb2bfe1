import operator
import shlex
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    format_option,
    lang_option,
    protocol_options,
    recipe_option,
    set_each_option,
    work_options,
)
from barkid.cli._output import note, print_json, print_tables
from barkid.errors import OutputError
from barkid.outputs import Kind, Output

if TYPE_CHECKING:
    from barkid import Evaluation, Layout, Protocol

_REPORT = Kind("a report", (".html", ".htm"))
_PREDICTIONS = Kind("predictions", (".csv", ".xlsx"))
_FIGURE = Kind("a figure", (".pdf", ".svg"))


class _Remembering(click.Command):
    """Keeps the call as it was typed, for the report."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["barkid.call"] = shlex.join(["barkid", "evaluate", *args])
        return super().parse_args(ctx, args)


@click.command(cls=_Remembering)
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option(
    "recipes", multiple=True, help="A recipe to score; repeat it to compare. By default the organs choose."
)
@click.option("-m", "--model", "models", multiple=True, metavar="MODEL", help="A saved model to score.")
@set_each_option
@protocol_options
@click.option(
    "--calibrate/--no-calibrate", default=True, help="Without it, only rankings are scored, sooner."
)
@click.option(
    "--curve/--no-curve",
    default=None,
    help="Also train on 1, 2, 4, … trees a species, for a learning curve.  [default: with --report]",
)
@format_option("table", "json", "csv", "latex")
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a report that opens offline.")
@click.option("--thumbnails/--no-thumbnails", default=True, help="Show the confused photos in the report.")
@click.option("--predictions", type=PATH, metavar="FILE", help="Write every answer to a .csv or .xlsx file.")
@click.option("--figures", type=PATH, metavar="FOLDER", help="Write the charts as PDF and SVG.")
@lang_option
@force_option
@data_options
@work_options
def evaluate(
    data: tuple[Path, ...],
    recipes: tuple[str, ...],
    models: tuple[str, ...],
    overrides: tuple[str, ...],
    protocol: Protocol,
    calibrate: bool,
    curve: bool | None,
    format_: str,
    report: Path | None,
    thumbnails: bool,
    predictions: Path | None,
    figures: Path | None,
    lang: str | None,
    layout: Layout,
    work: dict[str, Any],
) -> None:
    """Score recipes or saved models on photos that they have not seen.

    Data with a split is scored on its test rows. Other data is cross-validated in 5 folds by tree.
    With several data sets, --by dataset leaves each out in turn: that is the accuracy on other people's photos.
    """
    import barkid
    from barkid.recipes.parsing import load_recipes

    checked = load_recipes(recipes, overrides)
    dataset = barkid.read_data(data, layout)
    places = [path.resolve() for path in (report, predictions, figures) if path]
    if len(set(places)) < len(places):
        raise OutputError("--report, --predictions and --figures each need a name of their own.")
    savers: list[Callable[[Evaluation], None]] = []
    if figures:
        from barkid.report.figures import figure_files

        for file in figure_files(figures):
            claim(file, _FIGURE, dataset.photos)
        savers.append(partial(_save_figures, figures))
    if report:
        from barkid.taxa.languages import language
        from barkid.taxa.lookup import Taxa

        call = click.get_current_context().meta["barkid.call"]
        taxa = reduce(operator.or_, (barkid.load(model).taxa for model in models), Taxa())
        write = partial(barkid.write_report, photos=thumbnails, command=call, lang=language(lang, taxa))
        savers.append(partial(_save, claim(report, _REPORT, dataset.photos), write))
    if predictions:
        from barkid.report.predictions import check_predictions

        check_predictions(predictions, ())
        savers.append(
            partial(_save, claim(predictions, _PREDICTIONS, dataset.photos), barkid.write_predictions)
        )
    evaluation = barkid.evaluate(
        dataset,
        checked,
        models=models,
        overrides=() if checked else overrides,
        protocol=protocol,
        calibrate=calibrate,
        costs=report is not None,
        curve=report is not None if curve is None else curve,
        **work,
    )
    with ExitStack() as afterwards:  # neither a closed pipe nor one file's failure may cost the others
        for save in savers:
            afterwards.callback(save, evaluation)
        print_evaluation(evaluation, format_, curve=bool(curve))


def _save(output: Output, write: Callable[[Evaluation, Path], None], evaluation: Evaluation) -> None:
    with output.writing() as file:
        write(evaluation, file)
    note(f"Saved {output.kind.name} as {output.path}.")


def _save_figures(folder: Path, evaluation: Evaluation) -> None:
    import barkid

    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as drafts:
        files = barkid.write_figures(evaluation, drafts)
        for file in files:
            claim(folder / file.name, _FIGURE).copy_from(file)
    note(f"Saved {len(files)} files in {folder}.")


def print_evaluation(evaluation: Evaluation, format_: str = "table", *, curve: bool = False) -> None:
    from barkid.evaluation.summaries import all_tables, flat

    if format_ == "json":
        print_json(evaluation.to_dict())
    elif format_ == "csv":
        click.echo(flat(evaluation).to_csv(), nl=False)
    elif format_ == "latex":
        click.echo("\n".join(table.to_latex() for table in all_tables(evaluation, curve=curve)), nl=False)
    else:
        print_tables(all_tables(evaluation, curve=curve))
