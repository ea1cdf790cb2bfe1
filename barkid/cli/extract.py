from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    recipe_option,
    set_option,
    work_options,
)
from barkid.cli._output import note
from barkid.outputs import Kind

if TYPE_CHECKING:
    from barkid import Layout


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option()
@click.option("-m", "--model", metavar="MODEL", help="Use what this model learned, in place of a recipe.")
@set_option
@click.option("-o", "--output", required=True, type=PATH, metavar="FILE.npz", help="The file to write.")
@force_option
@data_options
@work_options
def extract(
    data: tuple[Path, ...],
    recipe: str | None,
    model: str | None,
    overrides: tuple[str, ...],
    output: Path,
    layout: Layout,
    work: dict[str, Any],
) -> None:
    """Write each photo's feature vector to a NumPy file.

    The file has the arrays features, paths, species, tree and split. A recipe's encoders are fitted without
    the test rows.
    """
    import barkid

    if model and (recipe or overrides):
        raise click.UsageError("Give either a recipe (-r, --set) or a model (-m).")
    dataset = barkid.read_data(data, layout)
    target = claim(output, Kind("features", (".npz",)), dataset.photos)
    extracted = barkid.extract(
        dataset, recipe, model=barkid.load(model) if model else None, overrides=overrides, **work
    )
    with target.writing() as file:
        extracted.save(file)
    note("Saved {}: {} photos, {} features.".format(output, *extracted.features.shape))
