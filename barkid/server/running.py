"""Run the application in uvicorn, which by itself waits for ever for a client that has gone silent."""

import asyncio
import logging
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

_GRACE_SECONDS = 5


def server_for(app: ASGIApp, idle_seconds: float) -> uvicorn.Server:
    """It drops a connection that has had no request in hand for `idle_seconds`."""

    class Connection(H11Protocol):
        _idle: asyncio.TimerHandle

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._idle = self.loop.call_later(idle_seconds, self._drop_if_idle)

        def on_response_complete(self) -> None:
            self._idle.cancel()
            self._idle = self.loop.call_later(idle_seconds, self._drop_if_idle)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._idle.cancel()
            super().connection_lost(exc)

        def shutdown(self) -> None:
            """A request whose client is gone ends by itself, where cancelling it would log a traceback."""
            super().shutdown()
            self.loop.call_later(_GRACE_SECONDS, self.transport.abort)

        def _drop_if_idle(self) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.abort()

    return uvicorn.Server(
        uvicorn.Config(app, http=Connection, ws="none", log_config=None, server_header=False)
    )


def run(app: ASGIApp, listener: socket.socket, idle_seconds: float) -> None:
    """Serve until Ctrl+C or SIGTERM."""
    server = server_for(app, idle_seconds)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told of its bad form
    # A second Ctrl+C cancels whatever is running.
    logging.getLogger("uvicorn.error").addFilter(lambda _record: not server.force_exit)
    with suppress(KeyboardInterrupt):
        server.run([listener])
