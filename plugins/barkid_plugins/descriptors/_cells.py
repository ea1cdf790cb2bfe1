"""Cells pooled from a picture at several scales, and windows of those cells.

The scales lie end to end in the same arrays, so that most steps are one call for all of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from barkid import Array, Mask

_PIXELS_A_BAND = 14_000


def trimmed(pixels: Array, cell: int) -> Array:
    """The middle of a picture, a whole number of cells high and wide."""
    (rows, top), (columns, left) = divmod(pixels.shape[0], cell), divmod(pixels.shape[1], cell)
    return pixels[top // 2 : top // 2 + rows * cell, left // 2 : left // 2 + columns * cell]


class Grid:
    """Square tiles over each level's trimmed picture, numbered level by level and row by row.

    A cell is centred on the lower right corner of the tile of its number. Those on a level's edge are never read.
    Windows are `span` cells a side and `step` cells apart, and kept where their centre is in the level's mask.
    For each of them, `firsts` has its first cell, `levels` its level, and `positions` its centre.
    """

    def __init__(self, masks: Sequence[Mask], cell: int, span: int, step: int) -> None:
        self._cell, self._span = cell, span
        self._shapes = [(mask.shape[0] // cell, mask.shape[1] // cell) for mask in masks]
        *self._starts, self.size = accumulate((rows * columns for rows, columns in self._shapes), initial=0)
        firsts, xs, ys = [], [], []
        for mask, (rows, columns), start in zip(masks, self._shapes, self._starts, strict=True):
            top, left = (side % cell // 2 + cell * (span + 1) / 2 for side in mask.shape)
            centres = mask[int(top) :: cell, int(left) :: cell]
            down, across = np.nonzero(centres[: rows - span : step, : columns - span : step])
            firsts.append(start + step * columns * down + step * across)
            xs.append((left + cell * step * across) / mask.shape[1])
            ys.append((top + cell * step * down) / mask.shape[0])
        self.firsts = np.concatenate(firsts)
        self.levels = np.arange(len(masks)).repeat([len(each) for each in firsts])
        self.positions = np.concatenate(xs + ys, dtype=np.float32).reshape(2, -1).T

    def pooled(
        self, channels: Iterable[Sequence[Array]], expand: Callable[[Array, Array], None], depth: int
    ) -> Array:
        """Each cell's means under a tent two cells wide: (depth, cells).

        `channels` has each level's trimmed planes. `expand(given, planes)` fills `depth` planes from them, pixel
        by pixel. It gets a band at a time, as whole planes would not fit in the processor's cache.
        """
        tiles, area = self._tiled(channels), self._cell**2
        corners = np.empty((depth, 4, self.size), dtype=np.float32)
        step = max(1, _PIXELS_A_BAND // area)
        for first in range(0, self.size, step):
            given = np.ascontiguousarray(tiles[..., first : first + step])
            planes = np.empty((depth, *given.shape[1:]), dtype=np.float32)
            expand(given, planes)
            np.matmul(_tents(self._cell), planes, out=corners[..., first : first + step])
        above, below = (corners[:, ::2, :-1] + corners[:, 1::2, 1:]).swapaxes(0, 1)
        cells = np.zeros((depth, self.size), dtype=np.float32)
        for (rows, columns), start in zip(self._shapes, self._starts, strict=True):
            end = start + (rows - 1) * columns - 1
            np.add(above[:, start:end], below[:, start + columns : end + columns], out=cells[:, start:end])
        return cells

    def maps(self, cells: Array) -> Iterator[Array]:
        """Views of an array with a row for each cell, as (rows, columns, …) for each level, less its edge."""
        for (rows, columns), start in zip(self._shapes, self._starts, strict=True):
            yield cells[start : start + rows * columns].reshape(rows, columns, -1)[:-1, :-1]

    def offsets(self) -> Array:
        """From a window's first cell to each of its cells: (levels, span, span)."""
        steps = np.arange(self._span)
        return np.multiply.outer([columns for _, columns in self._shapes], steps)[..., None] + steps

    def windows(self, cells: Array, offsets: Array, layouts: Array) -> Array:
        """Each window's rows of `cells`, end to end, in the order of its layout among `offsets`."""
        chosen = offsets.reshape(-1, self._span**2).take(layouts, axis=0)
        chosen += self.firsts[:, None]
        return cells.take(chosen, axis=0).reshape(-1, self._span**2 * cells.shape[1])

    def _tiled(self, channels: Iterable[Sequence[Array]]) -> Array:
        """(channels, a tile's pixels, tiles), in which pooling is one matrix product."""
        cell, tiles = self._cell, None
        for planes, (rows, columns), start in zip(channels, self._shapes, self._starts, strict=True):
            if tiles is None:
                tiles = np.empty((len(planes), cell, cell, self.size), dtype=np.float32)
            level = tiles[..., start : start + rows * columns].reshape(-1, cell, cell, rows, columns)
            for at, plane in enumerate(planes):
                level[at] = plane.reshape(rows, cell, columns, cell).transpose(1, 3, 0, 2)
        assert tiles is not None
        return tiles.reshape(-1, cell**2, self.size)


@cache
def _tents(cell: int) -> Array:
    """The weight of a tile's pixels in the cells at its lower right, lower left, upper right and upper left."""
    rising = (np.arange(cell, dtype=np.float32) + 0.5) / cell**2
    slopes = np.stack([rising, rising[::-1]])
    return np.kron(slopes, slopes)
