"""Convert a DINOv2 checkpoint to ONNX once, and keep the graph on disk."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs
import platformdirs

from barkid import PluginError
from barkid_plugins.descriptors._checkpoint import Checkpoint, damaged, misfit
from barkid_plugins.descriptors._network import report_progress
from barkid_plugins.descriptors._onnx_network import OnnxNetwork

log = logging.getLogger("barkid")

_VERSION = 1
"""Raise it whenever the same weights would give another graph."""

_SIZES = ("hidden_size", "num_hidden_layers", "num_attention_heads", "patch_size")
_USUAL = {"hidden_act": "gelu", "qkv_bias": True, "use_swiglu_ffn": False, "num_channels": 3}


def convertible(checkpoint: Checkpoint) -> bool:
    config = checkpoint.config
    return (
        config.get("model_type") in ("dinov2", "dinov2_with_registers")
        and all(isinstance(config.get(key), int) and config[key] > 0 for key in _SIZES)
        and all(config.get(key, usual) == usual for key, usual in _USUAL.items())
    )


def cached(digest: str, int8: bool) -> OnnxNetwork | None:
    """None also where the file is damaged, so that it is made anew."""
    with suppress(OSError, ValueError, PluginError):
        return OnnxNetwork(_path(digest, int8))
    return None


def converted(checkpoint: Checkpoint, int8: bool) -> OnnxNetwork:
    """Weights that came in a model file leave nothing on disk."""
    if isinstance(checkpoint.weights, Path):
        path = _path(checkpoint.digest, int8)
        try:
            _write_whole(path, _pieces(checkpoint, int8))
            return OnnxNetwork(path)
        except OSError as error:
            log.warning(
                "The converted network cannot be kept in %s (%s), so each run converts it anew. "
                "Set BARKID_NETWORKS to a folder that can be written.",
                path.parent,
                error.strerror,
            )
    return OnnxNetwork(b"".join(_pieces(checkpoint, int8)))


def receipt(model: str, commit: str, digest: str) -> Path:
    """An empty file, which says that this commit on the hub was found to have these weights."""
    return _folder() / f"{hashlib.sha256(f'{model} {commit} {digest}'.encode()).hexdigest()}.receipt"


def _folder() -> Path:
    root = os.environ.get("BARKID_CACHE") or platformdirs.user_cache_dir("barkid")
    return Path(os.environ.get("BARKID_NETWORKS") or Path(root, "barkid-networks")).expanduser()


def _path(digest: str, int8: bool) -> Path:
    return _folder() / f"{digest}-{'int8' if int8 else 'float32'}-v{_VERSION}.onnx"


def _write_whole(path: Path, pieces: Iterator[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(f".{secrets.token_hex(8)}.part")
    try:
        with part.open("xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _pieces(checkpoint: Checkpoint, int8: bool) -> Iterator[bytes]:
    from safetensors import SafetensorError

    from barkid_plugins.descriptors._dinov2 import dinov2_pieces

    config = {"layer_norm_eps": 1e-6} | checkpoint.config
    try:
        pieces = dinov2_pieces(config, checkpoint.scaling, checkpoint.tensors(), int8=int8)
        for done, piece in enumerate(pieces, 1):
            report_progress("Converting the network", done, checkpoint.config["num_hidden_layers"] + 2)
            yield piece
    except SafetensorError as error:
        raise damaged(error) from error
    except KeyError as error:
        raise misfit(f"it lacks {error.args[0]}") from error
    except ValueError as error:
        raise misfit(error) from error
    if attrs.evolve(checkpoint).digest != checkpoint.digest:
        raise PluginError(f"{checkpoint.weights!s} changed while it was read. Run this again.")
