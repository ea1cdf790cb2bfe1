"""Servers that are slow, busy or wrong, and URLs that lead where they should not."""

import shutil
import ssl
import subprocess
import time

import certifi
import pytest

from barkid.downloading import client


def answer(status=200, body=b"", **headers):
    return lambda handler: handler.reply(status, body, **headers)


def trickle(start):
    def reply(handler):
        handler.wfile.write(start)
        for _ in range(300):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    return reply


def test_each_failure_is_listed_and_the_rest_is_fetched(server, export, fetch, monkeypatch, tmp_path):
    monkeypatch.setattr(client, "MAX_BYTES", 100_000)
    whole = server.photo_at("")
    replies = {
        "/gone": (answer(404), "answers 404"),
        "/broken": (answer(500), "answers 500"),
        "/page": (answer(body=b"<html>Log in</html>", Content_Type="image/jpeg"), "not a photo"),
        "/cut": (answer(body=whole[:900], Content_Length=len(whole)), "cut short"),
        "/cut-unsaid": (answer(body=whole[:900], Content_Length=None), "damaged"),
        "/large": (answer(Content_Length=10**12), "limit"),
        "/large-unsaid": (answer(body=whole + bytes(200_000), Content_Length=None), "limit"),
        "/loop": (answer(302, Location="/loop"), "redirects over 5"),
        "/to-file": (answer(302, Location="file:///photo.jpg"), "only http"),
        "/to-nonsense": (answer(302, Location="http://["), "no valid URL"),
        "/hangs-up": (lambda handler: None, "closed"),
    }
    server.replies = {path: [reply] for path, (reply, _) in replies.items()}
    urls = {server.url + path: why for path, (_, why) in replies.items()}
    urls |= {"ftp://127.0.0.1/a.jpg": "only http", "a.jpg": "only http", "http://no.test/a": "not known"}
    done = fetch(export(*urls, "/good.jpg"))
    assert [done.failures[url] for url, why in urls.items() if why not in done.failures[url]] == []
    assert [file.read_bytes() for file in (tmp_path / "got/photos").iterdir()] == [
        server.photo_at("/good.jpg")
    ]


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_trickle_is_cut_off(server, export, fetch, monkeypatch, start):
    monkeypatch.setattr(client, "MAX_SECONDS", 0.3)
    server.replies["/slow"] = [trickle(start)]
    began = time.monotonic()
    assert "takes over 0.3 s" in fetch(export("/slow")).failures[server.url + "/slow"]
    assert time.monotonic() - began < 14


def test_silence_a_cut_and_a_redirect_are_overcome(server, export, fetch, monkeypatch):
    monkeypatch.setattr(client, "MAX_SILENCE", 1)
    cut = answer(body=b"\xff\xd8", Content_Length=900)
    server.replies["/a"] = [lambda _: time.sleep(2), cut, answer(301, Location="moved/b.jpg")]
    done = fetch(export("/a"))
    assert (done.fetched, server.paths) == (1, ["/a", "/a", "/a", "/moved/b.jpg"])


def test_it_keeps_its_rate_says_who_it_is_and_waits_when_told(server, export, fetch):
    server.replies["/a"] = [answer(429, Retry_After="1"), answer(body=server.photo_at(""))]
    assert fetch(export("/a", "/b", "/c"), rate=5).fetched == 3
    times = [at for _, _, at in server.seen]
    assert times[1] - times[0] >= 1
    assert times[3] - times[0] >= 1.4
    assert all(headers["User-Agent"].startswith("barkid/") for _, headers, _ in server.seen)


def test_a_host_that_asks_for_hours_or_keeps_failing_is_left_alone(server, export, fetch):
    server.replies["/a"] = [answer(429, Retry_After="Fri, 31 Dec 2100 23:59:59 GMT")]
    assert len(fetch(export("/a", "/b")).failures) == 2
    assert server.paths == ["/a"]
    server.replies = {f"/{number}": [answer(503)] for number in range(30)}
    assert len(fetch(export(*server.replies)).failures) == 30
    assert len(set(server.paths)) == 1 + 10


PUBLIC = "9.9.9.9"
PRIVATE = ["127.0.0.1", "10.1.2.3", "192.168.0.9", "100.64.0.1", "::1", "fd00::1", "fec0::1"]
DISGUISED = ["::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::", "::10.1.2.3", f"{PUBLIC} 10.1.2.3"]
NEVER = ["169.254.1.1", "fe80::1", "0.0.0.0", "224.0.0.1"]


@pytest.mark.parametrize("address", PRIVATE + DISGUISED + NEVER)
def test_no_socket_is_aimed_at_a_private_address(export, fetch, hosts, address):
    hosts["photos.test"] = [address]
    done = fetch(export("http://photos.test/a.jpg"), allow_private=address in NEVER)
    assert ("never" if address in NEVER else "--allow-private") in done.failures["http://photos.test/a.jpg"]
    assert hosts["connected"] == []


def test_a_name_that_changes_its_address_gains_nothing(server, export, fetch, hosts):
    hosts["photos.test"] = [PUBLIC, "127.0.0.1"]
    done = fetch(export(f"http://photos.test:{server.server_port}/a.jpg"), allow_private=False)
    assert (done.fetched, hosts["connected"], server.paths) == (0, [PUBLIC], [])


def test_a_redirect_is_checked_too(server, export, fetch, hosts):
    hosts["inner.test"] = [NEVER[0]]
    server.replies["/a"] = [answer(302, Location="http://inner.test/b")]
    assert "inner.test is at" in fetch(export("/a")).failures[server.url + "/a"]
    assert hosts["connected"] == ["127.0.0.1"]


def test_a_proxy_in_the_environment_is_no_way_round(server, export, fetch, hosts, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setenv("no_proxy", "")
    hosts["photos.test"] = [PUBLIC]
    assert fetch(export("http://photos.test/a.jpg"), allow_private=False).fetched == 0
    assert server.paths == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_certificate_must_be_for_the_name(server, export, fetch, hosts, monkeypatch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:photos.test"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setattr(certifi, "where", lambda: str(certificate))
    hosts["photos.test"] = hosts["other.test"] = ["127.0.0.1"]
    good, bad = (f"https://{host}.test:{server.server_port}/a.jpg" for host in ("photos", "other"))
    done = fetch(export(good, bad))
    assert (done.fetched, list(done.failures)) == (1, [bad])
    assert [headers["Host"] for _, headers, _ in server.seen] == [f"photos.test:{server.server_port}"]
