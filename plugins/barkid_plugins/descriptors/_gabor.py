"""Filter a picture with a bank of Gabor wavelets at 0° and 90°, averaged over their wavelengths."""

from functools import lru_cache

import cv2
import numpy as np

from barkid import Array

SPREAD = 0.5
"""The Gaussian envelope's standard deviation, in wavelengths. It is cut off at three of those."""


def reach(wavelength: float) -> int:
    return round(3 * SPREAD * wavelength)


def gabor_responses(grey: Array, wavelengths: tuple[float, ...]) -> Array:
    """The mean responses to upright and to level stripes, of shape (height, width, 2).

    The mean of the filtered pictures is the picture filtered by the mean wavelet, and the two directions
    travel as the real and the imaginary part of one inverse transform.
    """
    (height, width), border = grey.shape, reach(max(wavelengths))
    rows, columns = (cv2.getOptimalDFTSize(side + 2 * border) for side in grey.shape)
    padded = cv2.copyMakeBorder(
        grey, border, rows - height - border, border, columns - width - border, cv2.BORDER_REFLECT_101
    )
    spectrum = cv2.dft(padded.astype(np.float32), flags=cv2.DFT_COMPLEX_OUTPUT)
    spectrum.view(np.complex64)[..., 0] *= _gains(rows, columns, wavelengths)
    return cv2.idft(spectrum, dst=spectrum)[border : border + height, border : border + width]


@lru_cache(maxsize=4)
def _gains(rows: int, columns: int, wavelengths: tuple[float, ...]) -> Array:
    # Each wavelet is a wave along one axis times an envelope along the other, and so is its spectrum.
    (wave_y, envelope_y), (wave_x, envelope_x) = _spectra(rows, wavelengths), _spectra(columns, wavelengths)
    down = np.vstack([envelope_y, 1j * wave_y]) / (len(wavelengths) * rows * columns)
    return down.T @ np.vstack([wave_x, envelope_x])


def _spectra(length: int, wavelengths: tuple[float, ...]) -> Array:
    """Of each wavelength's wave and envelope. They are even, so their spectra are real."""
    offsets = np.minimum(np.arange(length), length - np.arange(length))
    cycles = offsets / np.array(wavelengths)[:, None]
    envelopes = np.exp(-np.square(cycles / SPREAD) / 2) * [offsets <= reach(each) for each in wavelengths]
    envelopes /= envelopes.sum(axis=1, keepdims=True)
    return np.fft.fft([envelopes * np.cos(2 * np.pi * cycles), envelopes]).real.astype(np.float32)
