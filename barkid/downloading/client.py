"""Fetch one file at a time: politely, of bounded size and time, and only from checked addresses."""

import http.client
import socket
import ssl
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from urllib.parse import urljoin

import certifi
from urllib3 import BaseHTTPResponse, Retry
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Url, parse_url

from barkid.data.listing import Tell
from barkid.downloading.addresses import Failure, checked_addresses

MAX_BYTES = 30 * 2**20
MAX_SECONDS = 120.0
MAX_SILENCE = 20.0
MAX_REDIRECTS = 5
MAX_WAIT = 300.0
ATTEMPTS = 3
FIRST_PAUSE = 1.0

_FAILURES_OF_A_DEAD_HOST = 10
_PORTS = {"http": 80, "https": 443}
_BUSY = {408, 429, 500, 502, 503, 504}


class Absent(Failure):
    """The server has no such file for us."""


class HostGivenUp(Failure):
    """No more is asked of a host in this run."""


class _Passing(Failure):
    """It may work the next time."""


class Client:
    """Sends at most `rate` requests a second to a host. It uses no proxy, which would pick the address."""

    def __init__(self, rate: float, allow_private: bool, tell: Tell) -> None:
        self._interval, self._allow_private, self._tell = 1 / rate, allow_private, tell
        self._agent = f"barkid/{version('barkid')} (photos to train a tree identifier)"
        self._ready_at: dict[str, float] = defaultdict(float)
        self._failures: Counter[str] = Counter()

    def get(self, url: str) -> bytes:
        """The file at `url`, or else a `Failure`."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._with_retries(_checked_url(url))
            if isinstance(reply, bytes):
                return reply
            try:
                url = urljoin(url, reply)
            except ValueError as error:
                raise Failure("it redirects to no valid URL") from error
        raise Failure(f"it redirects over {MAX_REDIRECTS} times")

    def _with_retries(self, url: Url) -> bytes | str:
        host = str(url.netloc)
        if self._failures[host] >= _FAILURES_OF_A_DEAD_HOST:
            raise HostGivenUp(f"{host} keeps failing, so try again later")
        for attempt in range(ATTEMPTS):
            self._wait_for(host)
            try:
                reply = self._request(url)
            except (_Passing, OSError, HTTPError, http.client.HTTPException) as error:
                reason = _reason(error)
                self._pause(host, FIRST_PAUSE * 2**attempt)
            except Absent:
                self._failures[host] = 0
                raise
            else:
                self._failures[host] = 0
                return reply
        self._failures[host] += 1
        raise Failure(reason)

    def _wait_for(self, host: str) -> None:
        wait = self._ready_at[host] - time.monotonic()
        if wait > max(MAX_WAIT, self._interval):
            raise HostGivenUp(f"{host} asks for a pause of over {MAX_WAIT:.0f} s, so try again later")
        if wait > MAX_SILENCE:
            self._tell(f"Waiting {wait:.0f} s for {host}.")
        time.sleep(max(wait, 0))

    def _pause(self, host: str, seconds: float) -> None:
        self._ready_at[host] = max(self._ready_at[host], time.monotonic() + seconds)

    def _request(self, url: Url) -> bytes | str:
        """The body, or where the reply redirects to."""
        with closing(self._connect(url)) as connection, _deadline(connection.sock):
            self._pause(str(url.netloc), self._interval)
            headers = {"Host": str(url.netloc), "User-Agent": self._agent, "Accept": "image/*"}
            connection.request(
                "GET", url.request_uri, headers=headers, preload_content=False, decode_content=False
            )
            with closing(connection.getresponse()) as reply:
                return self._content(reply, str(url.netloc))

    def _content(self, reply: BaseHTTPResponse, host: str) -> bytes | str:
        if location := reply.get_redirect_location():
            return location
        if reply.status in _BUSY:
            with suppress(InvalidHeader, ValueError, OverflowError):
                self._pause(host, Retry().get_retry_after(reply) or 0)
            raise _Passing(f"the server answers {reply.status}")
        if reply.status != 200:
            raise Absent(f"the server answers {reply.status}")
        content = bytearray()
        while len(content) + (reply.length_remaining or 0) <= MAX_BYTES:
            if not (chunk := reply.read(2**16, decode_content=False)):
                return bytes(content)
            content += chunk
        raise Failure(f"it is over {MAX_BYTES // 2**20} MB, which is the limit")

    def _connect(self, url: Url) -> HTTPConnection:
        host, port = str(url.host).strip("[]"), url.port or _PORTS[str(url.scheme)]
        try:
            *others, last = checked_addresses(host, port, self._allow_private)[:4]
        except UnicodeError as error:
            raise Failure("its host has no valid name") from error
        for address in others:
            with suppress(OSError, HTTPError):
                return self._connection(url, host, address, port)
        return self._connection(url, host, last, port)

    def _connection(self, url: Url, host: str, address: str, port: int) -> HTTPConnection:
        connection = (
            HTTPSConnection(address, port, timeout=MAX_SILENCE, server_hostname=host, ssl_context=self._tls)
            if url.scheme == "https"
            else HTTPConnection(address, port, timeout=MAX_SILENCE)
        )
        connection.connect()
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=certifi.where())


def _checked_url(text: str) -> Url:
    try:
        url = parse_url(text)
    except HTTPError as error:
        raise Failure("it is no valid URL") from error
    if url.scheme not in _PORTS or not url.host:
        raise Failure("only http and https URLs are fetched")
    return url


@contextmanager
def _deadline(connected: socket.socket) -> Iterator[None]:
    """A socket's timeout starts anew with each byte, so a trickle would hold it for ever."""
    late = threading.Event()

    def cut() -> None:
        late.set()
        with suppress(OSError):
            socket.socket.shutdown(connected, socket.SHUT_RDWR)  # beneath TLS, whose state is the reader's

    timer = threading.Timer(MAX_SECONDS, cut)
    timer.daemon = True
    timer.start()
    try:
        yield
    except OSError, HTTPError, http.client.HTTPException:
        if not late.is_set():
            raise
    finally:
        timer.cancel()
    if late.is_set():
        raise Failure(f"it takes over {MAX_SECONDS:g} s, which is the limit")


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, http.client.IncompleteRead):
        return "the reply is cut short"
    return getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
