import click

from barkid.cli._options import plugin_option
from barkid.cli._output import note, progress_bars, showing_notes


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@click.option("-q", "--quiet", is_flag=True, help="Show no progress or notes.")
@plugin_option
def fetch(models: tuple[str, ...], quiet: bool) -> None:
    """Get a model's weights now, for use offline.

    MODEL is a model file, a ready model's name, or a recipe. By default it is the ready model.
    """
    from barkid import fetching
    from barkid.model import READY_MODEL

    with showing_notes(quiet), progress_bars(quiet):
        for model in models or (READY_MODEL,):
            fetching.fetch(model)
            note(f"{model} is ready for use offline.")
