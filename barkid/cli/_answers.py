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


def table_lines(results: Iterable[Result]) -> Iterator[str]:
    """For people to read."""
    for number, result in enumerate(results):
        yield "\n" * bool(number) + "".join(f"{printable(line)}\n" for line in _block(result))


def _block(result: Result) -> Iterator[str]:
    if result.code == "not_a_plant":  # its organ and candidates are arbitrary
        yield from (", ".join(result.photos), f"  UNKNOWN: {result.reason}")
    else:
        yield from _ranking(result)
    for remark in (*result.notes, *(result.errors if result.status != "error" else ())):
        yield f"  Note: {remark}"


def _ranking(result: Result) -> Iterator[str]:
    named = [
        f"{name} ({organ})" if organ else name
        for name, organ in zip(result.photos, result.organs, strict=True)
    ]
    tree = f"Tree {result.tree}: " if result.tree and len(named) > 1 else ""
    yield tree + ", ".join(named) + (f", among {result.among} known species" if result.among else "")
    yield from _answer(result) if result.status == "ok" else [f"  {result.status.upper()}: {result.reason}"]
    names = [
        f"{each.species} ({each.common_name})" if each.common_name else each.species
        for each in result.candidates
    ]
    width, digits = max(map(len, names), default=0), len(str(len(names)))
    for rank, (name, candidate) in enumerate(zip(names, result.candidates, strict=True), 1):
        bar = "█" * round(_BAR * candidate.confidence)
        yield f"  {rank:>{digits}}. {name:<{width}}  {share(candidate.confidence):>6}  {bar}".rstrip()
    if result.genus and not (result.verdict and result.verdict.rank == "genus"):
        yield f"  Genus: {result.genus.name}, {share(result.genus.confidence)}"
    if result.status == "ok":
        count = len(result.shortlist)
        listed = (
            ", ".join(result.shortlist)
            if count <= _SHORTLIST_SHOWN
            else f"{count} species (--format json lists them)"
        )
        yield f"  Shortlist, right 9 times in 10: {listed}"
    for organ, candidates in result.by_organ.items():
        yield f"  By {organ} alone: {in_a_line(candidates[:3])}"


def _answer(result: Result) -> Iterator[str]:
    from barkid.pipeline.wording import photo_of

    verdict = result.verdict
    sure = f"; {share(verdict.confidence)} sure of the {verdict.rank}" if verdict else ""
    yield f"  Answer: {result.headline}{sure}"
    if verdict and result.would_help:  # with no verdict, the headline says so
        yield f"  A further photo of {photo_of([result.would_help])} would help."


def jsonl_lines(results: Iterable[Result]) -> Iterator[str]:
    return (json.dumps(result.to_dict()) + "\n" for result in results)


def json_lines(results: Iterable[Result]) -> Iterator[str]:
    """One document, `{"results": […]}`."""
    yield '{"results": ['
    for number, result in enumerate(results):
        yield ("," if number else "") + "\n" + json.dumps(result.to_dict())
    yield "\n]}\n"
