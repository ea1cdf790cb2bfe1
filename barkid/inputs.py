"""The many ways to pass a photo, as `Photo` records."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import attrs
import numpy as np
from PIL.Image import Image as PilImage

from barkid.contracts.features import Array
from barkid.data.names import organ_named
from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.files import StrPath

PhotoInput = StrPath | bytes | IO[bytes] | PilImage | Array | Photo
TreeInput = PhotoInput | list[Any] | tuple[Any, ...]


def as_photos(tree: TreeInput, organs: str | Sequence[str | None] | None = None) -> list[Photo]:
    """Records for one photo, or for a list of them."""
    given = list(tree) if isinstance(tree, list | tuple) else [tree]
    named = [organs] * len(given) if organs is None or isinstance(organs, str) else list(organs)
    if not given:
        raise PhotoError("The list of photos is empty.")
    if len(named) != len(given):
        raise PhotoError(
            f"There are {len(given)} photos and {len(named)} organs. Give one organ, or one for each."
        )
    photos = [_as_photo(item, f"photo {number}") for number, item in enumerate(given, 1)]
    return [
        attrs.evolve(photo, organ=organ_named(organ)) if organ else photo
        for photo, organ in zip(photos, named, strict=True)
    ]


def _as_photo(item: Any, name: str) -> Photo:
    if isinstance(item, Photo):
        return item
    if isinstance(item, str | os.PathLike):
        return Photo(Path(item), os.fspath(item))
    if isinstance(item, PilImage | np.ndarray):
        return Photo(item, name)
    content = item.read() if hasattr(item, "read") and not isinstance(item, io.TextIOBase) else item
    if not isinstance(content, bytes | bytearray | memoryview):
        raise PhotoError(
            f"{name} is a {type(item).__name__}. "
            "Pass a path, bytes, a file opened with 'rb', a PIL image or an RGB array."
        )
    return Photo(bytes(content), name)
