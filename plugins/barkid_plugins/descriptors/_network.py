"""What the `deep` descriptor asks of a network, whichever library runs it."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Protocol

import attrs

from barkid import Array, State

CONVOLUTION_STRIDE = 32


@attrs.frozen
class Intake:
    """How a network takes a photo: as (pixel / 255 − mean) / spread, in whole patches or at one size."""

    mean: Array
    spread: Array
    patch: int
    size: tuple[int, int] | None = None
    """Height and width."""


class Network(Protocol):
    """Loaded, and safe for threads to share."""

    intake: Intake
    depth: int
    batches: bool

    def bundle(self, digest: str) -> tuple[str, State]:
        """The digest under which a model file holds it, and arrays: the very same ones each time."""

    def forward(self, pixels: Array, layers: Collection[int]) -> list[dict[int, Array]]:
        """For each of (photos, height, width, 3), by layer: (tokens, channels) or (channels, rows, columns)."""


def report_progress(task: str, done: int, total: int | None) -> None:
    logging.getLogger("barkid.progress").debug("%s: %s of %s", task, done, total)


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Hold back a library's log for a while. These ones write to standard error by themselves."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
