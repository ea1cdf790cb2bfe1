"""Work across photos on threads, with results in the order of the input."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import attrs

from barkid.errors import BarkidError

Progress = Callable[[str, int, int | None], None]
"""Called with the task, the number of items done, and the total (None while it is not known)."""

ONE_THREAD_EACH = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}
"""Photos run side by side, so more threads inside each would only fight over the cores."""


_blas_users, _blas_limit, _blas_lock = 0, ExitStack(), threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Until the last caller is done. With more, sums round differently from a worker's, and cores are fought over."""
    global _blas_users
    from threadpoolctl import threadpool_info, threadpool_limits

    with _blas_lock:
        if any(each["user_api"] == "blas" and each["num_threads"] > 1 for each in threadpool_info()):
            limit = _on_a_passing_thread(lambda: threadpool_limits(1, "blas"))
            _blas_limit.callback(_on_a_passing_thread, limit.restore_original_limits)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock, suppress(RuntimeError):  # Python starts no thread on its way out
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def _on_a_passing_thread[R](work: Callable[[], R]) -> R:
    """While the thread that set a limit lives, threadpoolctl lets no other lift it."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def keep_freed_memory() -> None:
    """Once a block this large has been freed, glibc keeps that much free memory for the next photo.

    Otherwise each photo's arrays go back to the system and are faulted in anew, which takes a fifth of the time.
    """
    bytes(24 << 20)


def all_cores() -> int:
    """The number of cores that this process may use."""
    return os.process_cpu_count() or 1


def in_order[R](started: Iterable[Callable[[], R]], ahead: Callable[[], int]) -> Iterator[R]:
    """The ordered map behind every executor. `started` starts work, and gives what waits for its result."""
    pending: deque[Callable[[], R]] = deque()
    for wait in started:
        pending.append(wait)
        while len(pending) > ahead():
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()


@attrs.frozen
class Pool:
    """How many threads to use, and whom to tell about progress."""

    workers: int = attrs.field(default=1, validator=attrs.validators.ge(1))
    progress: Progress | None = None

    @classmethod
    def of(cls, workers: int | None, progress: Progress | None = None) -> Pool:
        """From what a user gave, where None stands for all cores."""
        if workers is not None and workers < 1:
            raise BarkidError(f"workers must be at least 1, not {workers}.")
        return cls(workers or all_cores(), progress)

    def map[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `map`. It reads only a few items ahead, so memory stays flat on any input."""
        if self.workers == 1:
            yield from map(work, items)
            return
        threads = ThreadPoolExecutor(self.workers, thread_name_prefix="barkid")
        try:
            yield from in_order(
                (threads.submit(work, item).result for item in items), lambda: 2 * self.workers
            )
        finally:
            threads.shutdown(cancel_futures=True)

    def track[T](self, task: str, items: Iterable[T], total: int | None) -> Iterator[T]:
        """Pass `items` through, and report each one."""
        for done, item in enumerate(items, 1):
            if self.progress:
                self.progress(task, done, total)
            yield item
