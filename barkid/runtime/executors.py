"""Where photos are worked on. Work and its tasks must pickle, and so must its results, which hold no photo."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from barkid.runtime.pool import Pool

_LARGEST_BATCH = 64


class Executor:
    """Works on this process's threads. Its subclasses send work to other processes, or other machines."""

    def __init__(self, pool: Pool | None = None) -> None:
        self.pool = pool or Pool()

    def map[T, R](self, work: Callable[[T], R], tasks: Iterable[T], count: int = 0) -> Iterator[R]:
        """Each task's result, in order. Only a few are read ahead. `count` is their number, if it is known."""
        return self.pool.map(work, tasks)

    def run[T, R](self, work: Callable[[T], R], task: T) -> R:
        """One task's result, for callers that bring their own threads."""
        return work(task)

    def close(self) -> None:
        """Let the workers go."""


class BatchSizer:
    """How many tasks to send at once, so that sending costs little and no worker is left with a long tail."""

    def __init__(self, seconds: float, count: int = 0) -> None:
        self._seconds, self.size, self.to_come = seconds, 1, count

    def note(self, tasks: int, seconds: float) -> None:
        """So many tasks took so long."""
        self.size = max(1, min(int(tasks * self._seconds / max(seconds, 1e-6)), 2 * tasks, _LARGEST_BATCH))

    def batches[T](self, tasks: Iterable[T], workers: int) -> Iterator[list[T]]:
        """The last ones shrink, so that all workers finish together. None waits long for a slow input."""
        remaining = iter(tasks)
        while True:
            size = min(self.size, self.to_come // (2 * workers) + 1) if self.to_come > 0 else self.size
            batch, deadline = [], time.monotonic() + self._seconds
            for task in islice(remaining, size):
                batch.append(task)
                if time.monotonic() > deadline:
                    break
            if not batch:
                return
            self.to_come -= len(batch)
            yield batch
