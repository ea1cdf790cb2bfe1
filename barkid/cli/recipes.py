import os
from pathlib import Path

import click

from barkid.cli._options import PATH, complete_recipes, plugin_option, set_option
from barkid.cli._output import print_table, printable


@click.group()
def recipes() -> None:
    """List, show, check and start recipes."""


@recipes.command("list")
@plugin_option
def list_() -> None:
    """List the recipes that run by name."""
    from barkid.recipes.registry import default_registry

    named = default_registry().recipes
    print_table(
        ["recipe", "about"], [[name, recipe.table.get("about", "")] for name, recipe in named.items()]
    )


@recipes.command()
@click.argument("recipe", shell_complete=complete_recipes)
@set_option
@plugin_option
def show(recipe: str, overrides: tuple[str, ...]) -> None:
    """Print a recipe as TOML, with every default filled in."""
    import barkid

    click.echo(barkid.load_recipe(recipe, overrides).to_toml(), nl=False)


@recipes.command()
@click.argument("recipes", nargs=-1, required=True, shell_complete=complete_recipes)
@set_option
@plugin_option
def check(recipes: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Check recipes in full, reading no photo."""
    import barkid

    problems = []
    for recipe in recipes:
        try:
            barkid.load_recipe(recipe, overrides)
            click.echo(printable(f"{recipe}: ok"))
        except barkid.RecipeError as error:
            problems.append(str(error))
    if problems:
        raise barkid.RecipeError("\n".join(problems))


@recipes.command()
@click.argument("file", type=PATH, default="recipe.toml")
@click.option("--from", "base", metavar="RECIPE", shell_complete=complete_recipes, help="A recipe to extend.")
@plugin_option
def new(file: Path, base: str | None) -> None:
    """Write a commented recipe file to start from."""
    import barkid
    from barkid.scaffold import new_recipe

    file = file if file.suffix else Path(f"{file}.toml")
    if base is None:
        new_recipe(file)
    else:
        recipe = barkid.load_recipe(base)
        new_recipe(
            file, recipe, base if base in recipe.registry.recipes else os.path.relpath(base, file.parent)
        )
    click.echo(printable(f"Wrote {file}."))
