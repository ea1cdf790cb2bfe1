"""Answers as a sheet, beside the user's own columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from barkid.data.numbers import number_columns
from barkid.data.writing import write_table
from barkid.errors import OutputError
from barkid.files import StrPath, check_output, replacing

if TYPE_CHECKING:
    from barkid import Candidate, Photo, Result
    from barkid.data.records import Row

Answer = tuple[Sequence["Photo"], "Result"]

_OF_CANDIDATE = ("species", "common_name", "confidence")


def write_results(
    items: Iterable[Photo | Sequence[Photo]], results: Iterable[Result], path: StrPath, *, top_k: int = 5
) -> None:
    """Write a `.csv` or `.xlsx` sheet of the `results` that `Model.identify_many` gave for `items`."""
    trees = [item if isinstance(item, Sequence) else [item] for item in items]
    photos = [photo for tree in trees for photo in tree]
    check_output(path, {photo.row.sheet for photo in photos if photo.row})
    if Path(path).suffix.casefold() not in (".csv", ".xlsx"):
        raise OutputError(f"Cannot write {path}. End its name in .csv or .xlsx.", code="output_format")
    typed = Path(path).suffix.casefold() == ".xlsx"
    with replacing(path) as file:
        write_table(
            file,
            Path(path).suffix,
            *result_table(zip(trees, results, strict=True), top_k, photos, typed=typed),
        )


def result_table(
    answers: Iterable[Answer], top_k: int, inputs: Sequence[Photo], *, typed: bool = False
) -> tuple[list[str], Iterator[list[object]]]:
    """A header and rows: the columns of any sheets among `inputs` as they were, then the answers.

    With `typed`, as for a workbook, a CSV file's columns of numbers become numbers.
    """
    numbers = number_columns(inputs) if typed else {}
    layouts = list(dict.fromkeys(photo.row.headings for photo in inputs if photo.row))
    places = {headings: _numbered(headings) for headings in layouts}
    own = list(dict.fromkeys(place for headings in layouts for place in places[headings]))
    ranks = [f"{field}_{rank}" for rank in range(1, top_k + 1) for field in _OF_CANDIDATE]
    ours = [
        "photos",
        "tree",
        "organs",
        "status",
        "answer",
        *ranks,
        "shortlist",
        "genus",
        "by_organ",
        "reason",
    ]
    ours += ["notes", "verdict_rank", "verdict_name", "verdict_confidence", "would_help"]
    taken = {heading.casefold() for heading, _ in own}
    header = [
        *(heading for heading, _ in own),
        *(_unused(name, taken) for name in ours),
    ]

    def own_cells(row: Row | None) -> list[object]:
        if not row:
            return [None] * len(own)
        cells = dict(zip(places[row.headings], row.cells, strict=True))
        for place in places[row.headings]:
            cells[place] = numbers.get((row.sheet, place[0]), {}).get(cells[place], cells[place])
        return [cells.get(place) for place in own]

    def rows() -> Iterator[list[object]]:
        left = Counter(photo.row for photo in inputs)
        begun = set()
        for photos, result in answers:
            left.subtract(photo.row for photo in photos)
            for row in dict.fromkeys(photo.row for photo in photos):
                before = (
                    [each for each in row.idle if each.number < row.number]
                    if row and row not in begun
                    else []
                )
                after = (
                    [each for each in row.idle if each.number > row.number] if row and not left[row] else []
                )
                begun.add(row)
                yield from ([*own_cells(each), *[None] * len(ours)] for each in before)
                yield [*own_cells(row), *_cells(result, top_k)]
                yield from ([*own_cells(each), *[None] * len(ours)] for each in after)

    return header, rows()


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"barkid_{name}", taken) if name in taken else name


def _numbered(headings: Sequence[str]) -> list[tuple[str, int]]:
    """A sheet may repeat a heading, or leave several empty."""
    return [(heading, headings[:at].count(heading)) for at, heading in enumerate(headings)]


def _cells(result: Result, top_k: int) -> list[object]:
    ranked = [
        cell
        for each in result.candidates[:top_k]
        for cell in (each.species, each.common_name, round(each.confidence, 4))
    ]
    verdict = result.verdict
    return [
        "; ".join(result.photos),
        result.tree,
        "; ".join(filter(None, result.organs)),
        result.status,
        result.headline,
        *ranked,
        *[None] * (len(_OF_CANDIDATE) * top_k - len(ranked)),
        "; ".join(result.shortlist),
        result.genus and result.genus.name,
        "; ".join(f"{organ}: {in_a_line(candidates[:3])}" for organ, candidates in result.by_organ.items()),
        result.reason,
        " ".join((*result.notes, *(result.errors if result.status != "error" else ()))),
        *((verdict.rank, verdict.name, round(verdict.confidence, 4)) if verdict else [None] * 3),
        result.would_help,
    ]


def share(confidence: float) -> str:
    return f"{min(confidence, 0.999):.1%}"  # rounding must not claim certainty


def in_a_line(candidates: Iterable[Candidate]) -> str:
    return ", ".join(f"{candidate.species} {share(candidate.confidence)}" for candidate in candidates)
