from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli._options import PATH, data_options, format_option
from barkid.cli._output import note, print_json, print_table, showing_notes

if TYPE_CHECKING:
    from barkid import Layout


@click.command()
@click.argument("data", type=PATH)
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="RUN_FILE...")
@format_option("table", "json")
@data_options
def score(data: Path, runs: tuple[Path, ...], format_: str, layout: Layout) -> None:
    """Score ImageCLEF or PlantCLEF run files.

    Prints the score S on the test photos of DATA, for each image type: by the first answer, as in 2011, and
    by 1/rank, as from 2013.
    """
    import attrs

    from barkid.data.reading import read_data
    from barkid.evaluation.clef import score_run

    dataset = read_data(data, layout)
    scored = {str(run): score_run(dataset.photos, run) for run in runs}
    with showing_notes(quiet=False):
        for message in (*dataset.notes, *(each for run in scored.values() for each in run.notes)):
            note(message)
    rows = [(name, each) for name, run in scored.items() for each in run.scores]
    if format_ == "json":
        print_json({"results": [{"run": name, **attrs.asdict(each)} for name, each in rows]})
    else:
        print_table(
            ["run", "type", "photos", "S, first answer", "S, 1/rank"],
            [[name, s.type, s.photos, f"{s.first:.4f}", f"{s.inverse_rank:.4f}"] for name, s in rows],
        )
