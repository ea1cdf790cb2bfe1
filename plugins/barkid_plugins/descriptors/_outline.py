"""The outline of a mask as a closed curve, for descriptors of shape."""

from functools import cached_property
from typing import Self

import attrs
import cv2
import numpy as np

from barkid import Array, Mask

POINTS = 2048
_SMALLEST_AREA = 16


@attrs.frozen(eq=False)
class Outline:
    """`points` are x + iy, about `step` pixels apart, and run so that convex parts curve positively."""

    points: Array
    step: float

    @classmethod
    def of(cls, mask: Mask) -> Self | None:
        """The outline of the largest region, holes filled, or None if there is none to speak of."""
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        largest = max(contours, key=cv2.contourArea, default=None)
        if largest is None or cv2.contourArea(largest) < _SMALLEST_AREA:
            return None
        pixels = largest[:, 0, 0] + 1j * largest[:, 0, 1]
        if cv2.contourArea(largest, oriented=True) < 0:
            pixels = pixels[::-1]
        # A staircase of pixels is longer on a slant, so it is smoothed before it is measured.
        pixels = (np.roll(pixels, 1) + 2 * pixels + np.roll(pixels, -1)) / 4
        closed = np.append(pixels, pixels[0])
        walked = np.append(0, np.cumsum(np.abs(np.diff(closed))))
        step = walked[-1] / POINTS
        return cls(np.interp(np.arange(POINTS) * step, walked, closed), step)

    @cached_property
    def _spectrum(self) -> Array:
        return np.fft.fft(self.points)

    def smoothed(self, sigma: float, derivative: int = 0) -> Array:
        """The points, or a derivative of them, after a Gaussian blur of `sigma` pixels along the curve."""
        frequency = 2 * np.pi * np.fft.fftfreq(len(self.points), self.step)
        gain = (1j * frequency) ** derivative * np.exp(-np.square(sigma * frequency) / 2)
        return np.fft.ifft(self._spectrum * gain)

    def turning(self, sigma: float) -> Array:
        """The curvature at that scale, in radians for each pixel of the unsmoothed curve."""
        velocity = self.smoothed(sigma, 1)
        return (velocity.conj() * self.smoothed(sigma, 2)).imag / np.maximum(np.abs(velocity) ** 2, 1e-3)

    @cached_property
    def hull(self) -> Array:
        """Which points are corners of the convex hull, in order."""
        xy = np.column_stack([self.points.real, self.points.imag]).astype(np.float32)
        return np.sort(cv2.convexHull(xy, returnPoints=False).ravel())

    @cached_property
    def size(self) -> float:
        """The square root of the hull's area: a length that teeth and lobes hardly change."""
        return max(1.0, area(self.points[self.hull]) ** 0.5)

    def hollows(self) -> tuple[Array, Array]:
        """For each point, its depth below the side of the hull that spans it, and that side's number."""
        side = (np.searchsorted(self.hull, np.arange(len(self.points)), side="right") - 1) % len(self.hull)
        corners = self.points[self.hull]
        direction = np.exp(1j * np.angle(np.roll(corners, -1) - corners))
        return np.abs(((self.points - corners[side]) / direction[side]).imag), side


def area(points: Array) -> float:
    return float(abs((points.conj() * np.roll(points, -1)).imag.sum()) / 2)


def perimeter(points: Array) -> float:
    return float(np.abs(np.roll(points, -1) - points).sum())
