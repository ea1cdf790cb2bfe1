"""Each species' typical traits, and which of them tell two species apart in a photo."""

import math
from collections.abc import Sequence

import numpy as np

from barkid.contracts.features import Array, State
from barkid.explanation.traits import Measures, Trait

LEAST_TREES = 3
_MOST_SAID = 2
_VERSION = 1
"""Raise it when a trait's measure changes, so that older models' tables are no longer compared with."""


def typical_name(organ: str) -> str:
    return f"typical-{organ}-{_VERSION}"


def learn_typical(traits: Sequence[Trait], measured: Sequence[Sequence[Measures]]) -> State:
    """From a photo of each tree of each species: the mean, spread and count, as species × traits."""
    table = np.zeros((3, len(measured), len(traits)), dtype=np.float16)
    for row, photos in enumerate(measured):
        for column, trait in enumerate(traits):
            values = [each[trait.name] for each in photos if trait.name in each]
            if len(values) >= max(LEAST_TREES, len(photos) / 2):
                table[:, row, column] = np.mean(values), np.std(values, ddof=1), len(values)
    return {"table": table}


def differences(
    traits: Sequence[Trait], typical: State, pair: tuple[int, int], measures: Measures
) -> list[str]:
    """What the pair's first species has that this photo bears out, clearest first."""
    table = typical.get("table", np.zeros(0))
    if table.ndim != 3 or table.shape[::2] != (3, len(traits)) or table.shape[1] <= max(pair):
        return []
    found = []
    for column, trait in enumerate(traits):
        means, spreads, counts = table[:, pair, column].astype(float)
        measured = trait.name in measures and counts.min() >= LEAST_TREES
        if measured and (clarity := _clarity(measures[trait.name], means, spreads, counts, trait.step)):
            found.append((clarity, trait.more if means[0] > means[1] else trait.less))
    return [phrase for _, phrase in sorted(found, reverse=True)[:_MOST_SAID]]


def _clarity(value: float, means: Array, spreads: Array, counts: Array, step: float) -> float:
    """The species' distance in spreads; 0 unless they surely differ and the photo sides with the first."""
    spread = max(math.sqrt(np.mean(spreads**2)), step / 3)  # a few trees can be alike by chance
    gap = abs(means[0] - means[1])
    differ = gap >= max(step, 1.5 * spread, 2.5 * spread * math.sqrt(np.sum(1 / counts)))
    from_first, from_second = np.abs(value - means)
    sides = from_first <= 2 * spread and from_second - from_first >= gap / 2
    return gap / spread if differ and sides else 0
