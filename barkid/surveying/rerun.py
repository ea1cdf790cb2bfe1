"""Which photos of a roll are new to a survey, though rows are deleted and photos moved, copied or renamed."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path, PurePosixPath

import attrs

from barkid.data.answer_sheets import file_at, is_absent
from barkid.data.listing import name_key
from barkid.data.problems import some
from barkid.photos.capture import read_capture
from barkid.surveying.columns import photos_in, time_in
from barkid.surveying.record import Record
from barkid.surveying.roll import Entry
from barkid.surveying.sheet import Sheet

log = logging.getLogger("barkid")

_HOUR = 3600


@attrs.frozen
class News:
    """`moved` gives a photo's new name for its old one; or None, where another photo has taken that name."""

    entries: list[Entry]
    moved: dict[str, str | None]


def rows_of_photos(sheet: Sheet | None) -> dict[str, int]:
    return (
        {name: number for number, cells in sheet.rows.items() for name in photos_in(cells)} if sheet else {}
    )


def find_news(entries: Sequence[Entry], sheet: Sheet, record: Record, *, restore: bool) -> News:
    """A photo that is known by its name and size is not opened."""
    rows = rows_of_photos(sheet)
    if restore:
        record.photos = {name: known for name, known in record.photos.items() if name in rows}
    earlier = _Earlier(sheet, rows, record)
    news, deleted, copies = News([], {}), [], []
    for entry in entries:
        old: str | None = entry.name
        if entry.name in rows or entry.name in record.photos:
            if _is_replaced(entry, record):
                news.moved.setdefault(entry.name, old := None)
        elif (old := earlier.name_of(entry)) and (earlier.is_gone(old) or old in news.moved):
            news.moved[old] = entry.name
        elif old:
            copies.append(entry.photo.name)
        if not old:
            news.entries.append(entry)
        elif old not in rows:
            deleted.append(entry.photo.name)
    if deleted:
        log.info(
            "These photos were surveyed, and their rows deleted: %s. --restore adds them again.",
            some(deleted),
        )
    if copies:
        log.info("Left out the copies of photos that were surveyed: %s.", some(copies))
    if moved := sum(map(bool, news.moved.values())):
        log.info("Found %s of the earlier photos in a new place.", f"{moved:,}")
    if lost := [name for name, new in news.moved.items() if not new and name in rows]:
        log.warning("Other photos have taken the names of %s, so their rows no longer list them.", some(lost))
    return news


def _is_replaced(entry: Entry, record: Record) -> bool:
    """A card that was formatted counts from IMG_0001 again. A photo that was only edited keeps its time."""
    mark, clock = record.photos.get(entry.name, ("", None))
    source = entry.photo.source
    if clock is None or not isinstance(source, Path) or is_absent(source):
        return False
    return not mark.startswith(f"{source.stat().st_size}:") and entry.capture.clock not in (None, clock)


class _Earlier:
    """Finds a photo among the earlier ones by its content; or, with no record of that, by its file name and time."""

    def __init__(self, sheet: Sheet, rows: dict[str, int], record: Record) -> None:
        self._sheet, self._rows, self._taken = sheet, rows, set[str]()
        self._by_mark: dict[str, list[str]] = defaultdict(list)
        self._unmarked: dict[str, list[str]] = defaultdict(list)
        for name, (mark, _) in record.photos.items():
            self._by_mark[mark].append(name)
        for name in rows:
            if name not in record.photos:
                self._unmarked[_file_name(name)].append(name)

    def is_gone(self, name: str) -> bool:
        return is_absent(file_at(name, self._sheet.path.parent).source)

    def name_of(self, entry: Entry) -> str | None:
        if not entry.mark:
            return None
        own, alike = _file_name(entry.name), self._by_mark.get(entry.mark, [])
        found = [name for name in alike if _file_name(name) == own]
        found = found or [name for name in alike if name not in self._taken and self.is_gone(name)][:1]
        found = found or [name for name in self._unmarked.get(own, []) if self._fits(name, entry)]
        name = max(found, key=lambda name: _ending(name) == _ending(entry.name), default=None)
        self._taken.add(name or "")
        return name

    def _fits(self, name: str, entry: Entry) -> bool:
        if not self.is_gone(name):
            return read_capture(file_at(name, self._sheet.path.parent).source)[1] == entry.mark
        time, clock = time_in(self._sheet.rows[self._rows[name]]), entry.capture.clock
        if not time or clock is None:  # with nothing else to go by, the folder must have kept its name too
            return name not in self._taken and _ending(name) == _ending(entry.name)
        return name not in self._taken and abs(time.replace(tzinfo=UTC).timestamp() - clock) < _HOUR


def _file_name(name: str) -> str:
    return name_key(PurePosixPath(name).name)


def _ending(name: str) -> list[str]:
    return name.split("/")[-2:]
