"""Which photos of a camera roll are of one tree. In doubt it parts them, as a merge is easier to make later."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.photos.capture import Capture, Position

_METRES_PER_DEGREE = 111_195
_RECENT = 8  # of a tree's photos, those that the next one is compared with
_NUMBERED = re.compile(r"(.*?)(\d{1,15})(\D*)", re.DOTALL)


@attrs.frozen
class Limits:
    """Chosen by benchmarks/survey_grouping.py. Each pair is for photos with a position, and without.

    Attributes:
        pause: the most seconds between two photos of a tree.
        reach: the most metres from a photo to the middle of its tree's earlier ones.
        together: the most metres between the middles of what two cameras took of one tree.
        agreement: two photos show different species if the Bayes factor for one species is below this,
        sure: or if each gives another species at least this confidence.
    """

    pause: float = 40
    reach: float = 60
    together: float = 15
    agreement: tuple[float, float] = (0.02, 1.0)
    sure: tuple[float, float] = (0.9, 0.7)


@attrs.frozen(eq=False)
class Sighting:
    """A photo's `confidences` are over all of the model's species, or None if it is unknown."""

    name: str
    capture: Capture
    confidences: Array | None = None


def metres(first: Position, second: Position) -> float:
    east = (first[1] - second[1] + 180) % 360 - 180
    return _METRES_PER_DEGREE * math.hypot(first[0] - second[0], east * math.cos(math.radians(first[0])))


def middle(captures: Sequence[Capture]) -> Position | None:
    """The median, which one bad fix does not move."""
    if not (known := [each.position for each in captures if each.position]):
        return None
    return median(north for north, _ in known), median(east for _, east in known)


def instants(captures: Sequence[Capture]) -> list[float | None]:
    """Seconds in UTC. A photo with no time zone takes that of its camera's nearest photo, or else any camera's."""
    zones: dict[str | None, list[tuple[float, int]]] = defaultdict(list)
    for each in captures:
        if each.clock is not None and each.offset is not None:
            for camera in (each.camera, None):
                zones[camera].append((each.clock, each.offset))
    for known in zones.values():
        known.sort()

    def instant(capture: Capture) -> float | None:
        if (clock := capture.clock) is None or capture.offset is not None:
            return clock and clock - (capture.offset or 0)
        known = zones.get(capture.camera) or zones.get(None) or [(clock, 0)]
        at = bisect_left(known, (clock, 0))
        return clock - min(known[max(0, at - 1) : at + 1], key=lambda zone: abs(zone[0] - clock))[1]

    return list(map(instant, captures))


def find_trees(sightings: Sequence[Sighting], limits: Limits) -> list[list[int]]:
    """The numbers of each tree's photos, in the order taken. Photos with no time come last."""
    times = {at: time for at, time in enumerate(instants([s.capture for s in sightings])) if time is not None}
    roll = _Roll(sightings, times, limits)
    trees = [tree for stop in roll.stops() for tree in roll.by_species(stop)]
    trees = roll.across_cameras(sorted(trees, key=lambda tree: times[tree[0]]))
    return roll.with_the_untimed(trees)


@attrs.frozen
class _Roll:
    sightings: Sequence[Sighting]
    times: dict[int, float]
    limits: Limits

    def stops(self) -> list[list[int]]:
        """Each camera's photos between two walks. Several may be open at once, as two phones may have one name."""
        stops: list[list[int]] = []
        current: dict[str, list[list[int]]] = defaultdict(list)
        for at in sorted(self.times, key=self.times.__getitem__):
            camera, earliest = self.sightings[at].capture.camera, self.times[at] - self.limits.pause
            current[camera] = [
                stop for stop in current[camera][-_RECENT:] if self.times[stop[-1]] >= earliest
            ]
            stop = min(reversed(current[camera]), key=lambda stop: self._apart(stop, [at]) or 0, default=[])
            if stop and (self._apart(stop, [at]) or 0) <= self.limits.reach:
                current[camera].remove(stop)
            else:
                stops.append(stop := [])
            stop.append(at)
            current[camera].append(stop)
        return stops

    def by_species(self, stop: list[int]) -> Iterator[list[int]]:
        """An unknown photo between two species goes with the one that is nearer in time."""
        start, known = 0, list[int]()
        for place, at in enumerate(stop):
            if self.sightings[at].confidences is None:
                continue
            if known and self._differ([stop[each] for each in known[-_RECENT:]], [at]):
                cuts = range(place, known[-1], -1)
                cut = max(cuts, key=lambda cut: self.times[stop[cut]] - self.times[stop[cut - 1]])
                yield stop[start:cut]
                start, known = cut, []
            known.append(place)
        yield stop[start:]

    def across_cameras(self, trees: list[list[int]]) -> list[list[int]]:
        """Joins what two cameras took at one time and on one spot."""
        joined: list[list[int]] = []
        for tree in trees:
            camera = self.sightings[tree[0]].capture.camera
            for other in reversed(joined[-_RECENT:]):
                if (
                    self.times[tree[0]] - self.times[other[-1]] <= self.limits.pause
                    and all(self.sightings[at].capture.camera != camera for at in other)
                    and (apart := self._apart(other, tree)) is not None
                    and apart <= self.limits.together
                    and not self._differ(other, tree)
                ):
                    other[:] = sorted(other + tree, key=self.times.__getitem__)
                    break
            else:
                joined.append(tree)
        return joined

    def with_the_untimed(self, trees: list[list[int]]) -> list[list[int]]:
        """A photo with no time is a tree of its own, unless its number lies between two of one tree."""
        tree_of = {at: tree for tree in trees for at in tree}
        series = defaultdict(list)
        for at, sighting in enumerate(self.sightings):
            if found := _NUMBERED.fullmatch(sighting.name):
                series[found[1]].append((int(found[2]), at))
        for members in series.values():
            order = [at for _, at in sorted(members)]
            for before, after in pairwise([place for place, at in enumerate(order) if at in self.times]):
                if after - before <= _RECENT and (tree := tree_of[order[before]]) is tree_of[order[after]]:
                    for at in reversed(order[before + 1 : after]):
                        if not self._differ(tree, [at], placed=True):
                            tree.insert(tree.index(order[before]) + 1, at)
                            tree_of[at] = tree
        return trees + [[at] for at in range(len(self.sightings)) if at not in tree_of]

    def _apart(self, first: list[int], second: list[int]) -> float | None:
        one, other = (
            middle([self.sightings[at].capture for at in each[-_RECENT:]]) for each in (first, second)
        )
        return metres(one, other) if one and other else None

    def _differ(self, first: list[int], second: list[int], placed: bool = False) -> bool:
        """Photos with no position may be of leaves on a table, so less evidence parts them."""
        known = [
            [c for at in each if (c := self.sightings[at].confidences) is not None]
            for each in (first, second)
        ]
        if not all(known):
            return False
        one, other = (np.mean(each, axis=0) for each in known)
        kind = 0 if placed or any(self.sightings[at].capture.position for at in first + second) else 1
        return one.argmax() != other.argmax() and bool(
            np.count_nonzero(one + other) * (one @ other) < self.limits.agreement[kind]
            or min(one.max(), other.max()) >= self.limits.sure[kind]
        )
