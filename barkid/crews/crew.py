"""What every crew does, and what it asks of a job."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from barkid.parallel import Pool

T = TypeVar("T")
R = TypeVar("R")
T_contra = TypeVar("T_contra", contravariant=True)
R_co = TypeVar("R_co", covariant=True)

Runner = Callable[[bytes], bytes]
"""A job as a worker has it: from a task's message to its reply."""


class UnseenFileError(Exception):
    """From a runner: a message names a file that its machine does not have."""


class Job(Protocol[T_contra, R_co]):
    """The same work for each of many tasks. `far` tells that the worker may not see this machine's files."""

    @property
    def light(self) -> bool:
        """Whether a copy in each of this machine's processes is harmless."""

    def run(self, task: T_contra) -> R_co:
        """Do a task in this process."""

    def packed(self, far: bool) -> bytes:
        """A pickled `Runner`."""

    def message(
        self, task: T_contra, far: bool, whole: bool = False
    ) -> tuple[bytes, Callable[[bytes], R_co]] | None:
        """The task's message, and what reads the reply. None if it must be run in this process.

        A `whole` message holds the files that the task needs, and any other only names them.
        """


class Crew:
    """Works on this process's threads."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def map(self, job: Job[T, R], tasks: Iterable[T]) -> Iterator[R]:
        """Each task's result, in order. Only a few tasks are read ahead."""
        return self.pool.map(job.run, tasks)

    def run(self, job: Job[T, R], task: T) -> R:
        """One task's result, for callers that bring their own threads."""
        return job.run(task)

    def close(self) -> None:
        """Let the workers go."""


class Pace:
    """How many tasks to send at once, so that sending costs little and no worker is left with a long tail."""

    _MOST = 64

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.tasks = 1

    def note(self, tasks: int, seconds: float) -> None:
        """So many tasks took so long."""
        fitting = int(tasks * self._seconds / max(seconds, 1e-6))
        self.tasks = max(1, min(fitting, 2 * tasks, self._MOST))
