from pathlib import Path

import click

from barkid.cli import _answers
from barkid.cli._options import (
    PATH,
    claim,
    force_option,
    format_option,
    lang_option,
    listed_species,
    plugin_option,
    species_option,
    top_k_option,
)
from barkid.cli._output import print_json, printable
from barkid.errors import PhotoError
from barkid.outputs import Kind


@click.command()
@click.argument("photos", nargs=-1, required=True, type=PATH, metavar="PHOTO...")
@click.option(
    "-m", "--model", metavar="MODEL", help="A model file.  [default: the ready model, europe-trees]"
)
@click.option(
    "--organ", "organs", multiple=True, help="The organ of all the photos; or repeat it, once for each photo."
)
@top_k_option
@species_option
@click.option("-o", "--output", type=PATH, metavar="FILE.png", help="Also draw the explanation.")
@lang_option
@format_option("text", "json")
@force_option
@plugin_option
def explain(
    photos: tuple[Path, ...],
    model: str | None,
    organs: tuple[str, ...],
    top_k: int,
    species: tuple[str, ...],
    output: Path | None,
    lang: str | None,
    format_: str,
) -> None:
    """Name the species in a photo, and say why.

    Several photos are taken to be of one tree.
    """
    import barkid
    from barkid.explanation import explaining
    from barkid.model import READY_MODEL
    from barkid.taxa.languages import language

    target = claim(output, Kind("an explanation", (".png",))) if output else None
    if len(organs) not in (0, 1, len(photos)):
        raise click.BadParameter("give it once, or once for each photo.", param_hint="--organ")
    loaded = barkid.load(model or READY_MODEL)
    explanation = explaining.explain(
        loaded,
        photos,
        organs=organs[0] if len(organs) == 1 else organs or None,
        species=listed_species(species, loaded),
        top_k=top_k,
        lang=language(lang, loaded.taxa),
    )
    if format_ == "json":
        print_json(explanation.to_dict())
    else:
        click.echo("".join(_answers.table_lines([explanation.result])), nl=False)
        for reasons in (each for each in explanation.reasons if each.lines()):
            click.echo(f"\nWhy: {printable(reasons.photo)}" if len(photos) > 1 else "\nWhy")
            for line in reasons.lines():
                click.echo(f"  {printable(line)}")
    if target:
        with target.writing() as file:
            explanation.save(file)
    if explanation.result.errors:
        raise PhotoError(
            f"{len(explanation.result.errors)} of the photos could not be used.", code="some_photos_failed"
        )
