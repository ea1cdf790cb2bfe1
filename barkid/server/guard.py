"""Keep other web sites from using the server through a visitor's browser, and from adding to its page."""

import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from barkid.errors import BarkidError
from barkid.server.refusals import refusal

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def origin_of(address: str) -> str:
    """As a browser would write it."""
    if not (found := re.fullmatch(r"([a-z][\w+.-]*://[\w.:\[\]-]+)/?", address.lower())):
        raise BarkidError(
            f"{address!r} is not an origin. Give a scheme, a host and any port, as in https://trees.example.",
            code="bad_origin",
        )
    return found[1].removesuffix(":443" if found[1].startswith("https:") else ":80")


class Guard:
    """Answers only to an IP address, `localhost` or one of `names`: any other name may be a stranger's.

    Besides the server's own page, only pages from `origins` may call it.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str], origins: Iterable[str]) -> None:
        self._names, self._origins = {"localhost", *map(str.lower, names)}, tuple(origins)
        self._app = CORSMiddleware(
            app, self._origins, ("GET", "POST"), expose_headers=("Retry-After",), allow_private_network=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        objection = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        app = refusal(403, objection) if objection else self._app
        await app(scope, receive, with_headers)

    def _objection(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        try:
            if (name := urlsplit(f"//{host}").hostname or "") not in self._names:
                ipaddress.ip_address(name)
        except ValueError:
            return "The server does not go by this name. Use its IP address, or start it with --allow-host."
        allowed = f"http://{host}", f"https://{host}", *self._origins
        if "origin" in headers and headers["origin"].lower() not in allowed:
            return "Pages of other sites may not use this server, unless it is started with --allow-origin."
        return None
