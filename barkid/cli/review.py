from pathlib import Path

import click

from barkid.cli._options import PATH, lang_option, plugin_option
from barkid.cli._output import progress_bars, showing_notes


@click.command()
@click.argument("file", type=PATH)
@click.option("-m", "--model", metavar="MODEL", help="A model file.  [default: the survey's]")
@lang_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any that is free]")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its address.")
@plugin_option
def review(file: Path, model: str | None, lang: str | None, port: int, browser: bool) -> None:
    """Confirm and correct a survey's trees on a local page.

    FILE is what `barkid survey` wrote, or a phone's field log. Each step is saved at once.
    """
    import barkid

    def announce(address: str) -> None:
        click.echo(f"Reviewing at {address} (Ctrl+C stops).")

    with showing_notes(quiet=False), progress_bars(quiet=False) as progress:
        barkid.review(
            file, model, lang=lang, port=port, browser=browser, on_ready=announce, progress=progress
        )
