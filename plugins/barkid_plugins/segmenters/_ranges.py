"""Ranges of a colour channel, as parameters."""

from collections.abc import Callable
from typing import Any

import attrs

from barkid import Array, Mask

Range = tuple[float, float]


def range_within(low: float, high: float, *, wraps: bool = False) -> Callable[[Any, Any, Range | None], None]:
    def check(_: Any, field: attrs.Attribute[Any], ends: Range | None) -> None:
        if ends is None:
            return
        if not all(low <= end <= high for end in ends):
            raise ValueError(f"'{field.name}' must lie between {low} and {high}: {list(ends)}")
        if ends[0] > ends[1] and not wraps:
            raise ValueError(f"'{field.name}' must give its lower end first: {list(ends)}")

    return check


def inside(values: Array, ends: Range) -> Mask:
    """Both ends count. A range that starts above its end wraps round."""
    above, below = values >= ends[0], values <= ends[1]
    return above & below if ends[0] <= ends[1] else above | below
