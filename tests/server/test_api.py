import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import attrs
import psutil
import pytest

import barkid
from support import cli, run_python

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")

from barkid.server import schemas  # noqa: E402
from barkid.server.uploads import Limits  # noqa: E402

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="images"; filename="a.jpg"\r\n\r\n'
GET = b"GET /model HTTP/1.1\r\nHost: localhost\r\n\r\n"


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


@pytest.fixture(scope="module")
def command(model_file):
    """Runs `barkid serve`, and gives its process and URL."""

    @contextmanager
    def start(*options):
        call = [sys.executable, "-m", "barkid", "serve", "-m", model_file, "--port", "0", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(call, start_new_session=True, **pipes) as server:
            try:
                yield (
                    server,
                    next(word for word in server.stdout.readline().split() if word.startswith("http")),
                )
            finally:
                server.kill()

    return start


def address(url):
    return urlsplit(url).hostname, urlsplit(url).port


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
    description = client.get(f"{url}/openapi.json").json()
    routes, shapes = description["paths"], description["components"]["schemas"]
    for kind in (barkid.Result, barkid.Candidate):
        assert list(shapes[kind.__name__]["properties"]) == list(attrs.fields_dict(kind))
    candidates = shapes["Result"]["properties"]["candidates"]
    assert candidates["items"] == {"$ref": "#/components/schemas/Candidate"}
    assert "best first" in candidates["description"]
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
        (400, "cut off", {"content": PART + jpeg, "headers": FORM}),
        (400, "cut off", {"content": PART + jpeg + b"\r\n" + PART + jpeg[:900], "headers": FORM}),
        (400, "cut off", {"content": PART + jpeg + b"\r\n" + PART[:30], "headers": FORM}),
        (422, "one or more files", {"files": {"images": (None, "a.jpg")}}),
        (422, "no field 'photo'", {"files": {"photo": jpeg}}),
        (422, "is empty", {"files": {"images": b""}}),
        (422, "cut short", {"files": {"images": jpeg[:900]}}),
        (422, "over the limit", {"files": {"images": b"P5 60000 60000 255 "}}),
        (422, "Did you mean 'bark'", {"files": images, "data": {"organs": "barc"}}),
        (422, "each of the 2 photos", {"files": images, "data": {"organs": ["bark"] * 3}}),
        (422, "top_k", {"files": images, "params": {"top_k": 0}}),
        (422, "know", {"files": images, "params": {"species": "Pinus nigra"}}),
        (400, "at most 12", {"files": images[:1] * 13}),
    ]:
        response = client.post(f"{url}/{route}", **request)
        assert (response.status_code, reason in response.json()["detail"]) == (status, True), response.text
        schemas.Refusal.model_validate(response.json())


def test_a_refusal_has_a_code(client, url):
    assert client.post(f"{url}/identify").json()["code"] == "not_a_form"
    assert client.post(f"{url}/identify", files={"images": b"text"}).json()["code"] in (
        "not_a_photo",
        "photo_error",
    )


@pytest.mark.parametrize("route", ["identify", "explain"])
def test_an_answer_can_be_limited_to_some_species(client, url, images, served_model, route):
    species = [name for name in served_model.species if name.startswith("Drawn")][:2]
    answer = client.post(f"{url}/{route}", files=images[:1], params={"species": species}).json()
    expected = served_model.identify(images[0][1][1], species=species).to_dict()
    assert (answer["among"], answer["candidates"]) == (2, expected["candidates"])


@pytest.mark.parametrize("route", ["identify", "explain"])
def test_common_names_in_a_language(client, url, images, route):
    answer = client.post(f"{url}/{route}?lang=de-AT", files=images[:1]).json()
    named = {each["species"]: each["common_name"] for each in answer["candidates"]}
    assert named["Betula pendula"] == "Hänge-Birke"
    assert client.get(f"{url}/model?lang=de").json()["common_names"] == named
    assert client.post(f"{url}/{route}?lang=xx", files=images[:1]).json()["code"] == "unknown_language"


def test_an_allowed_origin_may_read_answers_and_refusals(client, serving, images):
    with serving(origins=["https://Flora.test:443/"]) as url:
        friend = {"Origin": "https://flora.test"}
        replies = [
            client.options(f"{url}/identify", headers=friend | {"Access-Control-Request-Method": "POST"}),
            client.post(f"{url}/identify", files=images[:1], headers=friend),
            client.post(f"{url}/identify", headers=friend),
            client.post(f"{url}/identify", files=images[:1], headers={"Origin": "http://flora.test"}),
        ]
    assert [(each.status_code, each.headers.get("access-control-allow-origin")) for each in replies] == [
        *((status, "https://flora.test") for status in (200, 200, 415)),
        (403, None),
    ]
    with pytest.raises(barkid.BarkidError, match="not an origin"), serving(origins=["*"]):
        pass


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


@pytest.mark.parametrize("sent", [b"", b"POST /identify HTTP/1.1\r\nHo", GET + b"GET /mod"])
def test_a_connection_that_goes_silent_is_dropped(serving, sent):
    with serving(idle_seconds=0.3) as url, socket.create_connection(address(url), timeout=30) as connection:
        connection.sendall(sent)
        assert connection.makefile("rb").read().count(b"200 OK") == sent.count(GET)


def test_an_upload_may_take_longer_than_a_connection_may_be_idle(client, serving, images):
    def slowly():
        yield PART
        time.sleep(0.6)
        yield images[0][1][1] + b"\r\n--b--"

    with serving(idle_seconds=0.3) as url:
        assert client.post(f"{url}/identify", content=slowly(), headers=FORM).status_code == 200


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]])
def test_the_command_listens_on_loopback_and_stops_cleanly(client, command, images, signals):
    with command() as (server, url):
        assert url.startswith("http://127.0.0.1:")
        stalled = half_sent(url, 1000)
        assert client.post(f"{url}/identify", files=images).status_code == 200
        for each in signals:
            os.killpg(server.pid, each)  # as a terminal or a service manager does
            time.sleep(0.5)
        assert (server.stderr.read(), server.wait()) == ("", 0)
        stalled.close()


def test_the_default_limits_hold_within_1_gb_and_10_seconds(client, command, images):
    limits, photo = Limits(), images[0][1][1]
    with command("-j", "1") as (server, url):
        process = psutil.Process(server.pid)

        def send(count=1):
            return client.post(f"{url}/identify", files=images[:1] * count)

        def form(size):
            return PART + photo.ljust(size - len(PART) - 7, b"\0") + b"\r\n--b--"

        assert (send(limits.photos).status_code, send(limits.photos + 1).status_code) == (200, 400)
        started = sum(process.cpu_times()[:2])
        assert half_sent(url, limits.request_bytes + 1).getresponse().status == 413
        for size, status in [(limits.request_bytes, 200), (limits.request_bytes + 1, 413)]:
            unannounced = iter([form(size)])
            assert client.post(f"{url}/identify", content=unannounced, headers=FORM).status_code == status
        for count, body in [(limits.requests, PART), (4, form(limits.total_bytes // 4)[:-7])]:
            waiting = [half_sent(url, len(body) + 7, body) for _ in range(count)]
            while_full = client.get(f"{url}/model")
            time.sleep(1)
            assert (while_full.status_code, send().status_code) == (200, 429)
            for each in waiting:
                each.close()
            comes_to(200, send)
        status = Path(f"/proc/{server.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 1_000_000
        assert sum(process.cpu_times()[:2]) - started < 10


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
    assert "pip install '.[serve]'" in said
