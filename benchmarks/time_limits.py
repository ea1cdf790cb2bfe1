"""Wait out each time limit of docs/limits.md at its true value, against slow peers on loopback.

    python benchmarks/time_limits.py ../shared/data/barkvn

The cases run side by side, and take five minutes together. It needs the extras `serve` and `dask`.
"""

import argparse
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import distributed

import barkid

UPLOAD = (
    b"POST /identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n"
    b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
    b'--b\r\nContent-Disposition: form-data; name="images"; filename="a.jpg"\r\n\r\n'
)


def started(*arguments):
    call = [sys.executable, "-m", "barkid", *map(str, arguments)]
    return subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def ended(process):
    """What it printed, its seconds of processor time, and its peak megabytes."""
    printed = process.stdout.read()
    _, process.returncode, used = os.wait4(process.pid, 0)
    return " ".join(printed.split()), used.ru_utime + used.ru_stime, used.ru_maxrss / 1000


def trickle(connection):
    with suppress(OSError):
        while True:
            connection.sendall(b"x")
            time.sleep(5)


@contextmanager
def peer(reply):
    """The port of a server that hands each connection to `reply`, and closes none."""

    def serve():
        held = []
        with suppress(OSError):
            while True:
                held.append(listener.accept()[0])
                reply(held[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def download(folder, *, trickles):
    def reply(connection):
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        if trickles:
            trickle(connection)

    with peer(reply) as port:
        (export := folder / f"{port}.csv").write_text(
            "id,user_login,license,scientific_name,image_url\n"
            f"1,a,CC0,Quercus ilex,http://127.0.0.1:{port}/a.jpg\n"
        )
        return ended(started("download", export, "-o", folder / str(port), "--allow-private"))


def upload(model, *, trickles):
    server = started("serve", "-m", model, "--port", 0)
    port = next(found for line in server.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))[1]
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.sendall(UPLOAD)
        if trickles:
            threading.Thread(target=trickle, args=(connection,), daemon=True).start()
        status = connection.recv(4096).splitlines()[0].decode()
    server.terminate()
    return status, *ended(server)[1:]


def no_scheduler(photos):
    with peer(lambda connection: None) as port:
        return ended(started("check", photos, "--scheduler", f"127.0.0.1:{port}"))


def no_worker(photos):
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        return ended(started("check", photos, "-q", "--scheduler", cluster.scheduler_address))


def frozen_scheduler(photos):
    call = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen([*call, "--no-dashboard"], stderr=subprocess.PIPE, text=True) as scheduler:
        address = next(line for line in scheduler.stderr if "Scheduler at" in line).split()[-1]
        run = started("check", photos, "--scheduler", address)
        next(line for line in run.stdout if "Waiting" in line)
        scheduler.send_signal(signal.SIGSTOP)
        outcome = ended(run)
        scheduler.kill()
    return outcome


def timed(case):
    start = time.monotonic()
    outcome = case()
    return time.monotonic() - start, *outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, help="a small data set")
    photos = parser.parse_args().photos
    with tempfile.TemporaryDirectory() as folder:
        barkid.train(photos, "h30", overrides=["classifier=knn"]).save(model := Path(folder, "m.barkid"))
        cases = {
            "a download that trickles": partial(download, Path(folder), trickles=True),
            "one that pauses, in each of its three attempts": partial(download, Path(folder), trickles=False),
            "an upload that trickles": partial(upload, model, trickles=True),
            "one that pauses": partial(upload, model, trickles=False),
            "a port that is no scheduler's": partial(no_scheduler, photos),
            "a cluster with no worker": partial(no_worker, photos),
            "a scheduler that freezes": partial(frozen_scheduler, photos),
        }
        print("| case | s | processor s | peak MB | it says |\n| --- | --: | --: | --: | --- |")
        outcomes = ThreadPoolExecutor(len(cases)).map(timed, cases.values())
        for name, (seconds, said, spent, megabytes) in zip(cases, outcomes, strict=True):
            print(f"| {name} | {seconds:.0f} | {spent:.1f} | {megabytes:.0f} | {said} |", flush=True)


if __name__ == "__main__":
    main()
