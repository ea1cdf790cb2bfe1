from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    format_option,
    recipe_option,
    set_each_option,
    work_options,
)
from barkid.cli._output import note, percent, print_json, print_table
from barkid.outputs import Kind

if TYPE_CHECKING:
    from barkid import Layout
    from barkid.evaluation.tuning import Preference


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option(
    "recipes", multiple=True, help="A recipe to try; repeat it for more. By default the organs choose."
)
@click.option(
    "--try",
    "tries",
    multiple=True,
    metavar="KEY=A,B,…",
    help="Values to try for a key, as in classifier=knn,ridge.",
)
@set_each_option
@click.option(
    "--folds", type=click.IntRange(2, 1000), default=4, show_default=True, metavar="K", help="Folds by tree."
)
@click.option("--repeats", type=click.IntRange(1, 100), default=1, metavar="N", help="Reshuffle the folds.")
@click.option(
    "--prefer",
    type=click.Choice(["accuracy", "size", "speed"]),
    default="accuracy",
    show_default=True,
    help="What decides among those within noise of the most accurate.",
)
@click.option("-o", "--output", type=PATH, metavar="RECIPE.toml", help="Write the winner here.")
@format_option("table", "json")
@force_option
@data_options
@work_options
def tune(
    data: tuple[Path, ...],
    recipes: tuple[str, ...],
    tries: tuple[str, ...],
    overrides: tuple[str, ...],
    folds: int,
    repeats: int,
    prefer: Preference,
    output: Path | None,
    format_: str,
    layout: Layout,
    work: dict[str, Any],
) -> None:
    """Search recipes and parameter values by cross-validation by tree. Test rows play no part."""
    import barkid
    from barkid.recipes.tables import read_value

    grid: dict[str, list[Any]] = {}
    for assignment in tries:
        key, _, text = assignment.partition("=")
        values = read_value(f"[{text}]")
        if not values or not isinstance(values, list):
            raise click.BadParameter(
                f"expected KEY=A,B,… as in size=200,400, not {assignment!r}.", param_hint="--try"
            )
        grid.setdefault(key.strip(), []).extend(values)
    dataset = barkid.read_data(data, layout)
    target = claim(output, Kind("a tuned recipe", (".toml",)), dataset.photos) if output else None
    tuning = barkid.tune(
        dataset, recipes, grid, overrides=overrides, folds=folds, repeats=repeats, prefer=prefer, **work
    )
    if target:
        with target.writing() as file:
            tuning.save(file)
        note(f"Saved the winner as {output}.")
    if format_ == "json":
        print_json({"results": [trial.to_dict() for trial in tuning.trials], "protocol": tuning.protocol})
        return
    rows = [
        [
            percent(trial.score.per_photo.top1),
            percent(trial.score.per_photo.top5),
            "yes" if trial.ties_best else "no",
            "–" if trial.cost.model_bytes is None else f"{trial.cost.model_bytes / 1e6:.2f}",
            f"{trial.cost.seconds_a_photo * 1000:.1f}",
            trial.score.name,
        ]
        for trial in tuning.trials
    ]
    print_table(["top-1", "top-5", "ties best", "model MB", "ms a photo", "candidate"], rows)
