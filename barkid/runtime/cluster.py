"""Work on a Dask cluster. Its workers need no shared disk.

Files are first only named, as a network carries photos more slowly than a few workers get through them. Once a
worker lacks one, they all travel in the messages.
"""

import asyncio
import copy
import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import dask
import distributed

from barkid.errors import BarkidError, ClusterError, PhotoError
from barkid.recipes.registry import Registry
from barkid.runtime.executors import BatchSizer, Executor
from barkid.runtime.pool import Pool, in_order
from barkid.runtime.transport import UnseenFileError, pack

log = logging.getLogger("barkid")

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = SILENCE_SECONDS = 120

_SECONDS_A_BATCH = 0.5
_BYTES_A_BATCH = 8_000_000
_BYTES_UNDER_WAY = 1_000_000_000
_BATCHES_A_THREAD = 3
_LOOK_EVERY_SECONDS = 2


class DaskExecutor(Executor):
    """Dask itself reruns the tasks of a worker that dies."""

    def __init__(self, pool: Pool, registry: Registry, address: str) -> None:
        super().__init__(pool)
        self._address, self._pack = address, partial(pack, registry=registry, remote=True)
        try:
            with ThreadPoolExecutor(1) as thread:  # as this one may already run an event loop
                thread.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_SECONDS)).result()
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, and give "
                "the address that it prints after `Scheduler at`, not a worker's or the dashboard's."
            ) from error
        self._threads, self._counted = 0, -float("inf")
        self._sends_files = False

    def map[T, R](self, work: Callable[[T], R], tasks: Iterable[T], count: int = 0) -> Iterator[R]:
        # Unlike scattered data, the outcome of a task outlives the workers that hold it.
        packed, sizer, largest = self._submit(bytes, self._pack(work)), BatchSizer(_SECONDS_A_BATCH), 1

        def start(batch: list[T]) -> Callable[[], list[R]]:
            nonlocal largest
            try:
                message = self._pack(batch, with_files=self._sends_files)
            except PhotoError:  # the work itself says so, as it would anywhere
                return lambda: [work(task) for task in batch]
            largest = max(largest, len(message))
            return partial(finish, batch, self._submit(_run, packed, message), len(message))

        def finish(batch: list[T], future: Any, size: int) -> list[R]:
            results, seconds = self._result(future)
            if results is None:
                if not self._sends_files:
                    log.info(
                        "A worker cannot read the photos at their paths here, so they are sent over the network."
                    )
                self._sends_files, sizer.size = True, 1
                return list(chain.from_iterable(in_order((start([task]) for task in batch), ahead)))
            sizer.note(len(batch), max(seconds, _SECONDS_A_BATCH * size / _BYTES_A_BATCH))
            return pickle.loads(results)

        def ahead() -> int:
            return min(_BATCHES_A_THREAD * self._count_threads(), _BYTES_UNDER_WAY // largest)

        yield from chain.from_iterable(in_order(map(start, sizer.batches(tasks, 1)), ahead))

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        large = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # photos are meant to be in it
        with self._reporting(), dask.config.set(large):
            return self._client.submit(function, *arguments, pure=False)

    def _result(self, future: Any) -> Any:
        while True:
            with self._reporting():
                with suppress(TimeoutError):
                    future.exception(timeout=_LOOK_EVERY_SECONDS)  # waits, and fetches no result
                if future.done():
                    return future.result(timeout=SILENCE_SECONDS)
            self._count_threads()

    def _count_threads(self) -> int:
        """The cluster's, which can change at any time. It waits a while for a worker if there is none."""
        start = time.monotonic()
        if start - self._counted < _LOOK_EVERY_SECONDS:
            return self._threads
        with self._reporting():
            while not (threads := sum(self._client.nthreads(callback_timeout=SILENCE_SECONDS).values())):
                if time.monotonic() - start > WAIT_FOR_WORKERS_SECONDS:
                    raise ClusterError(
                        f"The cluster at {self._address} has had no worker for {WAIT_FOR_WORKERS_SECONDS} "
                        f"seconds. Start some with `dask worker {self._address}`."
                    )
                log.info("Waiting for a worker to join %s.", self._address)
                time.sleep(_LOOK_EVERY_SECONDS)
        self._threads, self._counted = threads, time.monotonic()
        return threads

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except BarkidError, MemoryError:
            raise
        except distributed.KilledWorker as error:
            raise ClusterError(
                f"Several workers of {self._address} died on the same photos. Give them more memory."
            ) from error
        except Exception as error:
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise ClusterError(
                    f"The scheduler at {self._address} has stopped, or does not answer. Start it, and rerun."
                ) from error
            detail = " ".join(str(error).split())
            raise ClusterError(
                f"The cluster at {self._address} failed ({type(error).__name__}: {detail}). Check that each "
                "machine has this barkid and these plugins."
            ) from error


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that listens and is no scheduler's."""
    connection = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=connection) as other:
        if (kind := (await other.identity())["type"]) != "Scheduler":
            raise ConnectionError(f"it is a {kind}")


_opening, _opened = threading.Lock(), lru_cache(4)(pickle.loads)


def _run(packed: bytes, tasks: bytes) -> tuple[bytes | None, float]:
    """On a worker: the results, or None if it lacks a file, and the seconds that they took."""
    try:
        with _opening:
            work = _opened(packed)
        start = time.perf_counter()
        return pickle.dumps([work(task) for task in pickle.loads(tasks)]), time.perf_counter() - start
    except UnseenFileError:  # raised, it would fill the worker's log with tracebacks
        return None, 0.0
    except BarkidError as error:
        log.debug("A task failed.", exc_info=True)
        failure = copy.copy(error)  # without its cause, a plugin's exception that may not pickle
    raise failure
