"""An evaluation's charts as files for a paper."""

from functools import partial
from pathlib import Path

from barkid.errors import OutputError
from barkid.evaluation.scores import Evaluation
from barkid.files import StrPath, check_output, replacing
from barkid.report import charts
from barkid.report.analysis import photo_files, studies_of


def figure_files(folder: Path) -> list[Path]:
    """The files that figures may replace in `folder`. Fails now, before any work, if none can go there."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"Cannot write figures into {folder}: it is a file. Name a folder.")
    check_output(folder / "accuracy.pdf" if folder.exists() else folder)
    patterns = ("accuracy", "top-k", "calibration", "learning-curve", "confusion-[0-9]*", "species-[0-9]*")
    return [path for name in patterns for path in folder.glob(f"{name}.[ps][dv][fg]")]


def write_figures(evaluation: Evaluation, folder: StrPath) -> list[Path]:
    """Write each chart into `folder` as PDF and as SVG, and give the files' paths.

    Those of a single recipe, such as `confusion-2.pdf`, are numbered in the order of `evaluation.results`.
    """
    for path in figure_files(Path(folder)):
        check_output(path, photo_files(evaluation))
    studies = studies_of(evaluation)
    wanted = {"accuracy": partial(charts.accuracy, studies), "top-k": partial(charts.top_k, studies)}
    if calibrated := [study for study in studies if study.calibrated]:
        wanted["calibration"] = partial(charts.calibration, calibrated)
    if curved := [study for study in studies if study.score.curve]:
        wanted["learning-curve"] = partial(charts.learning, curved)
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
