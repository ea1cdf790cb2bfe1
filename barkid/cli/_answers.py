"""The forms in which `identify` writes its results. Each takes them one at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from barkid.cli._output import printable
from barkid.data.result_sheet import in_a_line, share

if TYPE_CHECKING:
    from barkid import Result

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
        yield f"  {rank}. {candidate.species:<{width}}  {share(candidate.confidence):>6}  {bar}".rstrip()
    if result.genus:
        yield f"  Genus: {result.genus.name}, {share(result.genus.confidence)}"
    if result.status == "ok":
        count = len(result.shortlist)
        names = (
            ", ".join(result.shortlist)
            if count <= _SHORTLIST_SHOWN
            else f"{count} species (--top-k {count} lists them)"
        )
        yield f"  Shortlist, right 9 times in 10: {names}"
    for organ, candidates in result.by_organ.items():
        yield f"  By {organ} alone: {in_a_line(candidates[:3])}"
    for remark in (*result.notes, *(result.errors if result.status != "error" else ())):
        yield f"  Note: {remark}"


def jsonl_lines(results: Iterable["Result"]) -> Iterator[str]:
    return (json.dumps(result.to_dict()) + "\n" for result in results)


def json_lines(results: Iterable["Result"]) -> Iterator[str]:
    """One document, `{"results": […]}`."""
    yield '{"results": ['
    for number, result in enumerate(results):
        yield ("," if number else "") + "\n" + json.dumps(result.to_dict())
    yield "\n]}\n"
