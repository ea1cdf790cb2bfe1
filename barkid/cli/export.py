from pathlib import Path

import click

from barkid.cli._options import PATH, claim, force_option, plugin_option
from barkid.cli._output import note, progress_bars, showing_notes
from barkid.outputs import Kind

_ONNX = Kind("an exported model", (".onnx",))


@click.command()
@click.option(
    "-m", "--model", metavar="MODEL", help="A model file.  [default: the ready model, europe-trees]"
)
@click.option("-o", "--output", type=PATH, metavar="FILE.onnx", help="The ONNX file to write.")
@click.option(
    "--no-defaults",
    is_flag=True,
    help="Make the file require all its inputs, so that JavaScript can give them.",
)
@click.option("--web", type=PATH, metavar="FOLDER", help="Write a site that works on a phone with no signal.")
@click.option(
    "--runtime",
    type=PATH,
    metavar="PATH",
    help="For --web: onnxruntime-web's tarball or folder.  [default: npm fetches it]",
)
@click.option("-q", "--quiet", is_flag=True, help="Show no progress or notes.")
@force_option
@plugin_option
def export(
    model: str | None,
    output: Path | None,
    no_defaults: bool,
    web: Path | None,
    runtime: Path | None,
    quiet: bool,
) -> None:
    """Write a whole model as one ONNX file, or as a site for phones."""
    if (output is None) == (web is None):
        raise click.UsageError("Give either -o FILE.onnx or --web FOLDER.")
    if (runtime and not web) or (no_defaults and web):
        raise click.UsageError("--runtime goes with --web, and --no-defaults with -o.")
    import barkid
    from barkid.model import READY_MODEL

    target = output and claim(output, _ONNX)
    with showing_notes(quiet), progress_bars(quiet):
        loaded = barkid.load(model or READY_MODEL)
    if web:
        size = barkid.export_web(
            loaded, web, runtime=runtime, force=click.get_current_context().meta["barkid.force"]
        )
    elif target:
        with target.writing() as file:
            barkid.export_onnx(loaded, file, defaults=not no_defaults)
            size = file.stat().st_size
    with showing_notes(quiet):
        note(f"Saved {web or output}: {len(loaded.species)} species, in {size / 1e6:.1f} MB.")
