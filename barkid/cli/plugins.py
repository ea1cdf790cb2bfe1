import inspect
import shlex
from functools import reduce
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
    """List every component and added command, and any plugin that failed to load."""
    from barkid.cli import own_commands
    from barkid.cli._added import added_commands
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
    commands, repeated = added_commands(own_commands())
    for name, command in commands.items():
        try:
            rows.append(["command", name, command.package, command.load().get_short_help_str(100)])
        except PluginError as error:
            problems.append(str(error))
    print_table(["kind", "name", "package", "about"], rows)
    for problem in dict.fromkeys(problems + repeated):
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
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="A parameter, in place of its default."
)
@plugin_option
def check(names: tuple[str, ...], settings: tuple[str, ...]) -> None:
    """Hold components to their contract.

    NAME is a component or a package; `barkid` is the built-ins. By default it checks all others.
    """
    from barkid.recipes.registry import BUILT_IN, default_registry

    registry = default_registry()
    entries = [entry for name in names for entry in _named(name, registry)]
    entries = entries or [entry for entry in registry.entries.values() if entry.package != BUILT_IN]
    problems = [] if names else list(registry.problems)
    if not entries and not problems:
        raise click.UsageError("No plugin is installed. Name a component, or pass --plugin FILE.py.")
    for entry in entries:
        found = _breaches(entry, settings, registry)
        outcome = "not checked, as it reads no pixels" if found is None else "FAILED" if found else "ok"
        click.echo(printable(f"{entry.name} ({entry.kind}, from {entry.package}): {outcome}"))
        for breach in found or ():
            click.echo(printable(f"  {breach}"))
        problems += [f"{entry.name} breaks its contract."] if found else []
    if problems:
        raise click.ClickException(printable(" ".join(problems)))


def _breaches(entry: Entry, settings: tuple[str, ...], registry: Registry) -> list[str] | None:
    from barkid.contracts.components import Lookup
    from barkid.recipes.parameters import Builder
    from barkid.recipes.tables import Resolver
    from barkid.testing import breaches

    try:
        cls = registry.component(entry.kind, entry.name)
    except PluginError as error:
        return [str(error)]
    if issubclass(cls, Lookup):
        return None
    builder, table = Builder(registry), reduce(Resolver(registry).override, settings, dict[str, object]())
    try:
        component = builder.build(cls, table, "")
    except Exception as error:
        return [f"can be built: {type(error).__name__}: {error}"]
    if component is None:
        return [f"can be built: {problem} Give it with --set KEY=VALUE." for problem in builder.problems]
    return list(map(str, breaches(component)))


@plugins.command()
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(["segmenter", "descriptor", "encoder", "classifier", "fusion"]),
    default="descriptor",
    show_default=True,
)
@click.option("--in", "parent", type=PATH, default=".", metavar="FOLDER", help="Where to put it.")
def new(name: str, kind: str, parent: Path) -> None:
    """Write an installable package with a working component, a recipe and tests."""
    from barkid.recipes.registry import default_registry
    from barkid.scaffold import new_plugin

    folder, name = new_plugin(name, parent, default_registry(), kind)
    steps = (
        f"pip install -e {shlex.quote(str(folder))}",
        f"barkid plugins check {name}",
        f"barkid evaluate PHOTOS -r {name} -r lcolbp",
    )
    click.echo(
        printable(f"Wrote {folder}. Edit its {kind}.py, and then:")
        + "".join(f"\n  {printable(step)}" for step in steps)
    )


def _named(name: str, registry: Registry) -> list[Entry]:
    if entries := [entry for entry in registry.entries.values() if name in (entry.name, entry.package)]:
        return entries
    offer = suggest(name, (entry.name for entry in registry.entries.values()))
    raise PluginError(" ".join([f"There is no component {name!r}.", offer, *registry.problems]))
