"""Run a checkpoint in PyTorch. Importing this file imports torch."""

import inspect
import threading
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from joblib import cpu_count

from barkid import Array, PluginError, State
from barkid_plugins.descriptors._checkpoint import Checkpoint, damaged, misfit
from barkid_plugins.descriptors._network import CONVOLUTION_STRIDE, Intake, silenced


class TorchNetwork:
    """A transformer is built with at most `depth` layers."""

    def __init__(
        self, checkpoint: Checkpoint, depth: int | None, *, may_round: bool, few_patches: bool
    ) -> None:
        self._checkpoint = checkpoint
        on_gpu = torch.accelerator.is_available()
        self._device = torch.accelerator.current_accelerator() if on_gpu else "cpu"
        self._rounds = may_round and not on_gpu and has_bfloat16()
        # In bfloat16, plain attention is quicker than PyTorch's fused kernel, but holds all pairs of patches.
        attention = "eager" if self._rounds and few_patches else None
        self._network = _load(checkpoint.config, checkpoint.content(), depth, attention).to(self._device)
        for layer in self._network.modules() if self._rounds else ():
            if isinstance(layer, torch.nn.Linear):
                layer.bfloat16()  # once, where autocast would do it for every photo
        config = self._network.config
        patch = config.patch_size if _is_transformer(config) else CONVOLUTION_STRIDE
        mean, spread = (np.asarray(values, np.float32) for values in checkpoint.scaling.values())
        self.intake = Intake(mean, spread, patch)
        takes = inspect.signature(self._network.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        # A CPU gains little from a batch, whose other photos would change a photo's last digits.
        self.batches = on_gpu
        # Each pass brings torch's own threads, so more passes than this would only fight over the cores.
        self._turns = threading.Semaphore(1 if on_gpu else max(1, cpu_count() // torch.get_num_threads()))
        self.depth = len(self._forward(np.zeros((1, 2 * patch, 2 * patch, 3), np.float32))) - 1

    def bundle(self, digest: str) -> tuple[str, State]:
        return digest, self._checkpoint.arrays

    def forward(self, pixels: Array, layers: Collection[int]) -> list[dict[int, Array]]:
        outputs = self._forward(pixels)
        states = {layer: outputs[layer].float().cpu().numpy() for layer in layers}
        return [{layer: state[row] for layer, state in states.items()} for row in range(len(pixels))]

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
        raise damaged(error) from error
    finally:
        transformers.logging.set_tqdm_hook(hook)
    # transformers fills gaps with random numbers. The pooler's output is never used.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise misfit(f"it lacks {missing[0]}")
    return network
