"""What `barkid identify` with `bark` costs each part of a Dask cluster, here all on loopback."""

import json
import resource
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import distributed
import psutil
from workshop import print_table

from barkid.runtime.pool import all_cores

PHONE_PHOTOS = 600


def report(shop):
    model = shop.model("bark")
    with ExitStack() as stack:

        def start(*arguments):
            local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            call = [sys.executable, "-m", "dask", *arguments, *local, f"--scheduler-file={contact}"]
            process = stack.enter_context(subprocess.Popen(call, stderr=subprocess.DEVNULL, cwd=shop.folder))
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        contact = shop.empty_folder() / "scheduler.json"
        scheduler = start("scheduler", "--port=0")
        workers = [start("worker", "--no-nanny", "--nthreads=1") for _ in range(all_cores())]
        with distributed.Client(scheduler_file=str(contact)) as client:
            client.wait_for_workers(len(workers))
        address = json.loads(contact.read_text())["address"]

        def spent():
            """Processor seconds so far: of the workers, of the scheduler, and of the commands that have ended."""
            ended = resource.getrusage(resource.RUSAGE_CHILDREN)
            return [
                *(sum(sum(each.cpu_times()[:2]) for each in part) for part in (workers, [scheduler])),
                sum(ended[:2]),
            ]

        def identify(photos):
            manifest, before = shop.write_manifest("listed", [{"path": photo} for photo in photos]), spent()
            run = shop.barkid("identify", "-m", model, manifest, "--format=jsonl", "--scheduler", address)
            return [run.seconds, *(after - earlier for after, earlier in zip(spent(), before, strict=True))]

        def row(name, photos):
            start_up, whole = identify(photos[:1]), identify(photos)
            kilobytes = sum(photo.stat().st_size for photo in photos) / len(photos) / 1000
            return (
                name,
                kilobytes,
                *(1000 * (b - a) / (len(photos) - 1) for a, b in zip(start_up, whole, strict=True)),
            )

        identify(shop.barks[:50])
        rows = []
        with chdir(shop.data):
            # /proc/self/cwd is another folder to the workers, which must therefore be sent the photos.
            for way, root in (("read by the workers", shop.data), ("sent", Path("/proc/self/cwd"))):
                for name, photos in (("224×224", shop.barks), ("phone", [shop.phone] * PHONE_PHOTOS)):
                    rows.append(
                        row(f"{name}, {way}", [root / photo.relative_to(shop.data) for photo in photos])
                    )
        print_table(
            [
                "photo",
                "kB",
                "ms, by the clock",
                "processor ms on a worker",
                "on the scheduler",
                "in the command",
            ],
            rows,
        )
