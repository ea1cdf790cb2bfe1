"""Whether scored photos are of trees that were trained on."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from barkid.data.records import Photo
from barkid.evaluation.splits import Plan
from barkid.model import Model
from barkid.pipeline.grouped import GroupedPhotos
from barkid.runtime.context import Digests


@attrs.frozen
class Leak:
    """`leaky` is None where it cannot be told. `photos` counts those known to share a tree with training."""

    leaky: bool | None
    photos: int
    notes: tuple[str, ...]


def leak_of(
    plan: Plan, models: Sequence[tuple[str, Model]], grouped: GroupedPhotos, digests: Mapping[Photo, Digests]
) -> Leak:
    """That of the split, and that of each saved model: the trees of which it has learned from a photo."""
    scored, notes, can_tell = plan.rounds[0] >= 0, [], True
    leaking = np.zeros_like(scored) if plan.leaking is None else plan.leaking
    for name, model in models:
        learned = [model.learned_from(digests[photo][0]) for photo in grouped.photos]
        shared = scored & np.isin(grouped.groups, grouped.groups[np.array(learned, dtype=bool)])
        leaking, can_tell = leaking | shared, can_tell and None not in learned
        if shared.any():
            notes.append(
                f"{name} was trained on the trees of {shared.sum()} of the {scored.sum()} scored photos, "
                "so its figures are leaky. Score it on other trees, or score its recipe with -r."
            )
        else:
            finding = (
                "does not record its training photos"
                if None in learned
                else "was trained on none of these files"
            )
            notes.append(f"{name} {finding}. Its figures hold only if it was not trained on these trees.")
    found = plan.leaking is not None or bool(leaking.any())
    return Leak(found if found or can_tell else None, int(leaking.sum()), tuple(notes))
