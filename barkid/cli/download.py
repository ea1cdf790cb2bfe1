from pathlib import Path

import click

from barkid.cli._options import PATH
from barkid.cli._output import note, print_table, progress_bars, showing_notes


@click.command()
@click.argument("export", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="FOLDER", help="The folder to fill.")
@click.option(
    "--per-species",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="N",
    help="The most photos of one species.",
)
@click.option(
    "--licences",
    type=click.Choice(["open", "commercial", "any"]),
    default="open",
    show_default=True,
    help="Open is Creative Commons or public domain; commercial leaves out NC and ND.",
)
@click.option(
    "--rate",
    type=click.FloatRange(0.001),
    default=2.0,
    show_default=True,
    metavar="N",
    help="The most requests a second to one host.",
)
@click.option("--allow-private", is_flag=True, help="Also fetch from this computer and its local network.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress or notes.")
def download(
    export: Path, output: Path, per_species: int, licences: str, rate: float, allow_private: bool, quiet: bool
) -> None:
    """Fetch the photos of an iNaturalist or GBIF export.

    EXPORT is iNaturalist's CSV or GBIF's Darwin Core archive, zipped or not. FOLDER gets the photos and a
    manifest.csv to train on. A rerun fetches only what is missing.
    """
    import barkid

    with showing_notes(quiet):
        with progress_bars(quiet) as progress:
            done = barkid.download(
                export,
                output,
                per_species=per_species,
                licences=licences,
                rate=rate,
                allow_private=allow_private,
                progress=progress,
            )
        print_table(("species", "photos"), done.photos.items())
        if total := sum(done.photos.values()):
            note(f"{done.manifest} lists {total:,} photos of this export, {done.fetched:,} of them new.")
        if done.failures:
            note(f"{len(done.failures):,} failed. To try those that are still needed again, rerun this.")
            raise click.exceptions.Exit(1)
