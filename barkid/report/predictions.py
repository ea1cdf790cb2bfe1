"""Every answer of an evaluation, as a sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from barkid.data.records import Photo
from barkid.data.writing import write_table
from barkid.errors import OutputError
from barkid.evaluation.scores import Evaluation
from barkid.files import StrPath, check_output, replacing
from barkid.report.analysis import Study, photo_files, studies_of

_RUNNERS_UP = range(2, 6)
_HEADER = (
    *("recipe", "repeat", "photo", "tree", "organ", "species", "predicted", "confidence"),
    *("correct", "rank", "status", "in_shortlist"),
    *(f"{heading}_{place}" for place in _RUNNERS_UP for heading in ("predicted", "confidence")),
)
_FOLD = ("fold", "left_out")


def check_predictions(path: StrPath, inputs: Iterable[StrPath]) -> None:
    if Path(path).suffix.casefold() not in (".csv", ".xlsx", ""):
        raise OutputError(f"Cannot write {path}: predictions go to a sheet. End its name in .csv or .xlsx.")
    check_output(path, inputs)


def write_predictions(evaluation: Evaluation, path: StrPath) -> None:
    """Write a row for each recipe, repeat and scored photo, to a `.csv` or `.xlsx` file."""
    check_predictions(path, photo_files(evaluation))
    rows = (row for study in studies_of(evaluation) for row in _rows(study))
    with replacing(path) as file:
        write_table(file, Path(path).suffix, _HEADER + _FOLD, rows)


def _rows(study: Study) -> Iterator[list[object]]:
    def if_calibrated(value: float) -> float | None:
        return round(value, 6) if study.calibrated else None

    repeats: Counter[Photo] = Counter()
    for answer in study.answers:
        prediction, photo = answer.prediction, answer.prediction.photo
        repeats[photo] += 1
        row: list[object] = [study.label, repeats[photo], photo.name, photo.tree, photo.organ, answer.truth]
        row += [answer.named, if_calibrated(answer.confidence), int(answer.right), prediction.rank]
        row += [prediction.result.status, if_calibrated(int(prediction.in_shortlist))]
        for candidate in prediction.result.candidates[1 : _RUNNERS_UP[-1]]:
            row += [candidate.species, if_calibrated(candidate.confidence)]
        yield row + [None] * (len(_HEADER) - len(row)) + [prediction.fold, prediction.left_out]
