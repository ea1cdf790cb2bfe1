"""What is known about a photo before it is decoded."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from barkid.photos.sources import Source

ORGANS = ("bark", "leaf", "flower", "fruit", "branch", "entire")
BACKGROUNDS = ("plain", "natural")

_BACKGROUND_OF_TYPE = {
    "scan": "plain",
    "pseudoscan": "plain",
    "sheetasbackground": "plain",
    "leafscan": "plain",
    "plain": "plain",
    "photograph": "natural",
    "naturalbackground": "natural",
    "natural": "natural",
}


@attrs.frozen(eq=False)
class Row:
    """A sheet's row as the user wrote it, with a cell for each heading. Its photos all share it.

    `idle` are the rows next to it that name no photo, kept so that a sheet can be given back whole.
    """

    sheet: str
    number: int
    headings: tuple[str, ...]
    cells: tuple[object, ...]
    idle: list["Row"] = attrs.field(factory=list)


@attrs.frozen(eq=False)
class Photo:
    """One row of a data set. `name` is how output and messages refer to it, as a rule its path.

    `source` is its file, and `collection` a manifest's column `source`: who took it, or where it came from.
    """

    source: Source
    name: str
    species: str | None = None
    tree: str | None = None
    organ: str | None = None
    split: str | None = None
    type: str | None = None
    author: str | None = None
    mask: Source | None = None
    extra: Mapping[str, str] = attrs.field(factory=dict)
    row: Row | None = None
    collection: str | None = None

    @property
    def background(self) -> str | None:
        """One of `BACKGROUNDS`, where the CLEF image type tells."""
        return _BACKGROUND_OF_TYPE.get((self.type or "").casefold())


@attrs.frozen(eq=False)
class DataSet:
    """Photos, with one spelling for each species; organs from `ORGANS`; and splits `train` or `test`.

    `notes` are sentences for the user, and `files` the manifests and archives that were read.
    """

    photos: tuple[Photo, ...]
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
