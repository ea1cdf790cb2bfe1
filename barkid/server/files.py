"""Serve the files of a page."""

from collections.abc import Callable, Iterable
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response

PAGE = Path(__file__).with_name("page")

# Not by `mimetypes`, which on Windows may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def add_files(app: Starlette, paths: Iterable[Path]) -> None:
    """Each under its own name, and `index.html` at the root."""
    for path in paths:
        if path.suffix in _MEDIA_TYPES:
            app.add_route(f"/{path.name}".removesuffix("index.html"), _file(path), include_in_schema=False)


def _file(path: Path) -> Callable[[Request], Response]:
    content = path.read_bytes()
    return lambda _request: Response(content, media_type=_MEDIA_TYPES[path.suffix])
