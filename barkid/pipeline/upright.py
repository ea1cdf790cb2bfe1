"""Tell a photo whose trunk lies on its side.

Across a trunk, light and colour change broadly, as it is round and has edges; along it they change finely.
Each cue is the log-ratio of one such change across the photo to the same down it, so a quarter turn flips its
sign. `benchmarks/sideways.py --fit` gives the weights, by logistic regression.
"""

import cv2
import numpy as np

from barkid.contracts.features import Array, Image

_SIDE = 128
_OPPONENT_COLOURS = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)
_FAINTEST = 0.02

# Saved models depend on these: other values need another name than `upright` in recipes.
_WEIGHTS = np.array([-16.2, 12.0, -2.4, 1.8, 1.4, 1.1, 2.1, 6.3])
_SURE_LOG_ODDS = 4


def likely_turns(image: Image) -> tuple[int, ...]:
    """The quarter turns, 0 or 1, that stand the trunk upright; where in doubt, both, with the likelier first.

    A photo and its quarter turn get opposite answers, so even where this errs, both are then seen alike.
    """
    log_odds = cues(image) @ _WEIGHTS
    turns = int(log_odds < 0)
    return (turns,) if abs(log_odds) > _SURE_LOG_ODDS else (turns, 1 - turns)


def cues(image: Image) -> Array:
    small = cv2.resize(image, (_SIDE, _SIDE))
    grey = _pyramid(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32), 16)
    colour = _pyramid(cv2.transform(_halved(small).astype(np.float32), _OPPONENT_COLOURS), 8)
    measures = (
        (_roughness, grey[128]),
        (_roughness, grey[64]),
        (_roughness, grey[16]),
        (_bands, grey[32]),
        (_edges, grey[128]),
        (_textured_bands, colour[64]),
        (_edges, colour[32]),
        (_change, colour[8]),
    )
    across, down = np.transpose([(of(cv2.transpose(planes)), of(planes)) for of, planes in measures])
    return np.log((across + _FAINTEST) / (down + _FAINTEST))


def _halved(planes: Array) -> Array:
    return cv2.resize(planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _pyramid(planes: Array, smallest: int) -> dict[int, Array]:
    levels = {len(planes): planes}
    while len(planes) > smallest:
        planes = _halved(planes)
        levels[len(planes)] = planes
    return levels


def _change(planes: Array) -> float:
    """The mean step from row to row."""
    return cv2.norm(planes[1:], planes[:-1], cv2.NORM_L1) / planes[1:].size


def _roughness(planes: Array) -> float:
    return _change(planes[1:] - planes[:-1])


def _bands(planes: Array) -> float:
    """How much the rows' means differ."""
    return float(cv2.meanStdDev(cv2.reduce(planes, 1, cv2.REDUCE_AVG))[1].sum())


def _edges(planes: Array) -> float:
    """How far the steps from row to row gather in a few rows."""
    return _bands(cv2.absdiff(planes[1:], planes[:-1]))


def _textured_bands(planes: Array) -> float:
    """How much the rows differ in their own texture."""
    return _bands(cv2.absdiff(planes[:, 1:], planes[:, :-1]))
