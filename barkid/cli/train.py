from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    lang_option,
    recipe_option,
    set_option,
    work_options,
)
from barkid.cli._output import note
from barkid.cli.inspect import accuracy_lines
from barkid.outputs import MODEL

if TYPE_CHECKING:
    from barkid import Layout

_SPECIES_SHOWN = 40


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@recipe_option()
@set_option
@click.option("-o", "--output", required=True, type=PATH, metavar="MODEL", help="The model file to write.")
@click.option("--bundle", is_flag=True, help="Put the recipe's weights and other files in the model file.")
@click.option("--thumbnails", is_flag=True, help="Keep small copies of photos in the model, for explain.")
@click.option("--ignore-split", is_flag=True, help="Train on the test rows too, for a final model.")
@click.option("--names", type=PATH, metavar="FILE", help="A sheet of your own names, for the model to carry.")
@lang_option
@force_option
@data_options
@work_options
def train(
    data: tuple[Path, ...],
    recipe: str | None,
    overrides: tuple[str, ...],
    output: Path,
    bundle: bool,
    thumbnails: bool,
    ignore_split: bool,
    names: Path | None,
    lang: str | None,
    layout: "Layout",
    work: dict[str, Any],
) -> None:
    """Train a model on labelled photos.

    DATA is a folder of species folders, a zip of one, a CLEF folder, or a CSV or Excel manifest. Rows marked
    as test are left out.
    """
    import barkid
    from barkid.data.problems import some
    from barkid.modelfile.layout import check_saveable
    from barkid.pipeline.routing import default_recipe
    from barkid.taxa.languages import language
    from barkid.taxa.user_names import read_names

    taxa = read_names(names)
    lang = language(lang, taxa)
    checked = barkid.load_recipe(recipe, overrides) if recipe else None
    dataset = barkid.read_data(data, layout, names=taxa)
    check_saveable(checked or barkid.load_recipe(default_recipe(dataset.photos), overrides))
    target = claim(output, MODEL, dataset.photos)
    found = sorted({str(photo.species) for photo in dataset.photos}, key=str.casefold)
    note(f"Found {len(found)} species: {some([taxa.shown(name, lang) for name in found], _SPECIES_SHOWN)}.")
    model = barkid.train(
        dataset,
        checked,
        overrides=() if checked else overrides,
        thumbnails=thumbnails,
        ignore_split=ignore_split,
        names=taxa,
        **work,
    )
    with target.writing() as file:
        model.save(file, bundle=bundle)
    facts = model.trained_on
    trees = f" of {facts.trees} trees" if all(photo.tree for photo in dataset.photos) else ""
    note(f"Saved {output}: {len(model.species)} species, from {facts.photos} photos{trees}.")
    for line in accuracy_lines(model):
        note(line)
