from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli._options import (
    PATH,
    claim,
    data_options,
    force_option,
    lang_option,
    recipe_option,
    running_options,
    set_option,
)
from barkid.cli._output import note, percent, print_table, printable
from barkid.errors import PhotoError
from barkid.outputs import Kind

if TYPE_CHECKING:
    from barkid import Layout, Model
    from barkid.runtime.pool import Progress


@click.command()
@click.argument("inputs", nargs=-1, type=PATH, metavar="[MODEL | INPUT...]")
@recipe_option()
@click.option("-m", "--model", metavar="MODEL", help="Use this model's recipe.")
@set_option
@click.option("-o", "--output", type=PATH, metavar="SHEET.png", help="Write a contact sheet of the masks.")
@click.option(
    "--most",
    type=click.IntRange(1, 2000),
    default=48,
    show_default=True,
    help="Photos to take, evenly spread.",
)
@lang_option
@force_option
@data_options
@running_options
def inspect(
    inputs: tuple[Path, ...],
    recipe: str | None,
    model: str | None,
    overrides: tuple[str, ...],
    output: Path | None,
    most: int,
    lang: str | None,
    layout: Layout,
    workers: int | None,
    progress: Progress | None,
) -> None:
    """Show what a model holds, or what a recipe makes of photos: masks and descriptions."""
    import barkid
    from barkid.data.reading import read_inputs
    from barkid.model import names_a_model
    from barkid.recipes.catalogue import default
    from barkid.subjects import recipe_for

    if len(inputs) == 1 and not model and names_a_model(inputs[0]):
        model, inputs = str(inputs[0]), ()
    if not inputs:
        if not model:
            raise click.UsageError("Name a model, or some photos.")
        print_card(barkid.load(model), lang)
        return
    photos = list(read_inputs(inputs, layout))
    target = claim(output, Kind("a contact sheet", (".png",)), photos) if output else None
    chosen = (
        barkid.load(model).recipe
        if model
        else recipe or recipe_for({photo.organ for photo in photos}, default("masking_recipes"))
    )
    if len(photos) > most:
        note(f"Taking {most} of the {len(photos)} photos; --most changes that.")
        photos = [photos[at * len(photos) // most] for at in range(most)]
    inspection = barkid.inspect(photos, chosen, overrides=overrides, workers=workers, progress=progress)
    rows = [
        [
            seen.photo,
            seen.branch,
            "{}×{}".format(*seen.size),
            "empty, so whole" if seen.empty_mask else f"{seen.kept:.0%}",
            f"{seen.length} values"
            if seen.points is None
            else f"{seen.points} points of {seen.length} values",
        ]
        for seen in inspection.seen
    ]
    print_table(["photo", "branch", "size", "mask", "description"], rows)
    if target and inspection.seen:
        with target.writing() as file:
            inspection.save(file)
        note(f"Saved {output}.")
    if inspection.errors:
        raise PhotoError("\n".join(inspection.errors))


def print_card(model: Model, lang: str | None) -> None:
    from barkid.taxa.languages import language

    facts, taxa = model.trained_on, model.taxa
    lang = language(lang, taxa)
    trees = (
        f"in {facts.trees} groups, as {facts.without_id} have no tree id"
        if facts.without_id
        else f"of {facts.trees} trees"
    )
    sources = f", from {facts.sources} sources" if facts.sources else ""
    origin = "" if facts.growth else f" {trees}{sources}"  # a growth does not count these anew
    lines = [
        f"Recipe: {model.recipe.name}.",
        *accuracy_lines(model),
        model.recipe.about,
        f"Trained by barkid {facts.barkid}, with seed {facts.seed}, on {facts.photos} photos{origin}.",
        f"Organs: {', '.join(facts.organs) or 'not declared'}.",
    ]
    headings = [f"species ({len(model.species)})", "photos"]
    rows = [[taxa.shown(name, lang), photos] for name, photos in facts.photos_of_species.items()]
    if growth := facts.growth:
        added = growth.photos_of_species
        lines.append(
            f"Grown since its first training by {sum(added.values())} photos of {len(added)} species."
        )
        lines += [f"Dropped: {', '.join(growth.dropped)}."] * bool(growth.dropped)
        headings.append("added by growing")
        rows = [[*row, added.get(name, 0)] for row, name in zip(rows, facts.photos_of_species, strict=True)]
    click.echo("\n".join(map(printable, filter(None, lines))) + "\n")
    print_table(headings, rows)


def accuracy_lines(model: Model) -> Iterator[str]:
    """For each organ, and for each pair: with more, the lines would bury the rest."""
    calibrations = {key: organ.classifier.calibration for key, organ in model.organs.items()}
    by_source = {key for key, each in calibrations.items() if each.left_out == "sources"}
    # Few species have both organs from several sources, and those are the easy ones.
    pairs = {keys: each for keys, each in model.combinations.items() if len(keys) == 2 and not by_source}
    calibrations |= {"+".join(keys): each.calibration for keys, each in pairs.items()}
    is_grown = model.trained_on.growth and model.trained_on.growth.photos_of_species
    for organ, calibration in calibrations.items():
        which = f" ({organ})" if len(calibrations) > 1 else ""
        if calibration.accuracy is None:
            continue
        scored = f"{calibration.photos} {'pairs' if '+' in organ else 'photos'}"
        figure = f"{which}: {percent(calibration.accuracy)}% of {scored}."
        if is_grown:  # the added photos are as a rule of one source, which flatters
            yield f"Top-1 on earlier and added photos left out in turn{figure}"
        elif organ in by_source:
            yield f"Top-1 on sources left out in turn{figure}"
        elif model.trained_on.without_id:
            yield (
                f"Top-1 on groups of like photos that were left out{figure} "
                "That is cautious: give tree ids for a closer figure and shorter shortlists."
            )
        else:
            yield f"Top-1 on training trees that were left out{figure}"
    if untested := [organ for organ, each in calibrations.items() if each.accuracy is None]:
        which = f" ({', '.join(untested)})" if len(calibrations) > 1 else ""
        yield f"Too few trees to measure accuracy or calibrate confidences{which}: photograph more trees."
