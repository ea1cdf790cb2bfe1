"""The options that every long call takes."""

from typing import TypedDict

from barkid.files import StrPath
from barkid.runtime.pool import Progress


class RunOptions(TypedDict, total=False):
    """Only `seed` changes a result.

    Attributes:
        seed: of every random choice; 0 by default.
        workers: how many photos to work on at once; by default one for each core.
        scheduler: "processes" (the default), "threads", or the address of a Dask scheduler.
        cache: the cache's folder, or False for none; by default the user's own.
        progress: called with the task, the number of items done, and the total or None.
    """

    seed: int
    workers: int | None
    scheduler: str
    cache: bool | StrPath
    progress: Progress | None
