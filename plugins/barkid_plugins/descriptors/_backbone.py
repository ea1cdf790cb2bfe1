"""Run a checkpoint in PyTorch. Importing this file imports torch."""

import inspect
import json
import math
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from joblib import cpu_count
from PIL import Image as Pil

from barkid import Array, Image, Mask, PluginError
from barkid_plugins.descriptors._checkpoint import Checkpoint, silenced

_CONVOLUTION_STRIDE = 32
_MAX_ASPECT = 4


class Backbone:
    """A loaded network, which threads may share. A transformer is built with at most `depth` layers."""

    def __init__(
        self, checkpoint: Checkpoint, depth: int | None, *, may_round: bool, few_patches: bool
    ) -> None:
        settings = json.loads(checkpoint.settings)
        self.checkpoint = checkpoint
        self._mean, self._spread = (np.asarray(settings[key], np.float32) for key in ("mean", "spread"))
        on_gpu = torch.accelerator.is_available()
        self._device = torch.accelerator.current_accelerator() if on_gpu else "cpu"
        self._rounds = may_round and not on_gpu and has_bfloat16()
        # In bfloat16, plain attention is quicker than PyTorch's fused kernel, but holds all pairs of patches.
        attention = "eager" if self._rounds and few_patches else None
        self._network = _load(settings["config"], checkpoint.weights, depth, attention).to(self._device)
        for layer in self._network.modules() if self._rounds else ():
            if isinstance(layer, torch.nn.Linear):
                layer.bfloat16()  # once, where autocast would do it for every photo
        config = self._network.config
        self._cell = config.patch_size if _is_transformer(config) else _CONVOLUTION_STRIDE
        takes = inspect.signature(self._network.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        # A CPU gains little from a batch, whose other photos would change a photo's last digits.
        self.batches = on_gpu
        # Each pass brings torch's own threads, so more passes than this would only fight over the cores.
        self._turns = threading.Semaphore(1 if on_gpu else max(1, cpu_count() // torch.get_num_threads()))
        self.depth = len(self._forward(np.zeros((1, 2 * self._cell, 2 * self._cell, 3), np.float32))) - 1

    def run(
        self, images: Sequence[Image], masks: Sequence[Mask], side: int, layers: Collection[int]
    ) -> Iterator[tuple[int, dict[int, tuple[Array | None, Array]]]]:
        """Each photo's number, and by layer its class token (if any) and map (rows, columns, channels)."""
        inputs = [self._input(image, mask, side) for image, mask in zip(images, masks, strict=True)]
        groups = defaultdict(list)
        for at, pixels in enumerate(inputs):
            groups[pixels.shape if self.batches else at].append(at)
        for group in groups.values():
            outputs = self._forward(np.stack([inputs[at] for at in group]))
            grid = [length // self._cell for length in inputs[group[0]].shape[:2]]
            states = {layer: outputs[layer].float().cpu().numpy() for layer in layers}
            for row, at in enumerate(group):
                yield at, {layer: _token_and_map(state[row], *grid) for layer, state in states.items()}

    def _input(self, image: Image, mask: Mask, side: int) -> Array:
        if not mask.all():
            image = np.where(mask[..., None], image, np.round(255 * self._mean).astype(np.uint8))
        stretch = math.sqrt(np.clip(image.shape[1] / image.shape[0], 1 / _MAX_ASPECT, _MAX_ASPECT))
        width, height = (self._cell * max(1, round(side * s / self._cell)) for s in (stretch, 1 / stretch))
        resized = Pil.fromarray(image).resize((width, height), Pil.Resampling.BICUBIC)
        return (np.asarray(resized, np.float32) / 255 - self._mean) / self._spread

    def _forward(self, pixels: Array) -> Sequence[Any]:
        """The embedded pixels, then each layer's output."""
        with self._turns, torch.inference_mode(), torch.autocast("cpu", enabled=self._rounds):
            batch = torch.from_numpy(pixels).to(self._device).permute(0, 3, 1, 2)
            return self._network(pixel_values=batch, output_hidden_states=True, **self._options).hidden_states


def has_bfloat16() -> bool:
    """Without these instructions PyTorch emulates the format, some fifty times as slowly."""
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def _is_transformer(config: Any) -> bool:
    return hasattr(config, "num_attention_heads") and hasattr(config, "patch_size")


def _load(settings: dict[str, Any], weights: bytes, depth: int | None, attention: str | None) -> Any:
    kind = settings.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise PluginError(
            f"transformers has no network of the type {kind!r}, and barkid never runs a backbone's own code. "
            "Upgrade transformers, or choose another backbone."
        )
    config = transformers.CONFIG_MAPPING[kind].from_dict(settings)
    network_class = transformers.MODEL_MAPPING.get(type(config), None)
    if getattr(network_class, "main_input_name", None) != "pixel_values":
        raise PluginError(f"A {kind!r} network is no image backbone. Choose one like facebook/dinov2-small.")
    if depth and _is_transformer(config):
        config.num_hidden_layers = min(depth, config.num_hidden_layers)
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, named: bar(*args, **named | {"disable": True})
    )
    try:
        with silenced("transformers"):
            network, report = network_class.from_pretrained(
                None,
                config=config,
                state_dict=safetensors.torch.load(weights),
                dtype=torch.float32,
                attn_implementation=attention,  # always given, as a config could name a kernel to download and run
                output_loading_info=True,
            )
    except safetensors.SafetensorError as error:
        raise PluginError(
            f"The backbone's model.safetensors is damaged ({error}). Fetch it again."
        ) from error
    finally:
        transformers.logging.set_tqdm_hook(hook)
    # transformers fills gaps with random numbers. The pooler's output is never used.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise PluginError(f"The backbone's model.safetensors does not fit its config: it lacks {missing[0]}.")
    return network


def _token_and_map(state: Array, rows: int, columns: int) -> tuple[Array | None, Array]:
    if state.ndim == 3:
        return None, state.transpose(1, 2, 0)
    extra = len(state) - rows * columns  # the class token, and any registers after it
    if extra < 0:
        raise PluginError(
            "This backbone merges or drops patches. Choose a plain ViT, or a convolutional one."
        )
    # A few tokens are far longer than the rest, and would drown them.
    state = state - state.mean(axis=1, keepdims=True)
    state /= np.sqrt(np.square(state).mean(axis=1, keepdims=True) + 1e-5)
    return state[0] if extra else None, state[extra:].reshape(rows, columns, -1)
