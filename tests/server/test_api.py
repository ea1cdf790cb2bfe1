import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection

import pytest

from support import cli, run_python

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")

from barkid.server import schemas  # noqa: E402
from barkid.server.uploads import Limits  # noqa: E402

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="images"; filename="a.jpg"\r\n\r\n'


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def paths(drawn):
    return sorted((drawn / "Drawn banded" / "tree1").iterdir())


@pytest.fixture(scope="module")
def images(paths):
    return [("images", (path.name, path.read_bytes())) for path in paths]


@pytest.fixture(scope="module")
def model_file(served_model, tmp_path_factory):
    served_model.save(path := tmp_path_factory.mktemp("model") / "m.barkid")
    return path


def half_sent(url, length, body=PART):
    connection = HTTPConnection(url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/identify", body, FORM | {"Content-Length": str(length)})
    return connection


def comes_to(status, send):
    """The server learns of other connections in its own time."""
    for _ in range(600):
        if (response := send()).status_code == status:
            return response
        time.sleep(0.05)
    pytest.fail(f"the status stayed {response.status_code}")


def test_the_server_gives_the_cli_s_answers(client, url, paths, images, model_file, monkeypatch):
    monkeypatch.chdir(paths[0].parent)
    names = [path.name for path in paths]
    one = json.loads(cli("identify", names[0], "-m", model_file, "-k", 2, "--format", "jsonl").stdout)
    assert client.post(f"{url}/identify?top_k=2", files=images[:1]).json() == one | {"tree": None}
    tree = json.loads(cli("identify", *names, "--per-tree", "-m", model_file, "--format", "jsonl").stdout)
    assert client.post(f"{url}/identify", files=images).json() == tree | {"tree": None}
    explained = json.loads(cli("explain", *names, "-m", model_file, "--format", "json").stdout)
    served = client.post(f"{url}/explain", files=images).json()
    schemas.Explanation.model_validate(served)
    for reasons in served["reasons"]:
        for pictured in (reasons, *reasons["similar"]):
            assert pictured.pop("picture").startswith("data:image/jpeg;base64,/9j/")
    assert served == explained


def test_organs_and_a_photo_that_cannot_be_read(client, url, images):
    files = [*images, ("images", ("notes.txt", b"not a photo"))]
    answer = client.post(f"{url}/identify", files=files, data={"organs": ["auto", "Leaves", "bark"]}).json()
    schemas.Result.model_validate(answer)
    assert (answer["status"], answer["organs"]) == ("ok", ["bark", "leaf", "bark"])
    assert answer["errors"][0].startswith("notes.txt: not a photo")


def test_the_description_and_the_model(client, url, served_model):
    routes = client.get(f"{url}/openapi.json").json()["paths"]
    assert set(routes) == {"/identify", "/explain", "/model"}
    form = routes["/identify"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert set(form["properties"]) == {"images", "organs"}
    about = schemas.About.model_validate(client.get(f"{url}/model").json())
    assert (about.species, about.organs) == (list(served_model.species), ["bark"])
    assert client.get(f"{url}/docs").status_code == 404
    assert "default-src 'none'" in client.get(url).headers["content-security-policy"]


@pytest.mark.parametrize("route", ["identify", "explain"])
def test_bad_input_gets_a_4xx_and_a_reason(client, url, images, route):
    jpeg = images[0][1][1]
    for status, reason, request in [
        (415, "multipart/form-data", {}),
        (415, "multipart/form-data", {"json": {}}),
        (400, "boundary", {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}),
        (400, "Invalid multipart", {"content": b"nonsense", "headers": FORM}),
        (422, "one or more files", {"content": PART + jpeg, "headers": FORM}),
        (422, "one or more files", {"files": {"images": (None, "a.jpg")}}),
        (422, "no field 'photo'", {"files": {"photo": jpeg}}),
        (422, "is empty", {"files": {"images": b""}}),
        (422, "cut short", {"files": {"images": jpeg[:900]}}),
        (422, "over the limit", {"files": {"images": b"P5 60000 60000 255 "}}),
        (422, "Did you mean 'bark'", {"files": images, "data": {"organs": "barc"}}),
        (422, "each of the 2 photos", {"files": images, "data": {"organs": ["bark"] * 3}}),
        (422, "top_k", {"files": images, "params": {"top_k": 0}}),
        (400, "at most 12", {"files": images[:1] * 13}),
    ]:
        response = client.post(f"{url}/{route}", **request)
        assert (response.status_code, reason in response.json()["detail"]) == (status, True), response.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "Trees.test", "Origin": "https://trees.test"}, 200),
        ({"Host": "other.test", "Origin": "http://other.test"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(client, url, images, headers, status):
    assert client.post(f"{url}/identify", files=images[:1], headers=headers).status_code == status


def test_a_large_upload_never_reaches_the_disk(client, url, images, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    padded = images[0][1][1] + bytes(5_000_000)
    assert client.post(f"{url}/identify", files={"images": padded}).json()["status"] == "ok"


def test_too_large_and_too_slow(client, serving):
    with serving(limits=Limits(request_bytes=50_000, pause_seconds=0.5)) as url:
        assert half_sent(url, 50_001).getresponse().status == 413  # before the body is there
        unannounced = iter([PART, *[bytes(10_000)] * 6])
        assert client.post(f"{url}/identify", content=unannounced, headers=FORM).status_code == 413
        assert half_sent(url, 1000).getresponse().status == 408
    with serving(limits=Limits(upload_seconds=0.2, pause_seconds=600)) as url:
        assert half_sent(url, 1000).getresponse().status == 408


@pytest.mark.parametrize("limits", [Limits(requests=1), Limits(total_bytes=31_000)])
def test_busy_until_an_upload_is_given_up(client, serving, images, limits, caplog):
    with serving(limits=limits) as url:

        def send():
            return client.post(f"{url}/identify", files=images[:1])

        waiting = half_sent(url, 40_000, PART + bytes(30_000))
        client.get(f"{url}/model")
        assert comes_to(429, send).headers["retry-after"]
        waiting.close()
        comes_to(200, send)
    assert "Exception" not in caplog.text


def test_the_command_listens_on_loopback_and_stops_cleanly(client, model_file, images):
    call = [sys.executable, "-m", "barkid", "serve", "-m", model_file, "--port", "0"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            assert url.startswith("http://127.0.0.1:")
            assert client.post(f"{url}/identify", files=images).status_code == 200
        finally:
            os.kill(server.pid, signal.SIGINT)
        assert (server.stderr.read(), server.wait()) == ("", 0)


def test_a_port_in_use(model_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = cli("serve", "-m", model_file, "--port", taken.getsockname()[1], status=2).stderr
    assert "Choose another --host or --port" in said


def test_without_the_extra_the_command_says_what_to_install():
    said = run_python("""
        import sys
        sys.modules["fastapi"] = None
        from click.testing import CliRunner
        from barkid.cli import barkid
        print(CliRunner().invoke(barkid, ["serve"]).output)
    """)
    assert "pip install 'barkid[serve]'" in said
