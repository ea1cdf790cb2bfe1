"""Draw the page's leaf as the bitmaps that a home screen needs."""

import io

import numpy as np
from PIL import Image, ImageDraw

GREEN, PAPER = "#2c5a3c", "#f7f5ee"

# The curves of icon.svg, on its grid of 32.
_OUTLINE = np.array([[[9, 23], [7, 13], [14, 8], [24, 8]], [[24, 8], [24, 18], [19, 25], [9, 23]]])
_MIDRIB = np.array([[7, 25], [18, 14]])
_OVERSAMPLING = 4


def icon(side: int) -> bytes:
    """A PNG whose leaf lies within the circle that any phone's mask leaves."""
    large = side * _OVERSAMPLING
    t = np.linspace(0, 1, 48)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    picture = Image.new("RGB", (large, large), GREEN)
    pen = ImageDraw.Draw(picture)
    pen.polygon((weights @ _OUTLINE * large / 32).ravel().tolist(), PAPER)
    pen.line((_MIDRIB * large / 32).ravel().tolist(), GREEN, round(1.5 * large / 32))
    picture.reduce(_OVERSAMPLING).save(file := io.BytesIO(), "PNG", optimize=True)
    return file.getvalue()
