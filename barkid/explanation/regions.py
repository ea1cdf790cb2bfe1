"""Find the regions that speak for an answer, by hiding each in turn from the pipeline."""

from itertools import pairwise, product

import attrs
import cv2
import numpy as np

from barkid.contracts.features import Array, Mask
from barkid.model import Model
from barkid.photos.loader import Picture
from barkid.pipeline.framing import SMALLEST_WORKING_SIDE, resize_mask
from barkid.pipeline.photo import LoadedPhoto
from barkid.pipeline.prediction import PhotoPrediction
from barkid.recipes.recipe import Branch

GRID = 4
LEAST_SUPPORT = 0.1
"""Less than this changes the odds by under a tenth, and is not shown."""

_SMALLEST_CELL = 0.01  # of what was looked at


@attrs.frozen
class Region:
    """`box` is left, top, right and bottom, as shares of the upright photo.

    `support` is how far the log-odds of the answer fall when the region is hidden. Below 0 it spoke against.
    """

    box: tuple[float, float, float, float]
    support: float


class _Covered(LoadedPhoto):
    """A photo with a part made transparent, which no descriptor may look at. Its masks stay as they were."""

    def __init__(self, whole: LoadedPhoto, shown: Mask) -> None:
        super().__init__(whole.photo, whole.context)
        self._whole, self._shown = whole, shown

    def picture(self, side: int = SMALLEST_WORKING_SIDE) -> Picture:
        picture = self._whole.picture(side)
        shown = resize_mask(self._shown, (picture.pixels.shape[0], picture.pixels.shape[1]))
        return attrs.evolve(picture, visible=shown if picture.visible is None else shown & picture.visible)

    def mask(self, branch: Branch) -> Mask | None:
        return self._whole.mask(branch)


def weigh_regions(
    model: Model, loaded: LoadedPhoto, predicted: PhotoPrediction, mask: Mask, species: str
) -> tuple[Region, ...]:
    """Each cell of a grid over the mask. The photo's context must have no cache, which would give the whole photo."""
    organ_model = model.organs[predicted.key]
    if species not in organ_model.species:
        return ()
    label = organ_model.species.index(species)
    (height, width), regions = mask.shape, []
    x, y, across, down = cv2.boundingRect(mask.view(np.uint8))
    for (top, bottom), (left, right) in product(_cuts(y, down), _cuts(x, across)):
        if mask[top:bottom, left:right].sum() >= _SMALLEST_CELL * mask.sum():
            shown = np.ones_like(mask)
            shown[top:bottom, left:right] = False
            features = organ_model.featurizer.transform([_Covered(loaded, shown)], loaded.context)
            (without,) = organ_model.classifier.log_confidences(features.vectors)
            support = _log_odds(predicted.logs, label) - _log_odds(without, label)
            regions.append(Region((left / width, top / height, right / width, bottom / height), support))
    return tuple(regions)


def _cuts(start: int, length: int) -> list[tuple[int, int]]:
    return list(pairwise(start + length * step // GRID for step in range(GRID + 1)))


def _log_odds(logs: Array, label: int) -> float:
    return float(logs[label] - np.logaddexp.reduce(np.delete(logs, label)))
