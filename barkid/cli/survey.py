from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    force_option,
    lang_option,
    layout_options,
    listed_species,
    running_options,
    scheduler_option,
    species_option,
)
from barkid.cli._output import note, print_table
from barkid.errors import PhotoError

if TYPE_CHECKING:
    from barkid import Survey


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")
@click.option(
    "-o", "--output", required=True, type=PATH, metavar="FILE", help="An .xlsx, .csv or .geojson file."
)
@click.option(
    "-m", "--model", metavar="MODEL", help="A model file.  [default: the survey's, or the ready model]"
)
@species_option
@lang_option
@click.option(
    "--pause",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The longest pause between two photos of a tree.  [default: 40]",
)
@click.option(
    "--subfolders/--no-subfolders",
    default=None,
    help="Whether each subfolder is one tree.  [default: unless it holds a whole walk]",
)
@click.option("--restore", is_flag=True, help="Add the photos of deleted rows again.")
@click.option("--darwin-core", is_flag=True, help="Write Darwin Core occurrences, as CSV.")
@force_option
@layout_options
@scheduler_option
@running_options
def survey(
    inputs: tuple[Path, ...], output: Path, model: str | None, species: tuple[str, ...], **options: Any
) -> None:
    """Turn a camera roll into a row for each tree.

    INPUT is folders, photos, zips, a phone's field log, or a sheet that lists photos. A rerun adds the new photos
    to FILE and keeps your edits. If INPUT is a survey, it is written in the format of FILE.
    """
    import barkid
    from barkid.data.problems import some
    from barkid.model import names_a_model
    from barkid.surveying.record import Record

    if not model and names_a_model(inputs[0]):
        raise click.UsageError(f"{inputs[0]} is a model. Did you mean -m {inputs[0]}?")
    allowed = listed_species(species, Record.of(output).load_model(model, output)) if species else None
    force = click.get_current_context().meta["barkid.force"]
    done = barkid.survey(inputs, output, model, species=allowed, force=force, **options)
    _print_counts(done)
    doubtful = sum(bool(tree["needs_review"] and not tree["species"]) for tree in done.trees)
    note(f"Trees in {output}: {len(done.trees):,}. New: {done.added:,}. In need of review: {doubtful:,}.")
    if done.errors:
        raise PhotoError(
            f"{len(done.errors)} of the photos could not be used. {some(done.errors)}",
            code="some_photos_failed",
        )


def _print_counts(done: Survey) -> None:
    for rank, counts in done.counts.items():
        print_table([rank, "common name", "trees"], [(name, common or "", n) for name, common, n in counts])
        click.echo()
