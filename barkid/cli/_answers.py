"""The forms in which `identify` writes its results. Each takes them one at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from barkid.cli._output import printable

if TYPE_CHECKING:
    from barkid import Candidate, Photo, Result
    from barkid.data.records import Row

Answer = tuple[Sequence["Photo"], "Result"]

_BAR = 20
_SHORTLIST_SHOWN = 10


def table_lines(results: Iterable["Result"]) -> Iterator[str]:
    """For people to read."""
    for number, result in enumerate(results):
        yield "\n" * bool(number) + "".join(f"{printable(line)}\n" for line in _block(result))


def _block(result: "Result") -> Iterator[str]:
    named = [
        f"{name} ({organ})" if organ else name
        for name, organ in zip(result.photos, result.organs, strict=True)
    ]
    tree = f"Tree {result.tree}: " if result.tree and len(named) > 1 else ""
    yield tree + ", ".join(named) + (f", among {result.among} known species" if result.among else "")
    if result.status != "ok":
        yield f"  {result.status.upper()}: {result.reason}"
    width = max((len(candidate.species) for candidate in result.candidates), default=0)
    for rank, candidate in enumerate(result.candidates, 1):
        bar = "█" * round(_BAR * candidate.confidence)
        yield f"  {rank}. {candidate.species:<{width}}  {_share(candidate.confidence):>6}  {bar}".rstrip()
    if result.genus:
        yield f"  Genus: {result.genus.name}, {_share(result.genus.confidence)}"
    if result.status == "ok":
        count = len(result.shortlist)
        names = (
            ", ".join(result.shortlist)
            if count <= _SHORTLIST_SHOWN
            else f"{count} species (--top-k {count} lists them)"
        )
        yield f"  Shortlist, right 9 times in 10: {names}"
    for organ, candidates in result.by_organ.items():
        yield f"  By {organ} alone: {_in_a_line(candidates[:3])}"
    for remark in (*result.notes, *(result.errors if result.status != "error" else ())):
        yield f"  Note: {remark}"


def _share(confidence: float) -> str:
    return f"{min(confidence, 0.999):.1%}"  # rounding must not claim certainty


def _in_a_line(candidates: Iterable["Candidate"]) -> str:
    return ", ".join(f"{candidate.species} {_share(candidate.confidence)}" for candidate in candidates)


def jsonl_lines(results: Iterable["Result"]) -> Iterator[str]:
    return (json.dumps(result.to_dict()) + "\n" for result in results)


def json_lines(results: Iterable["Result"]) -> Iterator[str]:
    """One document, `{"results": […]}`."""
    yield '{"results": ['
    for number, result in enumerate(results):
        yield ("," if number else "") + "\n" + json.dumps(result.to_dict())
    yield "\n]}\n"


def sheet(
    answers: Iterable[Answer], top_k: int, inputs: Sequence["Photo"]
) -> tuple[list[str], Iterator[list[object]]]:
    """A header and rows: the columns of any sheets among `inputs` as they were, then the answers."""
    layouts = list(dict.fromkeys(photo.row.headings for photo in inputs if photo.row))
    places = {headings: _numbered(headings) for headings in layouts}
    own = list(dict.fromkeys(place for headings in layouts for place in places[headings]))
    ranks = [f"{field}_{rank}" for rank in range(1, top_k + 1) for field in ("species", "confidence")]
    ours = ["photos", "tree", "organs", "status", *ranks, "shortlist", "genus", "by_organ", "reason", "notes"]
    taken = {heading.casefold() for heading, _ in own}
    header = [
        *(heading for heading, _ in own),
        *(_unused(name, taken) for name in ours),
    ]

    def own_cells(row: "Row | None") -> list[object]:
        cells = dict(zip(places[row.headings], row.cells, strict=True)) if row else {}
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


def _cells(result: "Result", top_k: int) -> list[object]:
    ranked = [cell for each in result.candidates for cell in (each.species, round(each.confidence, 4))]
    return [
        "; ".join(result.photos),
        result.tree,
        "; ".join(filter(None, result.organs)),
        result.status,
        *ranked,
        *[None] * (2 * top_k - len(ranked)),
        "; ".join(result.shortlist),
        result.genus and result.genus.name,
        "; ".join(f"{organ}: {_in_a_line(candidates[:3])}" for organ, candidates in result.by_organ.items()),
        result.reason,
        " ".join((*result.notes, *(result.errors if result.status != "error" else ()))),
    ]
