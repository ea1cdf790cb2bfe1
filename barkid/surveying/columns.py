"""A survey's columns, and what barkid writes into them for a tree."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from barkid.data.answer_sheets import names_in
from barkid.data.names import is_missing
from barkid.data.result_sheet import share
from barkid.data.tables import text_of
from barkid.photos.capture import Capture, Position, position_of
from barkid.pipeline.results import Result
from barkid.surveying.grouping import middle

Cells = dict[str, object]
Counts = dict[str, list[tuple[str, str | None, int]]]
"""For each rank, its names with their common names and numbers of trees."""

LINKS = ("photo_2", "photo_3", "photo_4")  # in a workbook, where a cell can hold only one link
WIDTHS = {
    "tree": 12,
    "species": 26,
    "suggested": 26,
    "common_name": 22,
    "confidence": 13,
    "needs_review": 34,
    "verdict": 22,
    "time": 19,
    "latitude": 12,
    "longitude": 12,
    "photos": 36,
    **dict.fromkeys(LINKS, 16),
    "candidates": 50,
    "organs": 12,
    "left_out": 16,
    "barkid_note": 24,
}
"""Each heading, in order, with its width in a workbook."""

TIME_AND_PLACE = ("time", "latitude", "longitude")
MERGED = "merged into "
_CANDIDATE = re.compile(r"(.+?) (\d{1,3}\.\d)%(?:; |$)")


def answer_cells(result: Result) -> Cells:
    best = result.candidates[0] if result.status == "ok" else None
    return {
        "suggested": best and best.species,
        "common_name": best and best.common_name,
        "confidence": best and round(best.confidence, 4),
        "needs_review": _why_review(result),
        "verdict": result.verdict and result.verdict.name,
        "candidates": "; ".join(f"{each.species} {share(each.confidence)}" for each in result.candidates),
    }


def _why_review(result: Result) -> str | None:
    if result.status != "ok":
        return f"unknown: {result.reason}"
    if result.mixed:
        return "photos disagree: they may be of two trees"
    if result.verdict and result.verdict.rank == "species":
        return None
    doubt = "not sure of the species" if result.verdict else "not sure"
    organ = "whole tree" if result.would_help == "entire" else result.would_help
    return f"{doubt}: {'another' if result.would_help in (None, *result.organs) else 'a'} " + (
        f"{organ} photo would help" if organ else "photo would help"
    )


def capture_cells(captures: Sequence[Capture]) -> Cells:
    """The first photo's time, as its camera showed it, and the middle of the positions."""
    time, position = None, middle(captures)
    if first := next((each for each in captures if each.clock is not None), None):
        zone = None if first.offset is None else timezone(timedelta(seconds=first.offset))
        time = (datetime(1970, 1, 1) + timedelta(seconds=int(first.clock or 0))).replace(tzinfo=zone)
    latitude, longitude = (round(each, 7) for each in position) if position else (None, None)
    return {"time": time, "latitude": latitude, "longitude": longitude}


def text_in(cells: Cells, heading: str) -> str:
    return "" if is_missing(text := text_of(cells.get(heading))) else text


def photos_in(cells: Cells) -> list[str]:
    return names_in(text_in(cells, "photos"))


def candidates_in(cells: Cells) -> list[tuple[str, float]]:
    return [
        (name, float(percent) / 100) for name, percent in _CANDIDATE.findall(text_in(cells, "candidates"))
    ]


def is_tree(cells: Cells) -> bool:
    """Not a row of totals, nor what a merge has left."""
    named = text_in(cells, "species") and not text_in(cells, "barkid_note").startswith(MERGED)
    return bool(text_in(cells, "photos") or named)


def number_in(cells: Cells, heading: str) -> float | None:
    """A spreadsheet may have saved it with a decimal comma, or as a percentage."""
    text = text_in(cells, heading).replace(",", ".").replace("−", "-")
    with suppress(ValueError):
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        return number if abs(number) < 1e15 else None
    return None


def position_in(cells: Cells) -> Position | None:
    latitude, longitude = number_in(cells, "latitude"), number_in(cells, "longitude")
    return None if latitude is None or longitude is None else position_of(latitude, longitude)


def has_unread_position(cells: Cells) -> bool:
    """Something is written there, and it is neither a place nor the 0°, 0° of a phone with no fix."""
    written = (heading for heading in ("latitude", "longitude") if text_in(cells, heading))
    return not position_in(cells) and any(number_in(cells, heading) != 0 for heading in written)


def time_in(cells: Cells) -> datetime | None:
    """Only with the year first: 01/02/2027 is two days. QGIS writes slashes."""
    with suppress(ValueError):
        return datetime.fromisoformat(text_in(cells, "time").replace("/", "-"))
    return None


def capture_in(cells: Cells, otherwise: Capture) -> Capture:
    """A sheet's own time and position come before the photo's."""
    clock, offset = otherwise.clock, otherwise.offset
    if time := time_in(cells):
        clock, zone = time.replace(tzinfo=UTC).timestamp(), time.utcoffset()
        offset = None if zone is None else int(zone.total_seconds())
    return Capture(clock, offset, position_in(cells) or otherwise.position, otherwise.camera)
