"""What the parts share: photos, clocks, commands and tables."""

import csv
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import attrs
import cv2
import numpy as np
import psutil

from barkid.runtime.pool import ONE_THREAD_EACH


@attrs.frozen
class Run:
    """`megabytes` adds up the peaks of the command and of each process that it started."""

    seconds: float
    megabytes: float
    printed: str


class Workshop:
    def __init__(self, data, folder):
        self.data, self.folder = data, folder
        self.phone = data / "phone-photo.jpg"
        self.manifest = data / "bark101" / "by-tree.csv"

    @cached_property
    def barks(self):
        return sorted((self.data / "bark101").rglob("*.jpg"))

    def picture(self, width, height):
        """The phone photo at this size."""
        photo = cv2.imread(self.phone, cv2.IMREAD_COLOR_RGB)
        return cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)

    def empty_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def write_manifest(self, name, rows):
        with (path := self.folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def model(self, recipe):
        """The file of a recipe trained on Bark-101."""
        if not (path := self.folder / f"{recipe}-101.barkid").exists():
            self.barkid("train", self.manifest, "-r", recipe, "-o", path)
        return path

    def barkid(self, *arguments, cache=None, **settings):
        """Run a command, by default with an empty cache."""
        return self.python(
            "-m", "barkid", *arguments, "-q", BARKID_CACHE=cache or self.empty_folder(), **settings
        )

    def python(self, *arguments, **settings):
        """As a user's shell would run it: with no thread counts set, and with bytecode, as pip installs it."""
        unset = {*ONE_THREAD_EACH, "PYTHONDONTWRITEBYTECODE"}
        environment = {key: value for key, value in os.environ.items() if key not in unset}
        environment |= {"PYTHONPYCACHEPREFIX": self.folder / "bytecode", **settings}
        environment.setdefault("BARKID_NETWORKS", self.folder / "networks")  # converted once, as for a user
        peaks, ended = {}, threading.Event()
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=output)
            threading.Thread(target=_watch, args=(process.pid, peaks, ended), daemon=True).start()
            status = process.wait()
            seconds = time.perf_counter() - start
            ended.set()
            if status:
                raise subprocess.CalledProcessError(status, process.args)
            output.seek(0)
            return Run(seconds, sum(peaks.values()), output.read())

    def compile_libraries(self):
        """So that no timed command is the first to import one."""
        self.barkid("evaluate", self.data / "barkvn", "-r", "lcolbp", "-r", "bark-tiny", "--folds=2")


def _watch(pid, peaks, ended):
    while not ended.wait(0.1):
        with suppress(psutil.Error, OSError):
            for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peaks[process.pid] = int(found[1]) * 1024 / 1e6


def quickest(*works, rounds=7):
    """The least time of each work, in seconds. They take turns, so that a busy spell falls on all alike."""
    timers = [timeit.Timer(work) for work in works]
    for work in works:
        work()
    calls = [max(1, int(0.05 / timer.timeit(1))) for timer in timers]
    return np.min(
        [[timer.timeit(n) / n for timer, n in zip(timers, calls, strict=True)] for _ in range(rounds)], axis=0
    )


def figure(value):
    """To three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 0.1 else f"{value:.3f}"


def print_table(header, rows):
    """Each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(
            f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )
