"""Tiny networks with random weights, made without torch, and ways to try them."""

import json

import numpy as np
from safetensors.numpy import save_file

import barkid

MEAN, SPREAD = np.float32([0.4, 0.5, 0.6]), np.float32([0.2, 0.3, 0.25])
TINY_VIT = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 8}

REFUSE_SOCKETS = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("tried the network")
        raise OSError("no network")

sys.addaudithook(refuse)
sys.stderr = sys.stdout
"""


def save_dinov2(folder, seed=0, registers=0):
    """A checkpoint as Hugging Face has them."""
    width, patch = TINY_VIT["hidden_size"], TINY_VIT["patch_size"]
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 17, width),
        **({"embeddings.register_tokens": (1, registers, width)} if registers else {}),
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, patch, patch), "layernorm": (width,)}
    for number in range(TINY_VIT["num_hidden_layers"]):
        block = f"encoder.layer.{number}"
        for name in "attention.query", "attention.key", "attention.value", "output.dense":
            layers[f"{block}.attention.{name}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        layers |= {f"{block}.norm{at}": (width,) for at in (1, 2)}
        shapes |= {f"{block}.layer_scale{at}.lambda1": (width,) for at in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(seed)
    tensors = {
        name: random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    kind = {"model_type": "dinov2_with_registers", "num_register_tokens": registers} if registers else {}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(
        json.dumps({"model_type": "dinov2", "image_size": 32} | TINY_VIT | kind)
    )
    save_scaling(folder)
    return folder


def save_scaling(folder):
    scaling = {"image_mean": MEAN.tolist(), "image_std": SPREAD.tolist()}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def whole(image):
    return np.ones(image.shape[:2], dtype=bool)


def vector(descriptor, image, mask=None):
    return barkid.as_feature(descriptor.describe(image, whole(image) if mask is None else mask)).values[0]


def recipe(model, **more):
    descriptor = {"use": "deep", "model": str(model), "side": 32, "mean": [1], "spread": [1], **more}
    return {"features": {"deep": {"descriptor": descriptor}}, "classifier": "ridge"}


def error_between(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
