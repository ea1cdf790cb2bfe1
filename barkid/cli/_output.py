"""Results go to standard output; progress and notes go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from barkid.progress_log import relaying_progress

if TYPE_CHECKING:
    from barkid.evaluation.tables import Table
    from barkid.runtime.pool import Progress

_NUMBER = re.compile(r"[-+]?[\d.,]+( ?\w{0,2}|%| ?– ?[\d.]+)|–?")


def printable(text: object, *, lines: bool = False) -> str:
    """Text with its control characters spelled out, so that a name cannot steer the terminal."""
    controls = r"[\x00-\x09\x0b-\x1f\x7f-\x9f]" if lines else r"[\x00-\x1f\x7f-\x9f]"
    return re.sub(controls, lambda found: repr(found[0])[1:-1], str(text))


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    logging.getLogger("barkid").info("%s", message)


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}"


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], names: int | None = None) -> None:
    """Aligned columns; to the right those of numbers, or else all but the first `names`."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    pads = [str.rjust if all(map(_NUMBER.fullmatch, column[1:])) else str.ljust for column in columns]
    if names is not None:
        pads = [str.ljust if at < names else str.rjust for at in range(len(columns))]
    for number, row in enumerate(cells):
        line = "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        click.secho(line.rstrip(), bold=number == 0 or None)


def print_tables(tables: Iterable[Table]) -> None:
    """Each under its caption, with a star before the best."""
    for number, table in enumerate(tables):
        cells = table.cells()
        starred = any(cell.best for row in cells for cell in row)
        click.echo("\n" * bool(number) + printable(table.caption) + " The best has a star." * starred + "\n")
        heading, *rows = (["* " * cell.best + cell.text for cell in row] for row in cells)
        print_table(heading, rows, table.names)


class _Notes(logging.Handler):
    """Each note once, however many folds repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(printable(message, lines=True), file=sys.stderr)  # the progress bars swap sys.stderr


@contextmanager
def showing_notes(quiet: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("barkid"), _Notes()
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress | None]:
    """A callback that shows a bar for each unfinished task, if standard error is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress as rich
    from rich.console import Console

    columns = "{task.description}", rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
    bars = rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks: dict[str, rich.TaskID] = {}

    def show(task: str, done: int, total: int | None) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task, total=total)
        bars.update(tasks[task], completed=done, total=total)
        if done == total:
            bars.remove_task(tasks.pop(task))
            if not tasks:
                bars.stop()

    try:
        with relaying_progress(show):
            yield show
    finally:
        bars.stop()
