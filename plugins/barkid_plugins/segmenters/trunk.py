from functools import cache

import attrs
import cv2
import numpy as np
from attrs.validators import ge, le

from barkid import Array, Image, Mask, Segmenter

_ROWS, _COLUMNS = 32, 64
_SEED_COLUMNS = 8
_MIDDLE, _MIDDLE_BONUS = (_COLUMNS - _SEED_COLUMNS) // 2, 2.0
_NARROWEST_SIDE = 2
_STRIP = 3
_ROUNDS = 3
_SUREST = 4.0
_DOUBT = (
    0.25  # a cell that could be either goes to the trunk, so an edge that is not there stays at the frame
)
_SMALLEST_PHOTO = 32

# Differences smaller than these say nothing: log lightness, green, blue, log contrast.
_NOISE = np.diag(np.square([0.12, 0.015, 0.03, 0.2]))
# Added to red, green, blue and contrast before the logarithm, to quieten the noise near 0.
_DARKNESS = np.array([20, 20, 20, 2], np.float32)[:, None, None]
_GREEN, _GREEN_WEIGHT = 1, 20


@attrs.frozen(kw_only=True)
class Trunk(Segmenter):
    """The upright trunk near the middle of a field photo. A photo that is all bark is left whole.

    The photo is split into trunk, left and right by two straight edges, each with its own slant. Each
    part's colour and contrast are modelled by a Gaussian, and models and edges are fitted in turn. A side is
    dropped only on enough evidence: that the change at its edge is abrupt, which shading is not, and that it
    is more varied or greener than the trunk.

    Args:
        evidence: how clear an edge must be for its side to be dropped. Higher leaves more photos whole.
        margin: the share of the trunk's width to give up at each edge, as trunks are never quite straight.
    """

    evidence: float = attrs.field(default=7.0, validator=[ge(0), le(100)])
    margin: float = attrs.field(default=0.04, validator=[ge(0), le(0.4)])

    def segment(self, image: Image) -> Mask:
        height, width = image.shape[:2]
        whole = np.ones((height, width), dtype=bool)
        if min(height, width) < _SMALLEST_PHOTO:
            return whole
        cells = _cells(image)
        edges, evidence = _find_edges(cells, _MIDDLE)
        if (seed := _likeliest_seed(cells)) != _MIDDLE:
            other_edges, other_evidence = _find_edges(cells, seed)
            if other_evidence.min() > max(evidence.min(), 1.5 * self.evidence):
                edges, evidence = other_edges, other_evidence
        if evidence.max() <= self.evidence:
            return whole
        clear = evidence > self.evidence * 2 / 3  # one edge makes a second likelier
        edges = np.where(clear[:, None], edges, [[0], [_COLUMNS]])
        edges = edges + self.margin * (edges[::-1] - edges) * clear[:, None]
        rows = (np.arange(height) + 0.5) / height * _ROWS - 0.5
        left, right = (np.interp(rows, np.arange(_ROWS), edge) * width / _COLUMNS for edge in edges)
        columns = np.arange(width, dtype=np.float32) + 0.5
        return (columns >= left[:, None].astype(np.float32)) & (columns <= right[:, None].astype(np.float32))


def _cells(image: Image) -> Array:
    """Log lightness, two chromaticities and log contrast on a coarse grid: (4, rows, columns)."""
    fine = cv2.resize(image, (4 * _COLUMNS, 8 * _ROWS), interpolation=cv2.INTER_LINEAR)
    detail = cv2.convertScaleAbs(cv2.Laplacian(cv2.cvtColor(fine, cv2.COLOR_RGB2GRAY), cv2.CV_16S))
    stacked = cv2.merge([fine, detail])
    for _ in range(2):  # halving is much quicker than any other factor
        stacked = cv2.resize(stacked, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    means = (stacked[::2].astype(np.float32) + stacked[1::2]) / 2
    red, green, blue, contrast = np.log(np.moveaxis(means, 2, 0) + _DARKNESS)
    light = (red + green + blue) / 3
    return np.stack([light, green - (red + blue) / 2, blue - red, contrast - light / 2])


@cache
def _lines() -> Array:
    """Every candidate for a left edge, as its column in each row: (lines, rows). The first is no edge."""
    middles, slants = np.meshgrid(np.arange(-4, _COLUMNS * 5 // 8), np.linspace(-24, 24, 17))
    lines = middles.reshape(-1, 1) + slants.reshape(-1, 1) * np.linspace(-0.5, 0.5, _ROWS)
    return np.vstack([np.zeros(_ROWS), lines]).round().clip(0, _COLUMNS).astype(np.intp)


def _within(cells: Array, part: Mask) -> Array:
    return cells.reshape(len(cells), -1).compress(part.ravel(), axis=1)


def _gaussian(chosen: Array) -> tuple[Array, Array]:
    mean = chosen.mean(axis=1)
    centred = chosen - mean[:, None]
    return mean, centred @ centred.T / chosen.shape[1] + _NOISE


def _log_likelihood(cells: Array, part: Mask) -> Array:
    """Of every cell, under the Gaussian of the cells in `part`."""
    mean, covariance = _gaussian(_within(cells, part))
    centred = cells.reshape(len(cells), -1) - mean[:, None]
    distances = (np.linalg.inv(covariance).astype(np.float32) @ centred * centred).sum(axis=0)
    return -0.5 * (distances + np.float32(np.log(np.linalg.det(covariance)))).reshape(part.shape)


def _best_edge(odds: Array) -> Array:
    """The line with the greatest sum of `odds` on its left."""
    sums = np.zeros((_ROWS, _COLUMNS + 1), dtype=np.float32)
    np.cumsum(odds, axis=1, out=sums[:, 1:])
    totals = sums.take(_lines() + np.arange(_ROWS) * (_COLUMNS + 1)).sum(axis=1)
    return np.asarray(_lines()[totals.argmax()])


def _likeliest_seed(cells: Array) -> int:
    """The first column of the strip that is least like scenery: the middle one, unless another clearly is."""
    starts = _MIDDLE + np.arange(-14, 15, 7)
    scenery = np.array(
        [_scenery(cells[..., start : start + _SEED_COLUMNS].reshape(len(cells), -1)) for start in starts]
    )
    return int(starts[(scenery - _MIDDLE_BONUS * (starts == _MIDDLE)).argmin()])


def _find_edges(cells: Array, seed: int) -> tuple[Array, Array]:
    """The left and the right edge, as a column for each row, and the evidence for each.

    The trunk grows from the strip that starts at the column `seed`.
    """
    columns = np.arange(_COLUMNS)
    # The right side is handled as the left side of the mirror image, so its edge counts from the right.
    mirrors = (slice(None), slice(None, None, -1))
    edges = np.repeat([[seed], [_COLUMNS - _SEED_COLUMNS - seed]], _ROWS, axis=1)
    sides = [np.broadcast_to(columns[mirror] < _COLUMNS // 8, (_ROWS, _COLUMNS)) for mirror in mirrors]
    for _ in range(_ROUNDS):
        trunk = (columns >= edges[0, :, None]) & (columns[::-1] >= edges[1, :, None])
        if np.count_nonzero(trunk) < _ROWS * _SEED_COLUMNS:
            return edges, np.zeros(2)
        as_trunk = _log_likelihood(cells, trunk)
        odds = [
            (_log_likelihood(cells, side) - as_trunk)[:, mirror]
            for side, mirror in zip(sides, mirrors, strict=True)
        ]
        edges = np.array([_best_edge(side.clip(-_SUREST, _SUREST) - _DOUBT) for side in odds])
        sides = [
            columns[mirror] < np.maximum(edge, 1)[:, None]
            for edge, mirror in zip(edges, mirrors, strict=True)
        ]
    evidence = [_step(side, edge) for side, edge in zip(odds, edges, strict=True)]
    evidence = [
        step and step + _scenery(_within(cells, side)) - _scenery(_within(cells, trunk))
        for step, side in zip(evidence, sides, strict=True)
    ]
    return np.array([edges[0], _COLUMNS - edges[1]]), np.array(evidence)


def _step(odds: Array, edge: Array) -> float:
    """How much the odds of being background rise across the edge; 0 if next to nothing lies beyond it."""
    rows = np.flatnonzero(edge >= _NARROWEST_SIDE)
    if len(rows) < _ROWS // 3:
        return 0.0
    across = (edge[rows, None] + np.arange(-_STRIP, _STRIP)).clip(0, _COLUMNS - 1)
    strips = odds[rows[:, None], across].clip(-2 * _SUREST, 2 * _SUREST)
    return float(strips[:, :_STRIP].mean() - strips[:, _STRIP:].mean())


def _scenery(chosen: Array) -> float:
    """How varied and how green these cells are. Scenery tends to be more of both than bark."""
    mean, covariance = _gaussian(chosen)
    return float(np.log(np.linalg.det(covariance)) + _GREEN_WEIGHT * mean[_GREEN])
