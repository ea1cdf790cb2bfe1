"""What runs in a worker process."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

_work: Callable[[Any], Any]


def start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    for output in (1, 2):  # what fails here is redone in the parent, where it is reported
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """loky leaves its workers waiting when their parent is killed."""
    import psutil

    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    finally:
        os._exit(1)


def run(work: bytes | None, tasks: bytes) -> list[Any]:
    """Without `work`, the last that it was given."""
    global _work
    if work:
        _work = pickle.loads(work)
    return [_work(task) for task in pickle.loads(tasks)]
