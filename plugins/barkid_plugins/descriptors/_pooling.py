"""From a photo to a network's input, and from a layer's output to vectors."""

import math

import cv2
import numpy as np
from PIL import Image as Pil

from barkid import Array, Image, Mask, PluginError
from barkid_plugins.descriptors._network import Intake

MAX_ASPECT = 4
LEAST_VARIANCE = 1e-5
_MAX_LEADING_TOKENS = 17


def network_input(image: Image, mask: Mask, side: int, intake: Intake) -> Array:
    if not mask.all():
        image = np.where(mask[..., None], image, np.round(255 * intake.mean).astype(np.uint8))
    stretch = math.sqrt(np.clip(image.shape[1] / image.shape[0], 1 / MAX_ASPECT, MAX_ASPECT))
    height, width = intake.size or (
        intake.patch * max(1, round(side * s / intake.patch)) for s in (1 / stretch, stretch)
    )
    resized = Pil.fromarray(image).resize((width, height), Pil.Resampling.BICUBIC)
    return (np.asarray(resized, np.float32) / 255 - intake.mean) / intake.spread


def pooled(state: Array, grid: tuple[int, int], mask: Mask) -> dict[str, Array]:
    """A layer's token, mean and spread. Each patch counts by the share of it that is inside the mask."""
    token, patches = _token_and_map(state, *grid)
    rows, columns, channels = patches.shape
    shares = cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA).ravel()
    weights = shares / shares.sum() if shares.any() else shares
    values = patches.reshape(-1, channels)
    mean = weights @ values
    spread = np.sqrt(weights @ np.square(values - mean))
    return {"token": mean if token is None else token, "mean": mean, "spread": spread}


def unpooled(state: Array, grid: tuple[int, int], mask: Mask) -> dict[str, Array]:
    """Maps whose means are what `pooled` gives. The class token has no parts, so the patches vary round it."""
    whole = pooled(state, grid, mask)
    offsets = _token_and_map(state, *grid)[1] - whole["mean"]
    spread = np.square(offsets) / np.maximum(whole["spread"], 1e-12)
    return {"token": whole["token"] + offsets, "mean": whole["mean"] + offsets, "spread": spread}


def shrunk(patches: Array, rows: int, columns: int) -> Array:
    """A map on a coarser grid, with the same mean."""
    if patches.shape[:2] == (rows, columns):
        return patches
    channels = patches.transpose(2, 0, 1)
    return np.dstack([cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in channels])


def _token_and_map(state: Array, rows: int, columns: int) -> tuple[Array | None, Array]:
    if state.ndim != 2:
        return None, state.transpose(1, 2, 0)
    leading = len(state) - rows * columns  # the class token, and any registers after it
    if not 0 <= leading <= _MAX_LEADING_TOKENS:
        raise PluginError(
            f"The backbone gives {len(state)} tokens for {rows * columns} patches. For an ONNX file, set the "
            "descriptor's `patch` to their side. A network that merges or drops patches cannot serve."
        )
    # A few tokens are far longer than the rest, and would drown them.
    state = state - state.mean(axis=1, keepdims=True)
    state /= np.sqrt(np.square(state).mean(axis=1, keepdims=True) + LEAST_VARIANCE)
    return state[0] if leading else None, state[leading:].reshape(rows, columns, -1)
