"""The `barkid` command. Each public file here holds the command of its name.

They import nothing heavy until they run, so that `--help` and completion are instant.
"""

import gc
import io
import json
import os
import pkgutil
import signal
import sys
import warnings
from collections import Counter
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from barkid.cli._output import printable
from barkid.errors import BarkidError, PhotoError, PluginError, suggest
from barkid.runtime.pool import ONE_THREAD_EACH

if TYPE_CHECKING:
    from barkid.cli._added import AddedCommand

_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, with which job queues stop a run. It cleans up as Ctrl-C does."""


def _terminate(*_: object) -> None:
    raise _Terminated


def _refuse_repeats(given: list[click.Parameter], context: click.Context) -> None:
    """click keeps the last of two models or folders, and says nothing."""
    for option, times in Counter(given).items():
        names_something = isinstance(option.type, click.types.StringParamType | click.Path)
        if times > 1 and names_something and not option.multiple:
            raise click.BadParameter(f"it is given {times} times, and takes one value.", context, option)


def own_commands() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def _of_plugins() -> dict[str, AddedCommand]:
    """Installed packages are searched only for help, and for a name that is not barkid's own."""
    from barkid.cli._added import added_commands

    return added_commands(own_commands())[0]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*own_commands(), *_of_plugins()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in own_commands():
            return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        if (added := _of_plugins().get(cmd_name)) or ctx.resilient_parsing:
            return added
        raise click.UsageError(
            f"No such command {cmd_name!r}. {suggest(cmd_name, self.list_commands(ctx))}", ctx
        )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name and command and name not in own_commands():
            try:
                command = _of_plugins()[name].load()
            except PluginError:
                if not ctx.resilient_parsing:
                    raise
        elif command and not ctx.resilient_parsing:
            inner = click.Context(command, ctx, name, allow_interspersed_args=command.allow_interspersed_args)
            values, _, given = command.make_parser(inner).parse_args(list(rest))
            ctx.meta["barkid.json"] = values.get("format_") in ("json", "jsonl")
            _refuse_repeats(given, inner)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush complains
            ctx.exit(_PIPE_CLOSED)
        except KeyboardInterrupt as stop:
            status = _TERMINATED if isinstance(stop, _Terminated) else _INTERRUPTED
            message = "Interrupted. A rerun will reuse any work that was cached."
        except MemoryError:
            status, message = 2, "Error: Out of memory. Use fewer photos or workers, or a lighter recipe."
        except (BarkidError, OSError) as error:
            if os.environ.get("BARKID_DEBUG"):
                raise
            status, message = 1 if isinstance(error, PhotoError) else 2, f"Error: {error}"
            failure = error if isinstance(error, BarkidError) else BarkidError(error, code="system_error")
            if ctx.meta.get("barkid.json") and failure.code != "some_photos_failed":  # which the results say
                click.echo(json.dumps({"error": failure.to_dict()}))
        click.echo(printable(message, lines=True), err=True)
        raise click.exceptions.Exit(status)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="barkid")
def barkid() -> None:
    """Name a tree's species from photos of its bark, leaves and flowers.

    Exit status: 0 if all was done, 1 if some photos failed, 2 for a wrong call, recipe or model.
    """


def main() -> None:
    for setting, value in (ONE_THREAD_EACH | {"BARKID_KEEP_COMPILED": "1"}).items():
        os.environ.setdefault(setting, value)
    warnings.filterwarnings("ignore", module="PIL")  # of damaged tags, which change no pixel
    # Dask would log tracebacks of the failures that barkid reports in a line.
    os.environ.setdefault("DASK_LOGGING", '{"distributed": "critical", "distributed.client": "critical"}')
    signal.signal(signal.SIGTERM, _terminate)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe or file its old code page. And a file's name need not be valid text.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        barkid(prog_name="barkid")
    finally:
        gc.freeze()  # or Python searches every loaded library for garbage on its way out
