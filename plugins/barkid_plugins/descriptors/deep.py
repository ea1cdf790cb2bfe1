import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

import attrs
import cv2
import numpy as np
from attrs.validators import ge, le, matches_re, min_len

from barkid import Array, Description, Descriptor, Image, Mask, PluginError, State
from barkid_plugins.descriptors._checkpoint import Checkpoint, hub_folder

_BUNDLED = "(bundled)"
_MAX_LAYERS = 64
_SMALL_SIDE = 336

# Branches, organs and models that name the same weights share one copy, for as long as any of them lives.
_checkpoints: WeakValueDictionary[str, Checkpoint] = WeakValueDictionary()
_backbones: WeakValueDictionary[tuple[str, int | None, bool, bool], Any] = WeakValueDictionary()
_loading = threading.Lock()


def _layer_numbers(_: object, field: Any, layers: tuple[int, ...]) -> None:
    if len(set(layers)) < len(layers) or not all(0 < abs(layer) <= _MAX_LAYERS for layer in layers):
        raise ValueError(f"'{field.name}' must list different layers: 1 is the first, and -1 the last")


@attrs.frozen(kw_only=True)
class Deep(Descriptor):
    """Pool the layers of a pretrained network: a plain vision transformer, or a convolutional one.

    It needs the `deep` extra, and uses a GPU if there is one. Each pooled layer is a block, such as
    `token-12` or `spread-3`. Layers count from 1, or back from -1; those of a convolutional network are its
    stages. Early layers tell of texture, and late ones of whole objects. A transformer's tokens are each
    scaled to a mean of 0 and a variance of 1 first. Pixels outside the mask are painted grey, and their
    patches are not pooled.

    Args:
        model: a Hugging Face id, or a folder. It must hold config.json, preprocessor_config.json and
            model.safetensors.
        revision: the branch, tag or commit on Hugging Face. Training fills in the commit.
        digest: identifies the weights, and any others are refused. Training fills it in.
        side: the photo is scaled to about this many pixels squared. It keeps its aspect, up to 4 to 1.
        token: layers whose class token is taken. Where the network has none, the mean stands in.
        mean: layers whose mean over the patches is taken.
        spread: layers whose standard deviation over the patches is taken.
        precision: with "auto", a processor that has bfloat16 instructions (AVX-512 BF16 or AMX) multiplies
            in that format, and any other in float32. Values then differ between machines by about 1%.
    """

    citation = "Oquab et al. 2023, DINOv2: Learning Robust Visual Features without Supervision"

    model: str = attrs.field(default="facebook/dinov2-small", validator=min_len(1))
    revision: str = attrs.field(default="main", validator=matches_re(r"(\w[\w-]*([./][\w-]+)*)?"))
    digest: str = ""
    side: int = attrs.field(default=224, validator=[ge(16), le(1024)])
    token: tuple[int, ...] = attrs.field(default=(-1,), validator=_layer_numbers)
    mean: tuple[int, ...] = attrs.field(default=(), validator=_layer_numbers)
    spread: tuple[int, ...] = attrs.field(default=(), validator=_layer_numbers)
    precision: Literal["float32", "auto"] = "float32"

    _backbone: Any = attrs.field(default=None, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not self._layers:
            raise ValueError("name a layer in at least one of 'token', 'mean' and 'spread'")

    @property
    def batch_size(self) -> int:
        return 32 if self._ready.batches else 1

    def pinned(self) -> Self:
        if self._backbone:
            return self
        _require_extra()
        with _loading:
            if (folder := Path(self.model).expanduser()).is_dir():
                return self._with(Checkpoint.read(folder), revision="")
            folder = hub_folder(self.model, self.revision or "main")
            return self._with(Checkpoint.read(folder), revision=folder.name)

    def export(self, bundle: bool) -> tuple[Self, State]:
        ready = self.pinned()
        arrays = ready._backbone.checkpoint.arrays
        if not ready.revision:  # a folder, which no other machine could fetch
            return attrs.evolve(ready, model=_BUNDLED), arrays
        return ready, arrays if bundle else {}

    def restore(self, arrays: State) -> Self:
        _require_extra()
        with _loading:
            return self._with(Checkpoint.from_arrays(arrays), self.revision)

    def describe(self, image: Image, mask: Mask) -> Description:
        return self.describe_batch([image], [mask])[0]

    def describe_batch(self, images: Sequence[Image], masks: Sequence[Mask]) -> list[Description]:
        depth = self._ready.depth
        wanted = [
            (pooling, layer if layer > 0 else depth + 1 + layer)
            for pooling in ("token", "mean", "spread")
            for layer in getattr(self, pooling)
        ]
        descriptions: dict[int, Description] = {}
        for at, states in self._ready.run(images, masks, self.side, {layer for _, layer in wanted}):
            pooled = {layer: _pool(token, patches, masks[at]) for layer, (token, patches) in states.items()}
            descriptions[at] = {f"{pooling}-{layer}": pooled[layer][pooling] for pooling, layer in wanted}
        return [descriptions[at] for at in range(len(images))]

    @property
    def _layers(self) -> tuple[int, ...]:
        return self.token + self.mean + self.spread

    @cached_property
    def _ready(self) -> Any:
        return self.pinned()._backbone

    def _with(self, checkpoint: Checkpoint, revision: str) -> Self:
        from barkid_plugins.descriptors._backbone import Backbone

        digest = checkpoint.digest
        if self.digest not in ("", digest):
            raise PluginError(
                f"The backbone {self.model!r} has other weights than are needed: their digest starts "
                f"{digest[:12]}, not {self.digest[:12]}. Restore the original files, or train anew."
            )
        depth = max(self._layers) if min(self._layers) > 0 else None
        may_round, few_patches = self.precision == "auto", self.side <= _SMALL_SIDE
        backbone = _backbones.get(key := (digest, depth, may_round, few_patches))
        if backbone is None:
            backbone = _backbones[key] = Backbone(
                _checkpoints.setdefault(digest, checkpoint),
                depth,
                may_round=may_round,
                few_patches=few_patches,
            )
        if abs(furthest := max(self._layers, key=abs)) > backbone.depth:
            raise PluginError(
                f"The backbone {self.model!r} has {backbone.depth} layers, so it has no layer {furthest}. "
                "Set the descriptor's token, mean and spread to layers that it has."
            )
        return attrs.evolve(self, revision=revision, digest=digest, backbone=backbone)


def _require_extra() -> None:
    try:
        import barkid_plugins.descriptors._backbone  # noqa: F401
    except ImportError as error:
        raise PluginError(
            f"The descriptor 'deep' needs PyTorch and transformers ({error}). "
            "Install them: pip install 'barkid[deep]'"
        ) from error


def _pool(token: Array | None, patches: Array, mask: Mask) -> dict[str, Array]:
    """Each patch counts by the share of it that is inside the mask."""
    rows, columns, channels = patches.shape
    shares = cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA).ravel()
    weights = shares / shares.sum() if shares.any() else shares
    values = patches.reshape(-1, channels)
    mean = weights @ values
    spread = np.sqrt(weights @ np.square(values - mean))
    return {"token": mean if token is None else token, "mean": mean, "spread": spread}
