"""Find where the evidence lies, for any recipe, by hiding each region in turn from the pipeline."""

import attrs
import numpy as np

from barkid.contracts.features import Array, Mask
from barkid.explanation.evidence import Evidence, Region, cells_over
from barkid.photos.loader import Picture
from barkid.pipeline.framing import SMALLEST_WORKING_SIDE, resize_mask
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.recipes.recipe import Branch

_LEAST_SUPPORT = 0.1
"""Less than this changes the odds by under a tenth."""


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

    def turns(self, branch: Branch) -> int:
        return self._whole.turns(branch)


def occlusion_evidence(
    model: OrganModel, loaded: LoadedPhoto, mask: Mask, label: int, logs: Array
) -> Evidence:
    """`logs` are the whole photo's. Its context must have no cache, which would give the whole photo again."""
    cells, supports = cells_over(mask), []
    for cell in cells:
        shown = np.ones_like(mask)
        shown[cell] = False
        features = model.featurizer.transform([_Covered(loaded, shown)], loaded.context)
        (without,) = model.classifier.log_confidences(features.vectors)
        supports.append(_log_odds(logs, label) - _log_odds(without, label))
    least, area = max(_LEAST_SUPPORT, max(supports, default=0) / 2), np.zeros_like(mask)
    for cell, support in zip(cells, supports, strict=True):
        area[cell] = mask[cell] & (support >= least)
    regions = tuple(Region.of(cell, mask, support) for cell, support in zip(cells, supports, strict=True))
    return Evidence(regions, area if 0 < area.sum() <= mask.sum() / 2 else None)


def _log_odds(logs: Array, label: int) -> float:
    return float(logs[label] - np.logaddexp.reduce(np.delete(logs, label)))
