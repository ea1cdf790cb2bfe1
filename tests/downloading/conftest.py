"""A photo server on loopback. No test connects to any other address."""

import csv
import io
import socket
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

import barkid
from barkid.downloading import client
from barkid.testing import SPECIES, draw_bark


def photo_at(path):
    """A texture that goes by the first digit in the path, on a tree of its own."""
    texture = SPECIES[int(next((each for each in path if each.isdigit()), 0)) % len(SPECIES)]
    file = io.BytesIO()
    Image.fromarray(draw_bark(texture, tree=zlib.crc32(path.encode()), size=96)).save(file, "JPEG")
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers, time.monotonic()))
        with suppress(OSError):
            if replies := self.server.replies.get(self.path):
                (replies.pop(0) if len(replies) > 1 else replies[0])(self)
            else:
                self.reply(body=photo_at(self.path))

    def reply(self, status=200, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`replies` has, by path, what to answer in turn; the last goes on. Any other path is a photo."""

    photo_at = staticmethod(photo_at)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.replies = [], {}
        self.url = f"http://127.0.0.1:{self.server_port}"

    @property
    def paths(self):
        return [path for path, _, _ in self.seen]


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def hosts(monkeypatch):
    """The only resolver, with each name's answers in turn. `hosts["connected"]` lists where sockets aimed."""
    table = {"connected": []}
    connect = socket.socket.connect

    def resolve(host, port, *_, **__):
        if host not in table and not host.replace(".", "").isdigit():
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        answers = table.get(host, [host])
        address = answers.pop(0) if len(answers) > 1 else answers[0]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in address.split()]

    def connect_to_loopback_only(self, address):
        table["connected"].append(address[0])
        if address[0] != "127.0.0.1":
            raise ConnectionRefusedError
        connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", connect_to_loopback_only)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    return table


@pytest.fixture
def export(tmp_path, server):
    """Writes an iNaturalist export. Each row is a path or URL, or a dict of the cells that differ."""

    def write(*rows):
        full = []
        for number, row in enumerate(rows):
            row = {"image_url": row} if isinstance(row, str) else {"image_url": f"/{number}.jpg"} | row
            url = server.url + row["image_url"] if row["image_url"].startswith("/") else row["image_url"]
            usual = {
                "id": 100 + number,
                "user_login": "ann",
                "user_name": "",
                "quality_grade": "research",
                "license": "CC-BY",
                "description": 'By the "old" mill,\nin shade',
                "latitude": 48.123456,
                "scientific_name": "Quercus ilex",
                "iconic_taxon_name": "Plantae",
            }
            full.append(usual | row | {"image_url": url})
        with (tmp_path / "observations.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, full[0])
            writer.writeheader()
            writer.writerows(full)
        return tmp_path / "observations.csv"

    return write


@pytest.fixture
def fetch(tmp_path):
    def run(export, **options):
        return barkid.download(export, tmp_path / "got", **{"allow_private": True, "rate": 1000} | options)

    return run
