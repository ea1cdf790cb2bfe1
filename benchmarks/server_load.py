"""Load `barkid serve` on loopback, with bad uploads mixed in, and compare its throughput with the CLI's."""

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import psutil

BARKID = [sys.executable, "-m", "barkid"]
BOUNDARY = "barkid-load-7f3a9c51d2e8"
HEADERS = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
BAD_EVERY = 10


def form(content, field="images", count=1):
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{field}"; filename="a.jpg"\r\n\r\n'
    return (head.encode() + content + b"\r\n") * count + f"--{BOUNDARY}--\r\n".encode()


def bad_forms(photo):
    return [
        form(b""),
        form(b"not a photo"),
        form(photo[:600]),
        form(b"P5 60000 60000 255 "),
        form(photo, field="picture"),
        form(b"x", count=13),
        b"no form",
    ]


def cli_throughput(model, paths):
    """Photos a second between answers, so without the command's start-up."""
    call = [*BARKID, "identify", "-q", "-m", model, "--format", "jsonl", *paths]
    with subprocess.Popen(call, stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() for _ in process.stdout]
    if process.returncode or len(times) != len(paths):
        sys.exit("barkid identify did not answer for every photo.")
    warm = len(times) // 10
    return (len(times) - 1 - warm) / (times[-1] - times[warm])


def load(address, good, bad, clients, seconds):
    """How many good and bad uploads got each status (0 for none), and the seconds that it took."""
    start = time.perf_counter()

    def client(number):
        connection, statuses = HTTPConnection(address, timeout=120), Counter()
        turn = number
        while time.perf_counter() - start < seconds:
            turn += 1
            is_bad = turn % BAD_EVERY == 0
            body = (
                bad[(turn // BAD_EVERY + number) % len(bad)]
                if is_bad
                else good[(turn * clients + number) % len(good)]
            )
            try:
                connection.request("POST", "/identify", body, HEADERS)
                with connection.getresponse() as response:
                    response.read()
                statuses["bad" if is_bad else "good", response.status] += 1
            except OSError:
                connection.close()
                statuses["bad" if is_bad else "good", 0] += 1
        return statuses

    with ThreadPoolExecutor(clients) as threads:
        return sum(threads.map(client, range(clients)), Counter()), time.perf_counter() - start


def megabytes(pid):
    server = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (server, *server.children())) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos", type=Path, help="a folder of JPEG photos")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--most", type=int, default=2000, help="how many of the photos to use")
    options = parser.parse_args()

    paths = sorted(path for path in options.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    paths = paths[:: max(1, len(paths) // options.most)][: options.most]
    if len(paths) < 20:
        sys.exit("It takes at least 20 JPEG photos.")
    good, bad = [form(path.read_bytes()) for path in paths], bad_forms(paths[0].read_bytes())
    batch = cli_throughput(options.model, paths)
    call = [*BARKID, "serve", "-m", options.model, "--port", "0"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://(\S+)", server.stdout.readline())[1]
            load(address, good, bad, options.clients, min(10, options.seconds))
            before = megabytes(server.pid)
            statuses, seconds = load(address, good, bad, options.clients, options.seconds)
            after = megabytes(server.pid)
        finally:
            server.terminate()
    served = statuses["good", 200] / seconds
    rows = {
        "Answers": ", ".join(f"{n} {kind} → {status}" for (kind, status), n in sorted(statuses.items())),
        "5xx": sum(n for (_, status), n in statuses.items() if status >= 500),
        "Memory at the start, once warm": f"{before:.0f} MB",
        "Memory at the end": f"{after:.0f} MB",
        "Server, good photos a second": f"{served:.1f}",
        "CLI, photos a second": f"{batch:.1f}",
        "Server's share of the CLI's": f"{served / batch:.0%}",
    }
    print(f"| {options.clients} clients for {options.seconds:g} s | |\n|---|---|")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


if __name__ == "__main__":
    main()
