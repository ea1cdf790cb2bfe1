"""Work across photos on threads, with results in the order of the input."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import attrs

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int | None], None]
"""Called with the task, the number of items done, and the total (None while it is not known)."""


def all_cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@attrs.frozen
class Pool:
    """How many threads to use, and whom to tell about progress."""

    workers: int = attrs.field(default=1, validator=attrs.validators.ge(1))
    progress: Progress | None = None

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `map`. It reads only a few items ahead, so memory stays flat on any input."""
        if self.workers == 1:
            yield from map(work, items)
            return
        executor = ThreadPoolExecutor(self.workers, thread_name_prefix="barkid")
        pending: deque[Future[R]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(work, item))
                if len(pending) > 2 * self.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            executor.shutdown(cancel_futures=True)

    def track(self, task: str, items: Iterable[T], total: int | None) -> Iterator[T]:
        """Pass `items` through, and report each one."""
        for done, item in enumerate(items, 1):
            if self.progress:
                self.progress(task, done, total)
            yield item
