"""Find where the evidence lies from one pass of a network, by putting each of its patches to the classifier."""

import cv2
import numpy as np

from barkid.contracts.features import Array, Mask, Vectors
from barkid.explanation.evidence import Evidence, Region, cells_over
from barkid.inspection import looked_at
from barkid.pipeline.framing import resize_mask
from barkid.pipeline.organ import OrganModel
from barkid.pipeline.photo import LoadedPhoto
from barkid.recipes.registry import blaming

_STEP = 0.1
"""The photo's vector moves this far towards a patch's, so that it stays among those that the classifier knows."""
_LEAST_EXPLAINED = 0.5
"""An area stands out if it accounts for this share of the variance between patches. On even bark none does."""


def patch_evidence(model: OrganModel, loaded: LoadedPhoto, mask: Mask, label: int) -> Evidence | None:
    """By the first branch whose descriptor gives patches; None if none does."""
    for name, branch in model.featurizer.chain.classified(model.featurizer.chain.features).items():
        frame, own = loaded.frame(branch), resize_mask(looked_at(loaded, branch)[1], mask.shape)
        with blaming(branch.descriptor, [loaded.photo.name]):
            patches = branch.descriptor.describe_patches(frame.image, frame.mask)
        if patches is not None:
            cropped = branch.segmenter and branch.segmenter.crop
            x, y, width, height = cv2.boundingRect((own if cropped else np.ones_like(own)).view(np.uint8))
            gains = np.rot90(_gains(model, loaded, name, patches, label), -loaded.turns(branch))
            box = np.s_[y : y + height, x : x + width]
            each, smooth = np.zeros((2, *mask.shape), np.float32)
            each[box] = cv2.resize(gains, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
            smooth[box] = cv2.resize(
                cv2.GaussianBlur(gains, (0, 0), 1), (width, height), interpolation=cv2.INTER_CUBIC
            )
            return Evidence(_regions(each, own), _area(each, smooth, own))
    return None


def _gains(model: OrganModel, loaded: LoadedPhoto, name: str, patches: Array, label: int) -> Array:
    """How much more each patch speaks for the species than the whole photo does.

    The odds are against the average species. Those against the nearest rival alone would be mostly noise.
    """
    fitted = model.featurizer.branches[name]
    whole = loaded.describe(fitted.branch)
    assert isinstance(whole, Vectors)
    with blaming(fitted.branch.descriptor, [loaded.photo.name]):
        offsets = patches.reshape(patches.shape[0] * patches.shape[1], -1) - whole.values
    moved = np.vstack([whole.values, whole.values + _STEP * offsets]).astype(np.float32)
    parts = model.featurizer.transform([loaded], loaded.context).parts
    rows = {key: np.repeat(part, len(moved), axis=0) for key, part in parts.items()}
    rows[name] = fitted.encode_vectors(whole.with_values(moved))
    logs = model.classifier.log_confidences(model.featurizer.join(rows))
    leads = logs[:, label] - np.delete(logs, label, axis=1).mean(axis=1)
    return ((leads[1:] - leads[0]) / _STEP).reshape(patches.shape[:2]).astype(np.float32)


def _regions(gains: Array, mask: Mask) -> tuple[Region, ...]:
    """A cell's support is what the mean over the patches loses without it."""
    return tuple(
        Region.of(cell, mask, float(gains[cell][mask[cell]].sum() / max(1, mask.sum() - mask[cell].sum())))
        for cell in cells_over(mask)
    )


def _area(gains: Array, smooth: Array, mask: Mask) -> Mask | None:
    area = mask & (smooth > np.percentile(smooth[mask], [5, 95]).mean())
    share, inside = area.sum() / mask.sum(), gains[mask]
    if not 0 < share < 1:
        return None
    between = share / (1 - share) * (gains[area].mean() - inside.mean()) ** 2
    return area if between > _LEAST_EXPLAINED * inside.var() else None
