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
from barkid.photos.loader import read_content

PhotoInput = StrPath | bytes | IO[bytes] | PilImage | Array | Photo
TreeInput = PhotoInput | list[Any] | tuple[Any, ...]


def as_photos(tree: TreeInput, organs: str | Sequence[str | None] | None = None) -> list[Photo]:
    """Records for one photo, or for a list of them."""
    given = list(tree) if isinstance(tree, list | tuple) else [tree]
    named = [organs] * len(given) if organs is None or isinstance(organs, str) else list(organs)
    if not given:
        raise PhotoError("The list of photos is empty.", code="not_a_photo")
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
    remedy = "Pass a path, bytes, a file that is open with 'rb', a PIL image or an RGB array."
    refusal = PhotoError(
        f"{name} is a {type(item).__name__}, which gives no photo. {remedy}", code="not_a_photo"
    )
    return Photo(bytes_of(item, refusal), name)


def bytes_of(given: Any, otherwise: Exception) -> bytes:
    """The content of a buffer, or the rest of a file that is open in binary."""
    if hasattr(given, "read") and not isinstance(given, io.TextIOBase):
        try:
            given = given.read()
        except (OSError, ValueError) as error:  # it is closed, or open for writing
            raise otherwise from error
    if not isinstance(given, bytes | bytearray | memoryview):
        raise otherwise
    return bytes(given)


def snapshot(photo: Photo, *, with_file: bool) -> Photo:
    """The photo as it is now, whatever its giver goes on to do with the array, the image or the file."""

    def copied(source: Any) -> Any:
        if isinstance(source, PilImage) or (with_file and isinstance(source, Path)):
            source = read_content(source, photo.name)
        return source.copy() if isinstance(source, PilImage | np.ndarray) else source

    return attrs.evolve(photo, source=copied(photo.source), mask=copied(photo.mask))
