"""Hold what components give to their contracts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from barkid.contracts.components import Fusion
from barkid.contracts.features import Array, Feature, Form, LocalSet, State, as_feature
from barkid.recipes.registry import blaming


def checked_state(state: Any) -> State:
    """What `fit` returned, as a model file will give it back: read-only numeric arrays."""
    arrays = {}
    for name, value in dict(state).items():
        array = np.array(value, order="C", copy=None).view()
        if not isinstance(name, str) or array.dtype.kind not in "biuf":
            raise TypeError(f"fit must return numeric arrays by name, and {name!r} is not one")
        array.flags.writeable = False
        arrays[name] = array
    return arrays


def checked_feature(description: Any, form: Form, rows: int) -> Feature:
    feature = as_feature(description)
    if isinstance(feature, LocalSet) != (form == "set"):
        raise ValueError(f"it declares that it gives a {form}, and did not")
    if feature.values.shape[1] == 0 or (form == "vector" and len(feature.values) != rows):
        raise ValueError(f"it gave an array of shape {feature.values.shape} for {rows} photo(s)")
    if not np.isfinite(feature.values).all():
        raise ValueError("it gave values that are not finite")
    return feature


def fit_fusion(
    fusion: Fusion, parts: Mapping[str, Array], labels: Array, trees: Array | None = None
) -> State:
    with blaming(fusion):
        state = fusion.fit(parts, labels) if trees is None else fusion.fit_with_trees(parts, labels, trees)
        return checked_state(state)


def join(fusion: Fusion, parts: Mapping[str, Array], state: State) -> Array:
    first = next(iter(parts.values()))
    with blaming(fusion):
        joined = np.asarray(fusion.join(parts, state))
        fits = joined.shape == first.shape if fusion.joins == "scores" else joined.shape[:-1] == (len(first),)
        if not fits or not np.isfinite(joined).all():
            raise ValueError(f"it gave an array of shape {joined.shape}, or values that are not finite")
    return joined
