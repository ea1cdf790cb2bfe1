"""A backbone as Hugging Face publishes it: in a folder, or inside a model file."""

import hashlib
import io
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from barkid import Array, PluginError, State

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")

# Besides these, keys that start with "_" are left out: they can hold a path, or name code to fetch.
_IGNORED_KEYS = ("auto_map", "name_or_path", "quantization_config", "id2label", "label2id")


@attrs.frozen(eq=False, repr=False)
class Checkpoint:
    """`settings` is JSON: the network's `config`, and the `mean` and `spread` that scale its pixels."""

    settings: bytes
    weights: bytes | Path

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            config, preprocessor = (dict(json.loads((folder / name).read_bytes())) for name in FILES[:2])
            (folder / FILES[2]).open("rb").close()
        except (OSError, TypeError, ValueError) as error:
            raise PluginError(
                f"{folder} does not hold a backbone: {error}. It needs {', '.join(FILES)}.",
                code="backbone_invalid",
            ) from error
        scaled = preprocessor.get("do_normalize", True)
        settings = {
            "config": {k: v for k, v in config.items() if not k.startswith("_") and k not in _IGNORED_KEYS},
            "mean": preprocessor.get("image_mean", 0.5) if scaled else 0,
            "spread": preprocessor.get("image_std", 0.5) if scaled else 1,
        }
        return cls(json.dumps(settings, sort_keys=True).encode(), folder / FILES[2])

    @classmethod
    def from_arrays(cls, arrays: State) -> Self:
        return cls(arrays["settings"].tobytes(), arrays["weights"].tobytes())

    def in_memory(self) -> Self:
        return attrs.evolve(self, weights=self.content()) if isinstance(self.weights, Path) else self

    def content(self) -> bytes:
        return self.weights.read_bytes() if isinstance(self.weights, Path) else self.weights

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(self.settings)["config"]

    @property
    def scaling(self) -> dict[str, Any]:
        return {key: json.loads(self.settings)[key] for key in ("mean", "spread")}

    @cached_property
    def arrays(self) -> State:
        return {
            "settings": np.frombuffer(self.settings, np.uint8),
            "weights": np.frombuffer(self.content(), np.uint8),
        }

    @cached_property
    def digest(self) -> str:
        with self.weights.open("rb") if isinstance(self.weights, Path) else io.BytesIO(self.weights) as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(self.settings)).hexdigest()

    def tensors(self) -> Callable[[str], Array]:
        """A reader of one tensor at a time, by its name in the bare network."""
        import ml_dtypes  # noqa: F401  it teaches NumPy bfloat16
        import safetensors.numpy

        path, prefix = self.weights, f"{self.config['model_type']}."  # a classifier's tensors have the prefix
        held = safetensors.numpy.load(path) if isinstance(path, bytes) else None

        def tensor(name: str) -> Array:
            if held is not None:
                return held[prefix + name if prefix + name in held else name]
            # Opened each time, as what has been read counts as memory for as long as the file is mapped.
            with safetensors.safe_open(path, "numpy") as file:
                if not (found := {name, prefix + name}.intersection(file.keys())):
                    raise KeyError(name)
                return file.get_tensor(max(found, key=len))

        return lambda name: tensor(name).astype(np.float32, copy=False)


def damaged(error: Exception) -> PluginError:
    message = f"The backbone's model.safetensors is damaged ({error}). Delete it, and fetch it again."
    return PluginError(message, code="backbone_invalid")


def misfit(problem: object) -> PluginError:
    message = f"The backbone's model.safetensors does not fit its config: {problem}."
    return PluginError(message, code="backbone_invalid")
