import inspect
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import click

from barkid.cli._options import PATH, plugin_option
from barkid.cli._output import print_table, printable
from barkid.errors import PluginError, suggest

if TYPE_CHECKING:
    from barkid.recipes.registry import Entry, Registry


@click.group()
def plugins() -> None:
    """List, show, check and start the components that recipes can use."""


@plugins.command("list")
@plugin_option
def list_() -> None:
    """List every component, and any plugin that failed to load."""
    from barkid.contracts.components import KINDS
    from barkid.recipes.documentation import summary
    from barkid.recipes.registry import default_registry

    registry = default_registry()
    rows, problems = [], list(registry.problems)
    for entry in sorted(
        registry.entries.values(), key=lambda entry: (list(KINDS).index(entry.kind), entry.name)
    ):
        try:
            rows.append(
                [entry.kind, entry.name, entry.package, summary(registry.component(entry.kind, entry.name))]
            )
        except PluginError as error:
            problems.append(str(error))
    print_table(["kind", "name", "package", "about"], rows)
    for problem in problems:
        click.echo(printable(problem), err=True)


@plugins.command()
@click.argument("name")
@plugin_option
def show(name: str) -> None:
    """Print a component's documentation and parameters."""
    from barkid.recipes.documentation import parameter_table, wiring
    from barkid.recipes.registry import default_registry

    registry = default_registry()
    for entry in _named(name, registry):
        component = registry.component(entry.kind, entry.name)
        heading = f"{entry.name}: {entry.kind}, version {component.version}, from {entry.package}"
        for paragraph in filter(
            None, (heading, inspect.getdoc(component), wiring(component), component.citation)
        ):
            click.echo(printable(paragraph, lines=True) + "\n")
        if rows := parameter_table(component, registry):
            print_table(["parameter", "type", "default"], map(attrs.astuple, rows))


@plugins.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@plugin_option
def check(names: tuple[str, ...]) -> None:
    """Hold components to their contract, with their default parameters.

    NAME is a component or a package; `barkid` is the built-ins. By default it checks all others.
    """
    from barkid.recipes.registry import BUILT_IN, default_registry
    from barkid.testing import breaches

    registry = default_registry()
    entries = [entry for name in names for entry in _named(name, registry)]
    entries = entries or [entry for entry in registry.entries.values() if entry.package != BUILT_IN]
    problems = [] if names else list(registry.problems)
    if not entries and not problems:
        raise click.UsageError("No plugin is installed. Name a component, or pass --plugin FILE.py.")
    for entry in entries:
        try:
            found = list(map(str, breaches(registry.component(entry.kind, entry.name))))
        except PluginError as error:
            found = [str(error)]
        click.echo(
            printable(f"{entry.name} ({entry.kind}, from {entry.package}): {'FAILED' if found else 'ok'}")
        )
        for breach in found:
            click.echo(printable(f"  {breach}"))
        problems += [f"{entry.name} breaks its contract."] if found else []
    if problems:
        raise click.ClickException(printable(" ".join(problems)))


@plugins.command()
@click.argument("name")
@click.option("--in", "parent", type=PATH, default=".", metavar="FOLDER", help="Where to put it.")
def new(name: str, parent: Path) -> None:
    """Write an installable package with a working descriptor, a recipe and tests."""
    from barkid.recipes.registry import default_registry
    from barkid.scaffold import new_plugin

    folder, name = new_plugin(name, parent, default_registry())
    steps = (
        f"pip install -e {shlex.quote(str(folder))}",
        f"barkid plugins check {name}",
        f"barkid evaluate PHOTOS -r {name} -r lcolbp",
    )
    click.echo(
        printable(f"Wrote {folder}. Edit its descriptor.py, and then:")
        + "".join(f"\n  {printable(step)}" for step in steps)
    )


def _named(name: str, registry: "Registry") -> list["Entry"]:
    if entries := [entry for entry in registry.entries.values() if name in (entry.name, entry.package)]:
        return entries
    offer = suggest(name, (entry.name for entry in registry.entries.values()))
    raise PluginError(" ".join([f"There is no component {name!r}.", offer, *registry.problems]))
