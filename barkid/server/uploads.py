"""Read a request's photos into memory, within limits."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import attrs
from fastapi import HTTPException, Request
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from barkid.data.names import organ_named
from barkid.data.records import Photo

_LONGEST_NAME = 255
_LONGEST_FIELD = 1024
_HOW = "Send multipart/form-data with one or more files as `images`"


@attrs.frozen(kw_only=True)
class Limits:
    """`requests` and `total_bytes` are for all that is being uploaded, waiting or worked on at one time."""

    photos: int = 12
    request_bytes: int = 150_000_000
    requests: int = 64
    total_bytes: int = 600_000_000
    pause_seconds: float = 20
    upload_seconds: float = 300


class _InMemory(MultiPartParser):
    spool_max_size = 0  # which means never to roll over to a file on disk
    whole = False

    def on_end(self) -> None:
        """At the closing boundary. Without one, Starlette gives the parts before the cut and no error."""
        self.whole = True


class Reception:
    """Counts the requests and bytes that are held. Only the event loop's thread uses it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._requests = self._bytes = 0

    @asynccontextmanager
    async def photos(self, request: Request) -> AsyncIterator[list[Photo]]:
        """The request's photos, which count against the limits until the block ends."""
        limits, held = self._limits, 0

        async def chunks() -> AsyncGenerator[bytes]:
            nonlocal held
            stream = request.stream()
            while chunk := await asyncio.wait_for(anext(stream), limits.pause_seconds):
                held += len(chunk)
                self._bytes += len(chunk)
                self._check_size(held)
                if self._bytes > limits.total_bytes:
                    raise _busy()
                yield chunk

        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, f"{_HOW}.")
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= limits.requests:
            raise _busy()
        self._requests += 1
        try:
            yield await self._read(request, chunks())
        finally:
            self._requests -= 1
            self._bytes -= held

    def _check_size(self, size: int) -> None:
        if size > (most := self._limits.request_bytes):
            raise HTTPException(413, f"A request may hold {most / 1e6:g} MB. Send fewer or smaller photos.")

    async def _read(self, request: Request, chunks: AsyncGenerator[bytes]) -> list[Photo]:
        most = self._limits.photos
        parser = _InMemory(
            request.headers, chunks, max_files=most, max_fields=most, max_part_size=_LONGEST_FIELD
        )
        try:
            async with asyncio.timeout(self._limits.upload_seconds):
                form = await parser.parse()
        except MultiPartException as error:
            raise HTTPException(400, f"{error.message} {_HOW}, at most {most}.") from error
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, "The upload stalled or took too long. Send it again.") from error
        try:
            if not parser.whole:
                raise HTTPException(400, "The form is cut off before its closing boundary. Send it again.")
            return await _photos_in(form)
        finally:
            await form.close()


def _busy() -> HTTPException:
    return HTTPException(429, "The server is busy. Try again in a moment.", {"Retry-After": "2"})


async def _photos_in(form: FormData) -> list[Photo]:
    if strays := form.keys() - {"images", "organs"}:
        raise HTTPException(422, f"There is no field {min(strays)[:40]!r}. {_HOW}, and any `organs`.")
    images = [each for each in form.getlist("images") if not isinstance(each, str)]
    organs = [each for each in form.getlist("organs") if isinstance(each, str)]
    if not images or len(images) + len(organs) < len(form.multi_items()):
        raise HTTPException(422, f"{_HOW}, and any `organs` as text.")
    if len(organs) <= 1:
        organs = (organs or ["auto"]) * len(images)
    if len(organs) != len(images):
        raise HTTPException(422, f"Give `organs` once, or once for each of the {len(images)} photos.")
    return [
        Photo(
            await image.read(),
            (image.filename or f"photo {number}")[-_LONGEST_NAME:],
            organ=None if organ.strip().lower() in ("", "auto") else organ_named(organ),
        )
        for number, (image, organ) in enumerate(zip(images, organs, strict=True), 1)
    ]
