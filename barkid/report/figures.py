"""An evaluation's charts as files for a paper."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from barkid.errors import OutputError
from barkid.evaluation.scores import Evaluation
from barkid.files import StrPath, check_output, replacing
from barkid.report import charts
from barkid.report.analysis import photo_files, studies_of


def check_figures(folder: StrPath, inputs: Iterable[StrPath]) -> None:
    """Fail now, before any work, if figures cannot go into `folder`."""
    folder, inputs = Path(folder), list(inputs)
    if not folder.exists():
        check_output(folder)
    elif not folder.is_dir():
        raise OutputError(f"Cannot write figures into {folder}: it is a file. Name a folder.")
    else:
        patterns = ("accuracy", "top-k", "calibration", "confusion-[0-9]*", "species-[0-9]*")
        earlier = (path for name in patterns for path in folder.glob(f"{name}.[ps][dv][fg]"))
        for path in (folder / "accuracy.pdf", *earlier):
            check_output(path, inputs)


def write_figures(evaluation: Evaluation, folder: StrPath) -> list[Path]:
    """Write each chart into `folder` as PDF and as SVG, and give the files' paths.

    Those of a single recipe, such as `confusion-2.pdf`, are numbered in the order of `evaluation.results`.
    """
    check_figures(folder, photo_files(evaluation))
    studies = studies_of(evaluation)
    wanted = {"accuracy": partial(charts.accuracy, studies), "top-k": partial(charts.top_k, studies)}
    if calibrated := [study for study in studies if study.calibrated]:
        wanted["calibration"] = partial(charts.calibration, calibrated)
    for study in studies:
        wanted[f"confusion-{study.number}"] = partial(charts.confusion, study)
        wanted[f"species-{study.number}"] = partial(charts.species, study)
    Path(folder).mkdir(exist_ok=True)
    written = []
    for name, chart in wanted.items():
        for format_ in ("pdf", "svg"):
            written.append(Path(folder, f"{name}.{format_}"))
            with replacing(written[-1]) as file:
                file.write(charts.render(chart, format_))
    return written
