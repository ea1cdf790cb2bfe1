import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli import _answers
from barkid.cli._options import (
    PATH,
    claim,
    force_option,
    lang_option,
    layout_options,
    listed_species,
    running_options,
    scheduler_option,
    species_option,
    top_k_option,
)
from barkid.cli._output import note
from barkid.data.result_sheet import Answer, result_table
from barkid.errors import PhotoError
from barkid.outputs import Kind, Output

if TYPE_CHECKING:
    from barkid import Layout, Photo
    from barkid.runtime.pool import Progress

_SUFFIXES_OF_FORMAT = {
    "table": (".txt",),
    "csv": (".csv", ".txt"),
    "json": (".json", ".txt"),
    "jsonl": (".jsonl", ".ndjson", ".json", ".txt"),
    "xlsx": (".xlsx",),
    "clef": (".txt",),
}


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")
@click.option(
    "-m", "--model", metavar="MODEL", help="A model file.  [default: the ready model, europe-trees]"
)
@top_k_option
@click.option(
    "--per-tree", is_flag=True, help="One answer for each tree id, each subfolder, and the loose photos."
)
@click.option(
    "--organ", "organs", multiple=True, help="The organ of all the photos; or repeat it, once for each photo."
)
@species_option
@lang_option
@click.option(
    "--format",
    "format_",
    type=click.Choice(list(_SUFFIXES_OF_FORMAT)),
    help="By default a table, or as the name of -o ends.",
)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the results here.")
@force_option
@layout_options
@scheduler_option
@running_options
def identify(
    inputs: tuple[Path, ...],
    model: str | None,
    top_k: int,
    per_tree: bool,
    organs: tuple[str, ...],
    species: tuple[str, ...],
    lang: str | None,
    format_: str | None,
    output: Path | None,
    layout: Layout,
    scheduler: str,
    workers: int | None,
    progress: Progress | None,
) -> None:
    """Name the species in photos.

    INPUT is photos, folders, zips, or a CSV or Excel sheet that lists photos.
    """
    import attrs

    import barkid
    from barkid.model import READY_MODEL, names_a_model
    from barkid.photos.sources import PHOTO_SUFFIXES
    from barkid.taxa.languages import language

    suffixes = _SUFFIXES_OF_FORMAT[format_] if format_ else (".xlsx", ".csv", ".json", ".jsonl", ".txt")
    ending = output.suffix.lower()[1:] if output else ""
    format_ = format_ or (ending if ending in _SUFFIXES_OF_FORMAT else "table")
    if format_ == "xlsx" and not output:
        raise click.BadParameter("name a file for the results, such as results.xlsx.", param_hint="--output")
    if not model and names_a_model(inputs[0]):
        raise click.UsageError(f"{inputs[0]} is a model. Did you mean -m {inputs[0]}?")
    loaded = barkid.load(model or READY_MODEL)
    if not model:
        note(
            f"Using {READY_MODEL}, which knows only {len(loaded.species)} species: "
            f"`barkid inspect {READY_MODEL}` lists them."
        )
    allowed, lang = listed_species(species, loaded), language(lang, loaded.taxa)
    if len(organs) == 1:
        layout = attrs.evolve(layout, organ=organs[0])
    photos: Iterable[Photo] = barkid.read_inputs(inputs, layout)
    listed: list[Photo] = []
    if (
        per_tree
        or len(organs) > 1
        or progress
        or any(path.suffix.lower() not in PHOTO_SUFFIXES and path.is_file() for path in inputs)
    ):
        photos = listed = list(photos)  # folders alone are streamed, whatever their size
    target = claim(output, Kind("results", suffixes), listed) if output else None
    if len(organs) > 1:
        photos = _with_organs(photos, organs, len(listed))
    trees = barkid.group_by_tree(photos, inputs) if per_tree else ([photo] for photo in photos)
    # Rows that stream to the terminal are their own progress, and a bar would tear them.
    shown = progress if output or not sys.stdout.isatty() else None
    given, asked = tee(trees)
    results = loaded.identify_many(
        list(asked) if shown else asked,
        species=allowed,
        top_k=top_k,
        lang=lang,
        workers=workers,
        scheduler=scheduler,
        progress=shown,
    )
    failed = 0

    def answers() -> Iterator[Answer]:
        nonlocal failed
        for tree, result in zip(given, results, strict=True):
            failed += len(result.errors)
            yield tree, result

    _write(answers(), format_, target, min(top_k, len(loaded.species)), listed)
    if output:
        note(f"Saved {output}.")
    if failed:
        raise PhotoError(
            f"{failed} of the photos could not be used. The results say which, and why.",
            code="some_photos_failed",
        )


def _with_organs(photos: Iterable[Photo], organs: Sequence[str], count: int) -> Iterator[Photo]:
    import attrs

    from barkid.data.names import organ_named

    named = [organ_named(word) for word in organs]
    if len(named) != count:
        raise click.BadParameter(
            f"give it once, or once for each of the {count} photos.", param_hint="--organ"
        )
    return (attrs.evolve(photo, organ=organ) for photo, organ in zip(photos, named, strict=True))


def _write(
    answers: Iterable[Answer],
    format_: str,
    output: Output | None,
    top_k: int,
    inputs: Sequence[Photo],
) -> None:
    from barkid.data.writing import csv_line, write_table

    results = (result for _, result in answers)
    lines: Iterable[str]
    if format_ in ("csv", "xlsx"):
        header, rows = result_table(answers, top_k, inputs, typed=format_ == "xlsx")
        if output:
            with output.writing() as temporary, temporary.open("wb") as file:
                write_table(file, f".{format_}", header, rows)
            return
        lines = chain([csv_line(header)], map(csv_line, rows))
    elif format_ == "clef":
        from barkid.evaluation.clef import run_lines

        lines = (
            f"{line}\n" for line in run_lines((photo, result) for tree, result in answers for photo in tree)
        )
    else:
        lines = {"table": _answers.table_lines, "json": _answers.json_lines, "jsonl": _answers.jsonl_lines}[
            format_
        ](results)
    if output:
        with output.writing() as temporary, temporary.open("wb") as file:
            file.writelines(line.encode(errors="backslashreplace") for line in lines)
    else:
        for line in lines:
            click.echo(line, nl=False)
