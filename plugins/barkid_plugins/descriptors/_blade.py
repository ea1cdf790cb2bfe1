"""Measure a leaf's blade, its two ends and its lobes. Angles are in degrees."""

import numpy as np

from barkid import Array
from barkid_plugins.descriptors._outline import Outline, area, perimeter

_STATIONS = (10, 25, 50, 75, 90)
_REACHES = {"tip": 0.04, "near": 0.12}
# A sinus is at least this deep, as a share of the leaf's size and of its own mouth.
_SINUS_DEPTH, _SINUS_STEEPNESS = 0.07, 0.17


def measure_blade(outline: Outline, base: int, apex: int) -> dict[str, float]:
    smooth = outline.smoothed(1)
    # From here on the base is at 0, and the apex on the positive real axis.
    points = (smooth - smooth[base]) * np.exp(-1j * np.angle(smooth[apex] - smooth[base]))
    length = max(1.0, np.ptp(points.real))
    points /= length
    heights = points.real - points.real.min()
    left, right = _flanks(heights, points.imag)
    widths = left - right
    widest = max(widths.max(), 1 / length)
    hull = points[outline.hull]
    return {
        "width_over_length": widest,
        # The middle of the widest stretch is steadier than the one widest line.
        "widest_at": np.flatnonzero(widths >= 0.95 * widths.max()).mean() / 100,
        **{f"width_at_{station}": widths[station] / widest for station in _STATIONS},
        "fullness": area(points) / widest,
        "solidity": area(smooth) / outline.size**2,
        "convexity": perimeter(hull) / max(perimeter(points), 1 / length),
        "asymmetry": np.abs(left + right).mean() / widest,
        "base_angle": np.degrees(np.arctan2(left[25], 0.25) - np.arctan2(right[25], 0.25)),
        **_end("base", points, base),
        "base_depth": -points.real.min(),
        "apex_angle": np.degrees(np.arctan2(left[75], 0.25) - np.arctan2(right[75], 0.25)),
        **_end("apex", points, apex),
        **_lobes(outline, base),
    }


def _flanks(heights: Array, offsets: Array) -> tuple[Array, Array]:
    """How far the outline reaches to the left and to the right, at each hundredth of the length."""
    stations = np.rint(100 * heights).astype(int)
    left, right = np.full(101, -np.inf), np.full(101, np.inf)
    np.maximum.at(left, stations, offsets)
    np.minimum.at(right, stations, offsets)
    met = np.isfinite(left)
    return np.where(met, left, 0), np.where(met, right, 0)


def _end(name: str, points: Array, index: int) -> dict[str, float]:
    """The angle within the blade at one end, between the first points of the margin that lie so far off."""
    around = np.roll(points - points[index], -index)[1:]
    angles = {}
    for label, reach in _REACHES.items():
        beyond = around[np.abs(around) >= min(reach, np.abs(around).max())]
        angles[f"{name}_{label}_angle"] = np.degrees(np.angle(beyond[-1] * beyond[0].conj())) % 360
    return angles


def _lobes(outline: Outline, base: int) -> dict[str, float]:
    hollow, side = outline.hollows()
    depths = np.zeros(len(outline.hull))
    np.maximum.at(depths, side, hollow / outline.size)
    # The hollow round a heart-shaped base parts no lobes.
    depths[side[base]] = 0
    corners = outline.points[outline.hull]
    mouths = np.abs(np.roll(corners, -1) - corners) / outline.size
    sinuses = depths[depths > np.maximum(_SINUS_DEPTH, _SINUS_STEEPNESS * mouths)]
    return {
        "lobes": len(sinuses) + 1,
        "sinus_depth": sinuses.mean() if len(sinuses) else 0,
        "deepest_hollow": depths.max(),
    }
