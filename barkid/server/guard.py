"""Keep other web sites from using the server through a visitor's browser, and from adding to its page."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
    """Answers only to an IP address, `localhost` or one of `names`: any other name may be a stranger's."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *map(str.lower, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        objection = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        app = JSONResponse({"detail": objection}, 403) if objection else self._app
        await app(scope, receive, with_headers)

    def _objection(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        try:
            if (name := urlsplit(f"//{host}").hostname or "") not in self._names:
                ipaddress.ip_address(name)
        except ValueError:
            return "The server does not go by this name. Use its IP address, or start it with --allow-host."
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return "Pages of other sites may not use this server."
        return None
