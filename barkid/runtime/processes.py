"""Share long runs with loky's processes, as threads of small NumPy calls spend their time waiting for the GIL.

The processes are only ever a saving. This one works on while they start, and redoes whatever they fail at.
"""

import atexit
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from barkid.errors import PhotoError, PluginError
from barkid.recipes.registry import Registry
from barkid.runtime import transport, worker
from barkid.runtime.executors import BatchSizer, Executor
from barkid.runtime.pool import ONE_THREAD_EACH, Pool, all_cores

log = logging.getLogger("barkid")

START_AFTER_SECONDS, START_AFTER_TASKS = 0.4, 8
"""Of work in this process, done or in sight. Starting another costs about as much, so a short run starts none."""

_SECONDS_A_BATCH = 0.15


class ProcessExecutor(Executor):
    """Each of the pool's threads but one hands its tasks to a process.

    A process has a loky executor of its own: so it is sent a model only once, and its death breaks no other.
    """

    def __init__(self, pool: Pool, registry: Registry) -> None:
        super().__init__(pool)
        # In a frozen app, or a host that embeds Python, sys.executable would start the app again.
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        self._to_start = min(pool.workers, all_cores()) - 1 if is_python and not hasattr(sys, "frozen") else 0
        self._registry, self._packed = registry, lru_cache(1)(partial(_packed_if_light, registry))
        self._started: list[Any] = []
        self._idle: SimpleQueue[tuple[Any, bytes]] = SimpleQueue()  # each with the work that it has
        self._seconds, self._tasks = 0.0, 0
        self._lock = threading.Lock()

    def map[T, R](self, work: Callable[[T], R], tasks: Iterable[T], count: int = 0) -> Iterator[R]:
        sizer = BatchSizer(_SECONDS_A_BATCH, count)

        def timed(batch: Sequence[T]) -> list[R]:
            start = time.perf_counter()
            results = self._run(work, batch, max(0, sizer.to_come))
            if self._started:
                sizer.note(len(batch), time.perf_counter() - start)
            return results

        for results in self.pool.map(timed, sizer.batches(tasks, self.pool.workers)):
            yield from results

    def run[T, R](self, work: Callable[[T], R], task: T) -> R:
        return self._run(work, [task], 0)[0]

    def close(self) -> None:
        with self._lock:
            atexit.unregister(self.close)
            self._to_start = 0
            for process in self._started:
                process.shutdown(kill_workers=True)

    def _run[T, R](self, work: Callable[[T], R], tasks: Sequence[T], to_come: int) -> list[R]:
        if not self._idle.empty() and (packed := self._packed(work)):
            with suppress(Empty):
                if results := self._hand_over(*self._idle.get_nowait(), packed, tasks):
                    return results
        start = time.perf_counter()
        results = [work(task) for task in tasks]
        with self._lock:
            self._seconds += time.perf_counter() - start
            self._tasks += len(tasks)
            in_sight = self._seconds / self._tasks * to_come / 4  # the first tasks are the slowest by far
            worth_it = self._seconds + in_sight >= START_AFTER_SECONDS and self._tasks >= START_AFTER_TASKS
            if worth_it and self._to_start and (packed := self._packed(work)):
                self._start(packed)
        return results

    def _start(self, packed: bytes) -> None:
        # Whole, as another thread may be importing it. A separate loky would take over this one's start method.
        import joblib

        atexit.register(self.close)  # an unread stream is closed too late for a process that is starting
        count, self._to_start = self._to_start, 0
        settings = ONE_THREAD_EACH | {"PYTHONSAFEPATH": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        with suppress(OSError, NotImplementedError):  # as where there are no semaphores
            for _ in range(count):
                process = joblib.externals.loky.ProcessPoolExecutor(
                    1, initializer=worker.start, initargs=(os.getpid(),), env=settings
                )
                self._started.append(process)
                threading.Thread(target=self._hand_over, args=(process, b"", packed, []), daemon=True).start()

    def _hand_over(self, process: Any, has: bytes, packed: bytes, tasks: Sequence[Any]) -> list[Any] | None:
        """The process is idle afterwards, unless it failed."""
        try:
            message = transport.pack(tasks, self._registry)
            results = process.submit(worker.run, None if packed is has else packed, message).result()
        except PhotoError:  # the work itself says so, here
            results = None
        except Exception:
            log.debug("A worker process is left out.", exc_info=True)
            return None
        self._idle.put((process, has if results is None else packed))
        return results


def _packed_if_light(registry: Registry, work: Callable[[Any], Any]) -> bytes | None:
    try:
        return transport.pack(work, registry)
    except PluginError as error:
        log.debug("Working on threads alone. %s", error)
        return None
