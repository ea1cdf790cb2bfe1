"""Small copies of photos, as many as a page has room for."""

import base64
import io

import attrs
from PIL import Image as Pil

from barkid.data.records import Photo
from barkid.errors import PhotoError
from barkid.photos.loader import decode, read_content

_QUALITY = 70


@attrs.define
class Thumbnails:
    """Gives photos of at most `side` pixels, until they have taken `room` bytes of the page."""

    side: int
    room: int
    _made: dict[Photo, str | None] = attrs.field(init=False, factory=dict)

    @property
    def full(self) -> bool:
        return self.room <= 0

    def of(self, photo: Photo) -> str | None:
        """A data URL, or None if the page is full or the photo is gone."""
        if self.full:
            return None
        if photo not in self._made:
            self._made[photo] = _encoded(photo, self.side)
        self.room -= len(self._made[photo] or "")
        return self._made[photo]


def _encoded(photo: Photo, side: int) -> str | None:
    """Afresh from the pixels, so that no EXIF, and so no GPS position, comes along."""
    try:
        pixels = decode(read_content(photo.source, photo.name), photo.name, side).pixels
    except PhotoError:  # moved since it was scored, which should not cost the whole report
        return None
    Pil.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=_QUALITY, optimize=True)
    return data_url("image/jpeg", file.getvalue())


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
