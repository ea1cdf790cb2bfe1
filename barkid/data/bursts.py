"""Guess which photos were taken one after another, of one tree."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.photos.likeness import Fingerprint, likenesses, unit_rows

LONGEST_BURST = 30

_SECONDS_IF_ALIKE, _SECONDS_IN_ANY_CASE = 120, 10
_NUMBERS_APART = 3  # room for photos that were deleted, or are on the other side of a split
_PAIR_ALIKE, _RUN_ALIKE = 0.9, 0.8
_MOST_OF_SPECIES = 0.8

_NUMBERED = re.compile(r"(?:^|(?<=\D))(\d{1,15})([^\d/\\]*)$")
_SPLIT_FOLDER = re.compile(r"(?<![^/\\])(train|test)[/\\]", re.IGNORECASE)


@attrs.frozen(eq=False)
class Burst:
    """`cut` tells that it is a piece of a longer run, and so may share a tree with the next piece."""

    rows: Array
    timed: bool
    cut: bool


def find_bursts(photos: Sequence[Photo], fingerprints: Sequence[Fingerprint]) -> Iterator[Burst]:
    """The bursts among the photos that have no tree id. None spans two species."""
    of_species = Counter(photo.species for photo in photos)
    for rows, places in _series(photos, fingerprints):
        timed = fingerprints[rows[0]].taken is not None
        total = of_species[photos[rows[0]].species]
        for near in _runs(np.diff(places) <= (_SECONDS_IF_ALIKE if timed else _NUMBERS_APART)):
            records = likenesses([fingerprints[row] for row in rows[near]])
            colours = unit_rows(records["colours"])
            pauses = np.diff(places[near])
            joined = _alike(colours, records["plain"]) | (timed & (pauses <= _SECONDS_IN_ANY_CASE))
            # The colours, which differ by less than 1, decide between equal pauses.
            breaks = pauses * timed + 1 - _cosines(colours, 1)
            for run in _runs(joined):
                # A species numbered straight through would be one burst, and leave none to learn from.
                numbered_through = not timed and len(run) > _MOST_OF_SPECIES * total
                longest = min(LONGEST_BURST, math.ceil(len(run) / 3)) if numbered_through else LONGEST_BURST
                for piece in _pieces(run, breaks, longest):
                    yield Burst(rows[near[piece]], timed, cut=len(run) > longest)


def _series(photos: Sequence[Photo], fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[Array, Array]]:
    """Rows in the order taken, with their times, or else with the numbers in their otherwise equal paths."""
    series: dict[Hashable, list[tuple[float, int]]] = defaultdict(list)
    for row, (photo, fingerprint) in enumerate(zip(photos, fingerprints, strict=True)):
        if photo.tree:
            continue
        if fingerprint.taken is not None:
            series[photo.species].append((fingerprint.taken, row))
        elif found := _NUMBERED.search(photo.name):
            stem = _SPLIT_FOLDER.sub("", photo.name[: found.start()])
            series[photo.species, stem].append((int(found[1]), row))
    for members in series.values():
        places, rows = zip(*sorted(members), strict=True)
        yield np.array(rows), np.array(places)


def _runs(joined: Array) -> list[Array]:
    """The stretches of two or more, given whether each item is joined to the next."""
    stretches = np.split(np.arange(len(joined) + 1), np.flatnonzero(~joined) + 1)
    return [stretch for stretch in stretches if len(stretch) > 1]


def _cosines(colours: Array, step: int) -> Array:
    return (colours[step:] * colours[:-step]).sum(axis=1)


def _alike(colours: Array, plain: Array) -> Array:
    """Whether each photo looks like the next. Where half have a likeness nearby, the odd ones count too."""
    natural = colours * ~plain[:, None]  # on a plain background, all photos look alike
    matched = np.zeros(len(colours), dtype=bool)
    for step in (1, 2):
        alike = _cosines(natural, step) >= _RUN_ALIKE
        matched[step:] |= alike
        matched[:-step] |= alike
    return (_cosines(natural, 1) >= _PAIR_ALIKE) | (matched.mean() >= 0.5)


def _pieces(run: Array, breaks: Array, longest: int) -> Iterator[Array]:
    """Cut at the clearest break, away from the ends, until no piece is too long."""
    if len(run) > longest:
        margin = max(1, len(run) // 4)
        cut = margin + int(np.argmax(breaks[run[margin - 1 : len(run) - margin]]))
        yield from _pieces(run[:cut], breaks, longest)
        yield from _pieces(run[cut:], breaks, longest)
    elif len(run) > 1:
        yield run
