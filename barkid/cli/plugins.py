import inspect

import attrs
import click

from barkid.cli._options import plugin_option
from barkid.cli._output import print_table, printable
from barkid.errors import PluginError, suggest


@click.group()
def plugins() -> None:
    """List and show the components that recipes can use."""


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
    entries = [entry for entry in registry.entries.values() if entry.name == name]
    if not entries:
        offer = suggest(name, (entry.name for entry in registry.entries.values()))
        raise PluginError(" ".join([f"There is no component {name!r}.", offer, *registry.problems]))
    for entry in entries:
        component = registry.component(entry.kind, entry.name)
        heading = f"{entry.name}: {entry.kind}, version {component.version}, from {entry.package}"
        for paragraph in filter(
            None, (heading, inspect.getdoc(component), wiring(component), component.citation)
        ):
            click.echo(printable(paragraph, lines=True) + "\n")
        if rows := parameter_table(component, registry):
            print_table(["parameter", "type", "default"], map(attrs.astuple, rows))
