"""The terms that bark and leaves share."""

from collections.abc import Mapping

import attrs

Measures = Mapping[str, float]
"""One photo's measurements by name. Those that could not be taken are absent."""


@attrs.frozen
class Trait:
    """A measurement in which species can differ. `step` is the least difference that a person would see."""

    name: str
    step: float
    less: str
    more: str


def word_for[T](value: float, *bands: tuple[float, float, T]) -> T | None:
    """The word of the band that holds the value. Bands leave gaps, so a borderline value gets no word."""
    return next((word for low, high, word in bands if low <= value <= high), None)
