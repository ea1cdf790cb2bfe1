"""Photos that a program made, held to the rules of a manifest's row."""

from pathlib import Path
from typing import Any

import attrs

from barkid.data.names import NO_ORGAN, is_missing, organ_named, split_in, word_key
from barkid.data.records import Photo
from barkid.data.tables import text_of
from barkid.errors import DataError


def checked(photo: object) -> Photo:
    """The photo with text for its labels, and None for what pandas leaves in an empty cell."""
    if not isinstance(photo, Photo):
        raise DataError(f"A DataSet holds barkid.Photos, not a {type(photo).__name__}.")

    def text(value: object) -> str | None:
        return None if is_missing(word := text_of(value)) or word in ("None", "<NA>") else word

    species, tree, organ, split = map(text, (photo.species, photo.tree, photo.organ, photo.split))
    if split and not split_in(split):
        raise DataError(f"The split of {photo.name} is {split!r}. Write train or test.")
    paths = {key: Path(path) for key in ("source", "mask") if isinstance(path := getattr(photo, key), str)}
    return changed(
        photo,
        species=species and (str(photo.species) if isinstance(photo.species, str) else species),
        tree=tree,
        organ=organ_named(organ) if organ and word_key(organ) not in NO_ORGAN else None,
        split=split and split_in(split),
        **paths,
    )


def changed(photo: Photo, **fields: Any) -> Photo:
    """Photos are told apart by identity, so one that needs no change stays itself."""
    same = all(type(old := getattr(photo, key)) is type(new) and old == new for key, new in fields.items())
    return photo if same else attrs.evolve(photo, **fields)
