"""Carry what a model keeps for its explanations over to the model that is grown from it."""

from collections.abc import Sequence

import numpy as np

from barkid.contracts.features import Array, State
from barkid.explanation.similar import thumbnails_name
from barkid.model import Model


def renumbered_extras(before: Model, after: Model) -> dict[str, State]:
    """New species have no typical traits and no thumbnails."""
    numbers = _numbers(after.species, before.species)
    extras = {
        name: {"table": state["table"][:, numbers] * (numbers >= 0)[:, None]}
        for name, state in before.extras.items()
        if "table" in state
    }
    for key, organ in after.organs.items():
        if state := before.extras.get(name := thumbnails_name(key)):
            labels = _numbers(before.organs[key].species, organ.species)[state["labels"]]
            if (kept := labels >= 0).any():
                sizes = np.diff(state["starts"])
                extras[name] = {
                    "labels": labels[kept].astype(np.int32),
                    "centre": state["centre"],
                    "directions": state["directions"][kept],
                    "jpegs": state["jpegs"][np.repeat(kept, sizes)],
                    "starts": np.cumsum([0, *sizes[kept]]),
                }
    return dict(extras)


def _numbers(names: Sequence[str], among: Sequence[str]) -> Array:
    numbers = {name: number for number, name in enumerate(among)}
    return np.array([numbers.get(name, -1) for name in names])
