"""What is known about a photo before it is decoded."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from barkid.photos.sources import Source

ORGANS = ("bark", "leaf", "flower", "fruit", "branch", "entire")
BACKGROUNDS = ("plain", "natural")
MAX_COLUMNS = 16_384
MAX_CELLS = 20_000_000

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
    """A sheet's row as the user wrote it. Its photos all share it.

    `packed` are a workbook's cells, or a CSV file's with NUL between them, which takes a tenth of the memory.
    `idle` are the rows next to it that name no photo, kept so that a sheet can be given back whole.
    """

    sheet: str
    number: int
    headings: tuple[str, ...]
    packed: str | tuple[object, ...]
    delimiter: str | None = None
    idle: list[Row] = attrs.field(factory=list)

    @property
    def cells(self) -> tuple[object, ...]:
        """A cell for each heading, at least."""
        cells = unpacked(self.packed)
        return (*cells, *[None] * (len(self.headings) - len(cells)))


def unpacked(packed: str | tuple[object, ...]) -> Sequence[object]:
    return packed.split("\0") if isinstance(packed, str) else packed


@attrs.frozen(eq=False)
class Photo:
    """One row of a data set. `name` is how output and messages refer to it, as a rule its path.

    `source` is its file, and `collection` a manifest's column `source`: who took it, or where it came from.
    `dataset` is the folder, zip or sheet that `read_data` found it in.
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
    dataset: str | None = None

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
