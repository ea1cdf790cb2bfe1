"""Where a photo's content comes from."""

from pathlib import Path

import attrs
from PIL.Image import Image as PilImage

from barkid.contracts.features import Array


@attrs.frozen
class ZipMember:
    """A file inside a zip archive."""

    archive: Path
    member: str


Source = Path | ZipMember | bytes | PilImage | Array
