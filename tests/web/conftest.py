import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import attrs
import pytest

import backbones
import barkid
from barkid.export.web_runtime import web_runtime
from support import cli

SPECIES = {"Drawn furrowed": "Quercus robur", "Drawn smooth": "Betula pendula"}


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    """A folder with onnxruntime-web, as npm fetches it."""
    try:
        files = web_runtime()
    except barkid.BarkidError as error:
        if error.code != "runtime_missing":
            raise
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("runtime")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def model_files(drawn, tmp_path_factory):
    """Two models on one tiny network. The second lacks a species."""
    folder, data = tmp_path_factory.mktemp("models"), barkid.read_data(drawn)
    recipe = backbones.recipe(backbones.save_dinov2(folder / "backbone"), side=64, precision="int8")
    recipe["features"]["deep"]["encoders"] = ["standardize"]
    recipe |= {"classifier": "lda", "subjects": False}
    photos = [
        attrs.evolve(each, organ="bark", species=SPECIES.get(each.species, each.species))
        for each in data.photos
    ]
    for name, lacked in ("first", None), ("second", "Drawn plated"):
        kept = attrs.evolve(data, photos=tuple(each for each in photos if each.species != lacked))
        barkid.train(kept, recipe, workers=1).save(folder / f"{name}.barkid")
    return folder / "first.barkid", folder / "second.barkid"


@pytest.fixture(scope="session")
def site(model_files, runtime, tmp_path_factory):
    """Read only."""
    folder = tmp_path_factory.mktemp("site")
    cli("export", "-m", model_files[0], "--web", folder, "--runtime", runtime)
    return folder


class Host(ThreadingHTTPServer):
    """A plain file server on a free loopback port, with the site below its root, as on a shared host.

    `spoil` is given each file's path and content, and gives what is sent instead, or None to hang up.
    """

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=root))
        self.folder, self.url = root / "trees", f"http://127.0.0.1:{self.server_port}/trees/"
        self.requests, self.spoil = [], lambda path, content: content

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A browser that closes leaves its replies unread."""


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, outputfile):
        outputfile.write(self.server.spoil(self.path, source.read()) or b"")

    def log_request(self, *_):
        self.server.requests.append(f"{self.command} {self.path}")

    def log_error(self, *_):
        pass


@pytest.fixture
def host(site, tmp_path):
    shutil.copytree(site, tmp_path / "host" / "trees")
    server = Host(tmp_path / "host")
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield server
    server.stop()
