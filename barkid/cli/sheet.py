from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli._options import PATH, claim, data_options, force_option
from barkid.cli._output import note, showing_notes
from barkid.outputs import Kind

if TYPE_CHECKING:
    from barkid import Layout


@click.command()
@click.argument("folder", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, metavar="SHEET", help="An .xlsx or .csv file.")
@force_option
@data_options
def sheet(folder: Path, output: Path, layout: Layout) -> None:
    """Write a sheet to fill in, with a row for each photo.

    What the folders say of species, tree, organ and split is filled in already. The sheet is then DATA.
    """
    from barkid.data.blank_sheet import sheet_of
    from barkid.data.reading import read_data
    from barkid.data.writing import write_table

    if output.suffix.casefold() not in (".xlsx", ".csv"):
        raise click.BadParameter("the name must end in .xlsx or .csv.", param_hint="--output")
    dataset = read_data(folder, layout, needs_species=False)
    target = claim(output, Kind("a sheet to fill in", (".xlsx", ".csv")), dataset.photos)
    with target.writing() as temporary, temporary.open("wb") as file:
        write_table(file, output.suffix, *sheet_of(dataset.photos, output.parent))
    with showing_notes(quiet=False):
        for message in dataset.notes:
            note(message)
        where = f" --photos {folder}" if folder.suffix.casefold() == ".zip" else ""
        note(f"Saved {output}: {len(dataset.photos)} photos.")
        note(f"Fill it in, then: barkid train {output}{where} -o mine.barkid")
