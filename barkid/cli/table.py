from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    data_options,
    format_option,
    protocol_options,
    recipe_option,
    set_each_option,
    work_options,
)
from barkid.cli._output import print_tables

if TYPE_CHECKING:
    from barkid import Layout, Protocol


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option("recipes", multiple=True, help="A row; repeat it for more. By default, Ratajczak 2019's rows.")
@click.option(
    "-c",
    "--classifier",
    "classifiers",
    multiple=True,
    metavar="CLASSIFIER",
    help="A column: a name, or TOML such as '{use=\"knn\", k=3}'. By default knn (1-NN, L1) and svm, "
    "or knn alone with --leave-one-out.",
)
@set_each_option
@protocol_options
@format_option("table", "csv", "latex")
@data_options
@work_options
def table(
    data: tuple[Path, ...],
    recipes: tuple[str, ...],
    classifiers: tuple[str, ...],
    overrides: tuple[str, ...],
    protocol: Protocol,
    format_: str,
    layout: Layout,
    work: dict[str, Any],
) -> None:
    """Tabulate the top-1 of recipes against classifiers, for a paper.

    The photos are split as by `evaluate`. Table 3 of Ratajczak 2019 is --leave-one-out --by photo.
    """
    import barkid
    from barkid.evaluation.paper_table import paper_table

    dataset = barkid.read_data(data, layout)
    made = paper_table(dataset, recipes, classifiers, overrides=overrides, protocol=protocol, **work)
    if format_ == "table":
        print_tables(made.tables())
    else:
        click.echo(made.to_csv() if format_ == "csv" else made.to_latex(), nl=False)
