"""The `weights` parameter that the fusions share."""

from collections.abc import Mapping, Sequence


def non_negative(_fusion: object, _field: object, weights: Mapping[str, float]) -> None:
    if any(weight < 0 for weight in weights.values()):
        raise ValueError("a weight cannot be negative")


def check_weights(weights: Mapping[str, float], names: Sequence[str]) -> None:
    for name in weights:
        if name not in names:
            raise ValueError(f"there is a weight for {name!r}, but the parts are: {', '.join(names)}")
