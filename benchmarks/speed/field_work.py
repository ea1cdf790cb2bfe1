"""`fetch`, `download` and `review`. Downloads come from a server on loopback, at up to 1,000 requests a second."""

import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlretrieve

from commands import seconds
from survey import PHOTOS_OF_A_TREE, encoded, take
from workshop import print_table

import barkid

COUNTS = 12, 1200


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def report(shop):
    barkid.fetch()
    shop.barkid("fetch")  # so that the timed one compiles no imports
    convert = shop.barkid("fetch", BARKID_NETWORKS=shop.empty_folder())
    rows = [
        ("`fetch`, with the weights downloaded", convert.seconds, "", ""),
        *downloads(shop),
        *reviews(shop),
    ]
    print_table(["work", "s", "beside", "s"], rows)


def downloads(shop):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=shop.data)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for count in COUNTS:
            paths = [path.relative_to(shop.data).as_posix() for path in shop.barks[:count]]
            urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in paths]
            same = {"user_login": "someone", "license": "CC-BY", "scientific_name": "Quercus ilex"}
            rows = [{"id": at, "image_url": url, **same} for at, url in enumerate(urls)]
            options = "--allow-private", "--rate=1000", f"--per-species={count}", "-o", shop.empty_folder()
            ours = shop.barkid("download", shop.write_manifest("export", rows), *options).seconds
            folder = shop.empty_folder()
            theirs = seconds(list, (urlretrieve(url, folder / Path(url).name) for url in urls))
            yield f"`download`, {count:,} photos", ours, "a loop of `urlretrieve`", theirs
        server.shutdown()


def reviews(shop):
    model, jpeg = shop.model("bark-tiny"), encoded(shop, 240, 320)
    for count in COUNTS:
        take(roll := shop.empty_folder(), jpeg, range(count * PHOTOS_OF_A_TREE))
        shop.barkid("survey", roll, "-m", model, "-o", sheet := roll.with_suffix(".xlsx"))
        call = [sys.executable, "-m", "barkid", "review", sheet, "--no-browser"]
        start = time.perf_counter()
        with subprocess.Popen(call, stdout=subprocess.PIPE) as process:
            address, taken = process.stdout.readline(), time.perf_counter() - start
            process.terminate()
        if not address:
            raise subprocess.CalledProcessError(process.returncode, call)
        yield f"`review` of {count:,} trees, until it serves", taken, "", ""
