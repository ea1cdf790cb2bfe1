"""A component that downloads or prepares something logs its progress, as it is given no callback."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def relaying_progress(progress: Callable[[str, int, int | None], None]) -> Iterator[None]:
    """Call `progress` with the arguments of each record of the logger `barkid.progress`: task, done and total."""

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            progress(*record.args)  # type: ignore[misc]

    logger, relay = logging.getLogger("barkid.progress"), Relay()
    level, logger.propagate = logger.level, False
    logger.setLevel(logging.DEBUG)
    logger.addHandler(relay)
    try:
        yield
    finally:
        logger.removeHandler(relay)
        logger.setLevel(level)
        logger.propagate = not logger.handlers
