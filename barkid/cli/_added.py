"""The commands that plugins add, by entry points. None is imported until it is run."""

from importlib.metadata import EntryPoint, entry_points

import click

from barkid.errors import PluginError

GROUP = "barkid.commands"


def package_of(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.value


class AddedCommand(click.Command):
    """Stands for a plugin's command in help and completion."""

    def __init__(self, point: EntryPoint) -> None:
        super().__init__(point.name, help=f"From the plugin {package_of(point)}.")
        self._point, self.package = point, package_of(point)

    def load(self) -> click.Command:
        what = f"Cannot load the command {self.name!r} (from {self.package})"
        try:
            command = self._point.load()
        except (Exception, SystemExit) as error:
            raise PluginError(f"{what}: {type(error).__name__}: {error}") from error
        if not isinstance(command, click.Command):
            raise PluginError(
                f"{what}: {self._point.value} is no click command. Decorate it with @click.command()."
            )
        return command


def added_commands(own: list[str]) -> tuple[dict[str, AddedCommand], list[str]]:
    """Those whose name is free, and a sentence on each of the others."""
    commands: dict[str, AddedCommand] = {}
    problems = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: (point.name, point.value)):
        if point.name in own or point.name in commands:
            problems.append(
                f"{package_of(point)} repeats the name of the command {point.name!r}, so its own is left out."
            )
        else:
            commands[point.name] = AddedCommand(point)
    return commands, problems
