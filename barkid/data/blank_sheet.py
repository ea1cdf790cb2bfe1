"""A sheet to fill in, with what a folder says about its photos already."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from barkid.data.layout import ROLES
from barkid.data.records import Photo
from barkid.photos.sources import Source, ZipMember

_ALWAYS = ("path", "species", "tree", "organ", "split")


def sheet_of(photos: Sequence[Photo], folder: Path) -> tuple[list[str], Iterator[list[str]]]:
    """The header and the rows of a manifest that is to be saved in `folder`."""

    def cell(photo: Photo, role: str) -> str:
        if role in ("path", "mask"):
            return _path_from(folder, photo.source if role == "path" else photo.mask)
        return getattr(photo, "collection" if role == "source" else role) or ""

    roles = [role for role in ROLES if role in _ALWAYS or any(cell(photo, role) for photo in photos)]
    roles.sort(key=lambda role: role not in _ALWAYS)
    others = list(dict.fromkeys(heading for photo in photos for heading in photo.extra))
    rows = ([cell(p, role) for role in roles] + [p.extra.get(each, "") for each in others] for p in photos)
    return roles + others, rows


def _path_from(folder: Path, source: Source | None) -> str:
    if isinstance(source, ZipMember):
        return source.member
    if not isinstance(source, Path):
        return ""
    # `..` is followed from where the folder really is; links among the photos keep their names.
    path = source.parent.resolve() / source.name if ".." in source.parts else source.absolute()
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()
