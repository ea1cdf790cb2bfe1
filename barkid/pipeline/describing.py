"""Run descriptors and encoders on photos, through the cache, and hold them to their contracts."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from barkid.contracts.components import Encoder
from barkid.contracts.features import Array, Feature, Form, LocalSet, State, Vectors, as_feature
from barkid.pipeline.bench import Bench
from barkid.pipeline.shot import Shot
from barkid.recipes.recipe import Branch, View


@attrs.frozen(eq=False)
class Described:
    """One photo's feature, and what framing noticed on the way."""

    feature: Feature
    empty_mask: bool
    blank: bool


def describe(shots: Sequence[tuple[Shot, View | None]], branch: Branch, bench: Bench) -> list[Described]:
    descriptor, key = branch.descriptor, bench.description_key(branch)
    kept = [shot.recall(key, view, lasting=descriptor.cached) for shot, view in shots]
    results = {at: _from_arrays(arrays) for at, arrays in enumerate(kept) if arrays}
    missing = [at for at in range(len(shots)) if at not in results]
    for start in range(0, len(missing), descriptor.batch_size):
        batch = missing[start : start + descriptor.batch_size]
        frames = [shots[at][0].frame(branch, shots[at][1]) for at in batch]
        names = [shots[at][0].photo.name for at in batch]
        with bench.registry.blaming(descriptor, names), bench.timing(key, len(batch)):
            descriptions = descriptor.describe_batch([f.image for f in frames], [f.mask for f in frames])
            for at, frame, description in zip(batch, frames, descriptions, strict=True):
                results[at] = Described(
                    checked_feature(description, descriptor.gives, 1), frame.empty_mask, frame.blank
                )
        for at in batch:
            shots[at][0].keep(_to_arrays(results[at]), key, shots[at][1], lasting=descriptor.cached)
    return [results[at] for at in range(len(shots))]


def encode(feature: Feature, encoders: Sequence[Encoder], states: Sequence[State], bench: Bench) -> Feature:
    """Apply as many encoders as there are states."""
    for encoder, state in zip(encoders, states, strict=False):
        local = isinstance(feature, LocalSet)
        with bench.registry.blaming(encoder):
            form = encoder.gives or ("set" if local else "vector")
            feature = checked_feature(
                encoder.encode(feature, state), form, 1 if local else len(feature.values)
            )
    return feature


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


def _to_arrays(described: Described) -> dict[str, Array]:
    feature = described.feature
    arrays = {"values": feature.values, "flags": np.array([described.empty_mask, described.blank])}
    if isinstance(feature, LocalSet):
        return arrays | {"positions": feature.positions}
    return arrays | {"blocks": np.array([(name, str(length)) for name, length in feature.blocks.items()])}


def _from_arrays(arrays: dict[str, Array]) -> Described:
    feature: Feature
    if "positions" in arrays:
        feature = LocalSet(arrays["values"], arrays["positions"])
    else:
        feature = Vectors(arrays["values"], {name: int(length) for name, length in arrays["blocks"].tolist()})
    return Described(feature, *arrays["flags"].tolist())
