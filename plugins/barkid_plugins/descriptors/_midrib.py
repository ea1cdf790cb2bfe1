"""Find a leaf's base and apex on its outline, at whatever angle it lies."""

import numpy as np

from barkid import Array
from barkid_plugins.descriptors._outline import Outline

_SAMPLES = 256
_LIKING_FOR_LENGTH = 0.12
_NEARBY = 0.04  # of the outline


def base_and_apex(outline: Outline, stalk: complex | None) -> tuple[int, int]:
    """Their indices. The base is where the `stalk` joins; with none it is the blunter and heavier end."""
    points = outline.smoothed(1)
    pairs, costs = _mirror_axes(outline)
    if stalk is not None:
        base = int(np.abs(points - stalk).argmin())
        pairs, costs = np.vstack([pairs, pairs[:, ::-1]]), np.tile(costs, 2)
        apex = pairs[(costs + 3 * np.abs(points[pairs[:, 0]] - stalk) / outline.size).argmin(), 1]
        return base, _farthest_nearby(points, apex, points[base])
    ends = pairs[costs.argmin()]
    turning = outline.turning(max(1, 0.02 * outline.size)) * outline.size
    reach = np.abs(points[ends] - points.mean())
    sharpness = np.array([turning[_around(end, len(points))].max() for end in ends])
    base, apex = ends[np.argsort(reach / reach.sum() + sharpness / 225)]
    # A base is a point or a notch, which a mirror line only comes near.
    near = _around(base, len(points))
    bend = np.abs(outline.turning(max(1, 0.05 * outline.size)))[near]
    base = near[((bend + 1 / outline.size) * np.hanning(len(near))).argmax()]
    return int(base), _farthest_nearby(points, apex, points[base])


def _mirror_axes(outline: Outline) -> tuple[Array, Array]:
    """The two ends of each line of near symmetry, and how poor a midrib it would make."""
    smooth = outline.smoothed(0.015 * outline.size)
    walked = np.cumsum(np.abs(smooth - np.roll(smooth, 1)))
    halves = walked.searchsorted(np.arange(2 * _SAMPLES) * walked[-1] / (2 * _SAMPLES))
    points = smooth[halves[::2]] - smooth[halves[::2]].mean()
    spread = np.square(np.abs(points)).sum()
    # A mirror maps point k to point s - k, so one convolution scores every s and gives the mirror's angle.
    match = np.fft.ifft(np.fft.fft(points) ** 2) / spread
    asymmetry = np.sqrt(np.maximum(1 - np.abs(match), 0))
    elongation = (np.square(points).sum() / spread * np.exp(-1j * np.angle(match))).real
    best = np.flatnonzero((asymmetry <= np.roll(asymmetry, 1)) & (asymmetry <= np.roll(asymmetry, -1)))
    # Many leaves are as symmetric across as along, and then the midrib is the longer line.
    return halves.reshape(2, -1).T[best], (asymmetry - _LIKING_FOR_LENGTH * elongation)[best]


def _around(index: int, count: int) -> Array:
    reach = round(_NEARBY * count)
    return (index + np.arange(-reach, reach + 1)) % count


def _farthest_nearby(points: Array, index: int, origin: complex) -> int:
    near = _around(index, len(points))
    return int(near[np.abs(points[near] - origin).argmax()])
