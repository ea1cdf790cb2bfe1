"""The `barkid` command. Each public file here holds the command of its name.

They import nothing heavy until they run, so that `--help` and completion are instant.
"""

import gc
import io
import os
import pkgutil
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from barkid.cli._output import printable
from barkid.errors import BarkidError, PhotoError, suggest
from barkid.parallel import ONE_THREAD_EACH

_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, with which job queues stop a run. It cleans up as Ctrl-C does."""


def _terminate(*_: object) -> None:
    raise _Terminated


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.list_commands(ctx):
            return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        if ctx.resilient_parsing:
            return None
        raise click.UsageError(
            f"No such command {cmd_name!r}. {suggest(cmd_name, self.list_commands(ctx))}", ctx
        )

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
            stream.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    try:
        barkid(prog_name="barkid")
    finally:
        gc.freeze()  # or Python searches every loaded library for garbage on its way out
