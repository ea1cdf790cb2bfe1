"""What a user is told when a backbone cannot be had, from a stand-in for the hub on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import run_python

FETCH = """
    import json, sys, barkid
    for model, revision in json.loads(sys.argv[1]):
        deep = {"use": "deep", "model": model, "revision": revision}
        try:
            barkid.fetch(barkid.load_recipe({"features": {"a": {"descriptor": deep}}, "classifier": "ridge"}))
        except barkid.PluginError as error:
            print(json.dumps(error.to_dict()))
"""


class Hub(BaseHTTPRequestHandler):
    """Has one repository, with one branch and no file."""

    def do_HEAD(self):
        missing = "Repo" if "/ann/net/" not in self.path else "Entry" if "/main/" in self.path else "Revision"
        self.send_response(404)
        self.send_header("X-Error-Code", f"{missing}NotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def errors(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        hub |= {"HF_HUB_ETAG_TIMEOUT": "10"}  # the caller's own may be more than a socket takes
        hub |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1"}

        def fetch(*backbones, offline=False):
            printed = run_python(
                FETCH, json.dumps(backbones), env=hub | {"HF_HUB_OFFLINE": str(int(offline))}
            )
            return list(map(json.loads, printed.splitlines()))

        yield fetch
        server.shutdown()


def test_a_wrong_revision_name_or_missing_file_does_not_blame_the_connection(errors):
    found = errors(("ann/net", "v9"), ("ann/net", "main"), ("ann/nett", "main"))
    for error, cause in zip(found, ["no revision 'v9'", "no config.json", "Check the name"], strict=True):
        assert (error["code"], cause in error["message"]) == ("backbone_not_found", True), error["message"]


def test_offline_it_says_how_to_get_the_weights(errors):
    (error,) = errors(("ann/net", "main"), offline=True)
    assert (error["code"], "barkid fetch" in error["message"]) == ("weights_missing", True)
