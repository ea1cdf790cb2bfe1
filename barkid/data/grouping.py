"""Which photos must stay on one side of any split."""

from collections.abc import Sequence

import attrs
import numpy as np

from barkid.contracts.features import Array
from barkid.data.records import Photo
from barkid.photos.likeness import Fingerprint


@attrs.frozen(eq=False)
class Groups:
    """A group number for each photo, and sentences that tell the user how they were found."""

    numbers: Array
    notes: tuple[str, ...] = ()


def group_photos(photos: Sequence[Photo], fingerprints: Sequence[Fingerprint]) -> Groups:
    """Group by tree, numbering the groups in order of first appearance."""
    keys = [(p.species, p.tree) if p.tree else f.digest for p, f in zip(photos, fingerprints, strict=True)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    notes = () if any(photo.tree for photo in photos) else ("There are no tree ids.",)
    return Groups(np.array([numbers[key] for key in keys]), notes)
