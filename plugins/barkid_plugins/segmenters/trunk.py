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
_IDENTITY = np.eye(4)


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
        powers = _powers(_cells(image))
        edges, evidence = _find_edges(powers, _MIDDLE)
        if (seed := _likeliest_seed(powers)) != _MIDDLE:
            other_edges, other_evidence = _find_edges(powers, seed)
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
def _lines() -> tuple[Array, Array]:
    """Every candidate for a left edge, as its column in each row: (lines, rows). The first is no edge.

    Also the same as places in a flattened array of running sums along rows: (rows, lines).
    """
    middles, slants = np.meshgrid(np.arange(-4, _COLUMNS * 5 // 8), np.linspace(-24, 24, 17))
    lines = middles.reshape(-1, 1) + slants.reshape(-1, 1) * np.linspace(-0.5, 0.5, _ROWS)
    lines = np.vstack([np.zeros(_ROWS), lines]).round().clip(0, _COLUMNS).astype(np.intp)
    return lines, np.ascontiguousarray((lines + np.arange(_ROWS) * (_COLUMNS + 1)).T)


def _powers(cells: Array) -> Array:
    """The products of each pair among a cell's values and 1: (25, cells). A Gaussian's fit and its log-density
    are both linear in them, so each is one matrix product for any number of parts."""
    values = np.vstack([cells.reshape(len(cells), -1), np.ones(_ROWS * _COLUMNS)])
    return (values[:, None] * values).reshape(-1, values.shape[1])


def _gaussians(powers: Array, parts: Mask) -> tuple[Array, Array]:
    """The mean and the covariance of the cells in each part."""
    moments = (parts.reshape(len(parts), -1).astype(np.float64) @ powers.T).reshape(len(parts), 5, 5)
    moments /= moments[:, -1:, -1:]
    means = moments[:, -1, :-1]
    return means, moments[:, :-1, :-1] - means[:, None] * means[..., None] + _NOISE


def _log_odds(powers: Array, parts: Mask) -> Array:
    """Of every cell, for the Gaussian of each later part against that of the first: (parts − 1, rows, columns)."""
    means, covariances = _gaussians(powers, parts)
    centring = np.empty((len(parts), 4, 5))
    centring[..., :-1], centring[..., -1] = _IDENTITY, -means
    forms = centring.mT @ np.linalg.solve(covariances, centring)
    forms[:, -1, -1] += np.log(np.linalg.det(covariances))
    return (0.5 * (forms[0] - forms[1:]).reshape(len(parts) - 1, -1) @ powers).reshape(-1, _ROWS, _COLUMNS)


def _scenery(powers: Array, parts: Mask) -> Array:
    """How varied and how green each part is. Scenery tends to be more of both than bark."""
    means, covariances = _gaussians(powers, parts)
    return np.log(np.linalg.det(covariances)) + _GREEN_WEIGHT * means[:, _GREEN]


def _best_edges(odds: Array) -> Array:
    """For each map of `odds`, the line with the greatest sum on its left."""
    lines, places = _lines()
    sums = np.zeros((_ROWS, _COLUMNS + 1, len(odds)), dtype=np.float32)
    np.cumsum(odds.transpose(1, 2, 0), axis=1, out=sums[:, 1:])
    return lines[sums.reshape(-1, len(odds)).take(places, axis=0).sum(axis=0).argmax(axis=0)]


def _likeliest_seed(powers: Array) -> int:
    """The first column of the strip that is least like scenery: the middle one, unless another clearly is."""
    starts = _MIDDLE + np.arange(-14, 15, 7)
    across = np.arange(_COLUMNS) - starts[:, None, None]
    strips = ((across >= 0) & (across < _SEED_COLUMNS)).repeat(_ROWS, axis=1)
    return int(starts[(_scenery(powers, strips) - _MIDDLE_BONUS * (starts == _MIDDLE)).argmin()])


def _find_edges(powers: Array, seed: int) -> tuple[Array, Array]:
    """The left and the right edge, as a column for each row, and the evidence for each.

    The trunk grows from the strip that starts at the column `seed`.
    """
    # The right side is handled as the left side of the mirror image, so its edge counts from the right.
    columns = np.stack([np.arange(_COLUMNS), np.arange(_COLUMNS)[::-1]])[:, None]
    edges = np.repeat([[seed], [_COLUMNS - _SEED_COLUMNS - seed]], _ROWS, axis=1)
    parts = np.empty((3, _ROWS, _COLUMNS), dtype=bool)
    trunk, sides = parts[0], parts[1:]
    sides[:] = columns < _COLUMNS // 8
    for _ in range(_ROUNDS):
        np.all(columns >= edges[..., None], axis=0, out=trunk)
        if np.count_nonzero(trunk) < _ROWS * _SEED_COLUMNS:
            return edges, np.zeros(2)
        odds = _log_odds(powers, parts).astype(np.float32)
        odds[1] = odds[1, :, ::-1]
        edges = _best_edges(odds.clip(-_SUREST, _SUREST) - _DOUBT)
        np.less(columns, np.maximum(edges, 1)[..., None], out=sides)
    steps = np.array([_step(side, edge) for side, edge in zip(odds, edges, strict=True)])
    scenery = _scenery(powers, parts)
    return np.array([edges[0], _COLUMNS - edges[1]]), np.where(steps, steps + scenery[1:] - scenery[0], 0)


def _step(odds: Array, edge: Array) -> float:
    """How much the odds of being background rise across the edge; 0 if next to nothing lies beyond it."""
    rows = np.flatnonzero(edge >= _NARROWEST_SIDE)
    if len(rows) < _ROWS // 3:
        return 0.0
    across = (edge[rows, None] + np.arange(-_STRIP, _STRIP)).clip(0, _COLUMNS - 1)
    strips = odds[rows[:, None], across].clip(-2 * _SUREST, 2 * _SUREST)
    return float(strips[:, :_STRIP].mean() - strips[:, _STRIP:].mean())
