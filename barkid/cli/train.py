from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    lang_option,
    listed_species,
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
@click.argument("data", nargs=-1, type=PATH)
@recipe_option()
@set_option
@click.option("-o", "--output", required=True, type=PATH, metavar="MODEL", help="The model file to write.")
@click.option("--from", "start", metavar="MODEL", help="Grow this model: a file, or a ready model's name.")
@click.option("--drop", multiple=True, metavar="NAMES|FILE", help="With --from: species to take out of it.")
@click.option(
    "--only", multiple=True, metavar="NAMES|FILE", help="With --from: the only ones of its species to keep."
)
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
    start: str | None,
    drop: tuple[str, ...],
    only: tuple[str, ...],
    bundle: bool,
    thumbnails: bool,
    ignore_split: bool,
    names: Path | None,
    lang: str | None,
    layout: Layout,
    work: dict[str, Any],
) -> None:
    """Train a model on labelled photos.

    DATA is a folder of species folders, a zip of one, a CLEF folder, or a CSV or Excel manifest. Rows marked
    as test are left out. With --from, they are added to a model, whose own photos are not needed.
    """
    import barkid
    from barkid.data.problems import some
    from barkid.modelfile.layout import check_saveable
    from barkid.recipes.catalogue import default
    from barkid.taxa.languages import language
    from barkid.taxa.user_names import read_names

    if not start and (drop or only or not data):
        raise click.UsageError(
            "--drop and --only need --from." if drop or only else "Missing argument 'DATA...'."
        )
    if start and (recipe or overrides or thumbnails):
        raise click.UsageError(
            "A grown model keeps its recipe, so --from takes no -r, --set or --thumbnails."
        )
    first = barkid.load(start) if start else None
    taxa = first.taxa | read_names(names) if first else read_names(names)
    lang = language(lang, taxa)
    checked = barkid.load_recipe(recipe, overrides) if recipe else None
    # The photos will choose among the defaults, and a refusal should not wait for that.
    for each in [checked] if checked else default("recipes").values() if overrides else ():
        with suppress(barkid.RecipeError):
            check_saveable(checked or barkid.load_recipe(each, overrides))
    dataset = barkid.read_data(data, layout, names=taxa) if data else None
    photos = dataset.photos if dataset else ()
    target = claim(output, MODEL, photos)
    if found := sorted({str(photo.species) for photo in photos}, key=str.casefold):
        note(
            f"Found {len(found)} species: {some([taxa.shown(name, lang) for name in found], _SPECIES_SHOWN)}."
        )
    work = {**work, "ignore_split": ignore_split, "names": taxa}
    if first:
        model = barkid.grow(
            first, dataset, drop=listed_species(drop, first), only=listed_species(only, first), **work
        )
    else:
        assert dataset
        model = barkid.train(
            dataset, checked, overrides=() if checked else overrides, thumbnails=thumbnails, **work
        )
    with target.writing() as file:
        model.save(file, bundle=bundle)
    facts = model.trained_on
    trees = f" of {facts.trees} trees" if not start and all(photo.tree for photo in photos) else ""
    note(f"Saved {output}: {len(model.species)} species, from {facts.photos} photos{trees}.")
    for line in accuracy_lines(model):
        note(line)
