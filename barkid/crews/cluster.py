"""Work on a Dask cluster. Its workers need no shared disk.

Files are first only named, as a network carries photos more slowly than a few workers get through them. Once a
worker lacks one, they all travel in the messages.
"""

import asyncio
import logging
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any, Generic

import attrs
import dask
import distributed

from barkid.crews.crew import Crew, Job, Pace, R, Runner, T, UnseenFileError
from barkid.errors import BarkidError, ClusterError
from barkid.parallel import Pool

log = logging.getLogger("barkid")

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = SILENCE_SECONDS = 120

_SECONDS_A_BUNDLE = 0.5
_BYTES_A_BUNDLE = 8_000_000
_BYTES_UNDER_WAY = 1_000_000_000
_BUNDLES_A_THREAD = 3
_LOOK_EVERY_SECONDS = 2


@attrs.define
class _Bundle(Generic[T, R]):
    """Tasks sent as one. `here` stands for the last, if it could not be sent."""

    tasks: list[T] = attrs.field(factory=list)
    readers: list[Callable[[bytes], R]] = attrs.field(factory=list)
    size: int = 0
    future: Any = None
    here: Callable[[], R] | None = None


class Cluster(Crew):
    """Dask itself reruns the tasks of a worker that dies."""

    def __init__(self, pool: Pool, address: str) -> None:
        super().__init__(pool)
        self._address = address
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

    def map(self, job: Job[T, R], tasks: Iterable[T]) -> Iterator[R]:
        # Unlike scattered data, the outcome of a task outlives the workers that hold it.
        packed = self._submit(bytes, job.packed(far=True))
        pace, remaining = Pace(_SECONDS_A_BUNDLE), iter(tasks)
        pending: deque[_Bundle[T, R]] = deque()
        try:
            for bundle in self._send(job, packed, remaining, pace):
                pending.append(bundle)
                while (
                    len(pending) > _BUNDLES_A_THREAD * self._count_threads()
                    or sum(each.size for each in pending) > _BYTES_UNDER_WAY
                ):
                    yield from self._receive(pending, pace)
            while pending:
                yield from self._receive(pending, pace)
        except UnseenFileError:
            log.info(
                "A worker cannot read the photos at their paths here, so they are sent over the network."
            )
            self._sends_files = True
            yield from self.map(job, chain(*(bundle.tasks for bundle in pending), remaining))

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _send(
        self, job: Job[T, R], packed: Any, remaining: Iterator[T], pace: Pace
    ) -> Iterator[_Bundle[T, R]]:
        while True:
            bundle, messages = _Bundle[T, R](), []
            for task in remaining:
                bundle.tasks.append(task)
                if (sent := job.message(task, far=True, whole=self._sends_files)) is None:
                    bundle.here = partial(job.run, task)
                    break
                messages.append(sent[0])
                bundle.readers.append(sent[1])
                bundle.size += len(sent[0])
                if len(messages) >= pace.tasks or bundle.size >= _BYTES_A_BUNDLE:
                    break
            if messages:
                bundle.future = self._submit(work, packed, messages)
            elif not bundle.here:
                return
            yield bundle

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        large = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # photos are meant to be in it
        with self._reporting(), dask.config.set(large):
            return self._client.submit(function, *arguments, pure=False)

    def _receive(self, pending: deque[_Bundle[T, R]], pace: Pace) -> Iterator[R]:
        """The oldest bundle's results. If it fails, it stays pending."""
        if (bundle := pending[0]).future:
            replies, seconds = self._result(bundle.future)
            if replies is None:
                raise UnseenFileError
            pace.note(len(replies), seconds)
            yield from (read(reply) for read, reply in zip(bundle.readers, replies, strict=True))
        if bundle.here:
            yield bundle.here()
        pending.popleft()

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
        except (BarkidError, MemoryError):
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


_opening = threading.Lock()


def work(job: bytes, messages: list[bytes]) -> tuple[list[bytes] | None, float]:
    """On a worker: the replies, or None if it lacks a file, and the seconds that they took."""
    try:
        with _opening:
            runner = _opened(job)
        start = time.perf_counter()
        return [runner(message) for message in messages], time.perf_counter() - start
    except UnseenFileError:  # raised, it would fill the worker's log with tracebacks
        return None, 0.0
    except BarkidError as error:
        log.debug("A task failed.", exc_info=True)
        failure = type(error)(*error.args)  # without its cause, a plugin's exception that may not pickle
    raise failure


@lru_cache(4)
def _opened(job: bytes) -> Runner:
    return pickle.loads(job)
