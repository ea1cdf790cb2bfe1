"""Share long runs with more processes, as threads of small NumPy calls spend their time waiting for the GIL.

The processes are only ever a saving. This one works on while they start, and redoes whatever they fail at.

They are plain subprocesses because the libraries' pools fit badly: multiprocessing reruns the user's script,
and neither it nor loky can give each worker a model just once, or ends its workers when the parent is killed.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import length_hint
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from barkid.crews.crew import Crew, Job, Pace, R, T
from barkid.parallel import ONE_THREAD_EACH, Pool, all_cores

log = logging.getLogger("barkid")

START_AFTER_SECONDS, START_AFTER_TASKS = 0.4, 8
"""Of work in this process, done or in sight. Starting another costs about as much, so a short run starts none."""

_SECONDS_A_BUNDLE = 0.15


class Processes(Crew):
    """Each of the pool's threads but one hands its tasks to a process."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        # In a frozen app, or a host that embeds Python, sys.executable would start the app again.
        is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(
            sys, "frozen"
        )
        self._to_start = min(pool.workers, all_cores()) - 1 if is_python else 0
        self._started: list[_Process] = []
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        self._seconds, self._tasks = 0.0, 0
        self._lock = threading.Lock()

    def map(self, job: Job[T, R], tasks: Iterable[T]) -> Iterator[R]:
        if not (job.light and (self._to_start or self._started)):
            yield from super().map(job, tasks)
            return
        pace, remaining = Pace(_SECONDS_A_BUNDLE), iter(tasks)

        def next_bundle() -> list[T]:
            # The last ones shrink, so that all workers finish together.
            share = length_hint(remaining, sys.maxsize) // (2 * self.pool.workers) + 1
            return list(islice(remaining, min(pace.tasks, share)))

        def timed(bundle: Sequence[T]) -> list[R]:
            start = time.perf_counter()
            results = self._run(job, bundle, to_come=length_hint(remaining))
            pace.note(len(bundle), time.perf_counter() - start)
            return results

        for results in self.pool.map(timed, iter(next_bundle, [])):
            yield from results

    def run(self, job: Job[T, R], task: T) -> R:
        return self._run(job, [task])[0] if job.light else job.run(task)

    def close(self) -> None:
        with self._lock:
            self._to_start = 0
            for process in self._started:
                process.stop()

    def _run(self, job: Job[T, R], tasks: Sequence[T], to_come: int = 0) -> list[R]:
        with suppress(Empty):
            if (results := self._hand_over(self._idle.get_nowait(), job, tasks)) is not None:
                return results
        start = time.perf_counter()
        results = [job.run(task) for task in tasks]
        with self._lock:
            self._seconds += time.perf_counter() - start
            self._tasks += len(tasks)
            in_sight = self._seconds / self._tasks * to_come / 4  # the first tasks are the slowest by far
            if self._seconds + in_sight >= START_AFTER_SECONDS and self._tasks >= START_AFTER_TASKS:
                self._start(job)
        return results

    def _start(self, job: Job[Any, Any]) -> None:
        count, self._to_start = self._to_start, 0
        with suppress(OSError):
            for _ in range(count):
                self._started.append(process := _Process())
                threading.Thread(target=self._hand_over, args=(process, job, []), daemon=True).start()

    def _hand_over(self, process: "_Process", job: Job[T, R], tasks: Sequence[T]) -> list[R] | None:
        """The process is idle afterwards, unless it failed."""
        try:
            sent = [message for task in tasks if (message := job.message(task, far=False))]
            results = None
            if len(sent) == len(tasks):
                replies = process.ask(job, [message for message, _ in sent])
                results = [read(reply) for (_, read), reply in zip(sent, replies, strict=True)]
        except Exception:
            log.debug("A worker process is left out.", exc_info=True)
            process.stop()
            return None
        self._idle.put(process)
        return results


class _Process:
    """Runs `barkid.crews.worker`, which keeps the last job that it was given."""

    def __init__(self) -> None:
        self._job: Job[Any, Any] | None = None
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "barkid.crews.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # what fails there is redone here, where it is reported
            env=os.environ
            | ONE_THREAD_EACH
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent
        )

    def ask(self, job: Job[Any, Any], messages: list[bytes]) -> list[bytes]:
        assert self._child.stdin
        assert self._child.stdout
        pickle.dump((None if job is self._job else job.packed(far=False), messages), self._child.stdin)
        self._child.stdin.flush()
        self._job = job
        return pickle.load(self._child.stdout)

    def stop(self) -> None:
        with suppress(OSError), self._child:  # which closes its pipes and waits for it
            self._child.kill()
