from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    data_options,
    format_option,
    protocol_options,
    recipe_option,
    set_option,
    work_options,
)
from barkid.cli._output import percent, print_json, print_table, printable

if TYPE_CHECKING:
    from barkid import Evaluation, Layout, Protocol
    from barkid.evaluation.metrics import Metrics
    from barkid.evaluation.scores import Score


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option(
    "recipes", multiple=True, help="A recipe to score; repeat it to compare. By default the organs choose."
)
@click.option("-m", "--model", "models", multiple=True, metavar="MODEL", help="A saved model to score.")
@set_option
@protocol_options
@click.option(
    "--calibrate/--no-calibrate", default=True, help="Without it, only rankings are scored, sooner."
)
@format_option("table", "json")
@data_options
@work_options
def evaluate(
    data: tuple[Path, ...],
    recipes: tuple[str, ...],
    models: tuple[str, ...],
    overrides: tuple[str, ...],
    protocol: "Protocol",
    calibrate: bool,
    format_: str,
    layout: "Layout",
    work: dict[str, Any],
) -> None:
    """Score recipes or saved models on photos that they have not seen.

    Data with a split is scored on its test rows. Other data is cross-validated in 5 folds by tree.
    """
    import barkid

    checked = [barkid.load_recipe(recipe, overrides) for recipe in recipes]
    dataset = barkid.read_data(data, layout)
    overrides = () if checked else overrides
    evaluation = barkid.evaluate(
        dataset, checked, models=models, overrides=overrides, protocol=protocol, calibrate=calibrate, **work
    )
    if format_ == "json":
        print_json(evaluation.to_dict())
    else:
        print_evaluation(evaluation)


def print_evaluation(evaluation: "Evaluation") -> None:
    click.echo(printable(f"Accuracy in percent, on {evaluation.protocol}.\n", lines=True))
    header = ["recipe", "per", "n", "top-1", "95% interval", "top-3", "top-5", "top-10", "balanced"]
    print_table(header, [row for score in evaluation.results for row in _accuracy_rows(score)])
    calibrated = [score for score in evaluation.results if score.per_photo.calibration_error is not None]
    if calibrated:
        click.echo()
        header = ["recipe", "features", "calibration error", "in shortlist", "shortlist length", "unknown"]
        print_table(header, map(_trust_row, calibrated))
    by_type = [
        [score.name, each.type, each.photos, f"{each.first:.3f}", f"{each.inverse_rank:.3f}"]
        for score in evaluation.results
        for each in score.clef
    ]
    if by_type:
        click.echo()
        print_table(["recipe", "image type", "n", "CLEF S (first answer)", "CLEF S (1/rank)"], by_type)


def _accuracy_rows(score: "Score") -> Iterator[list[object]]:
    levels: dict[str, Metrics | None] = {"photo": score.per_photo}
    if len(score.per_organ) > 1:
        levels |= {f"{organ} photo": metrics for organ, metrics in score.per_organ.items()}
    for level, metrics in (levels | {"tree": score.per_tree}).items():
        if metrics:
            interval = " – ".join(map(percent, metrics.interval))
            others = [percent(metrics.top_k[k - 1]) for k in (3, 5, 10)]
            yield [
                score.name,
                level,
                metrics.n_test,
                percent(metrics.top1),
                interval,
                *others,
                percent(metrics.balanced),
            ]


def _trust_row(score: "Score") -> list[object]:
    metrics = score.per_photo
    return [
        score.name,
        score.features,
        f"{metrics.calibration_error:.3f}",
        percent(metrics.shortlist_coverage),
        f"{metrics.shortlist_length:.1f}",
        percent(metrics.unknown),
    ]
