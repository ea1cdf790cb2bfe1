"""A backbone's files: found in a folder, on the Hugging Face hub, or inside a model file."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from barkid import PluginError, State

log = logging.getLogger("barkid")

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")

# Besides these, keys that start with "_" are left out: they can hold a path, or name code to fetch.
_IGNORED_KEYS = ("auto_map", "name_or_path", "quantization_config", "id2label", "label2id")


@attrs.frozen(eq=False, repr=False)
class Checkpoint:
    """`settings` is JSON: the network's `config`, and the `mean` and `spread` that scale its pixels."""

    settings: bytes
    weights: bytes

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            config, preprocessor = (json.loads((folder / name).read_bytes()) for name in FILES[:2])
            weights = (folder / FILES[2]).read_bytes()
        except (OSError, ValueError) as error:
            raise PluginError(
                f"{folder} does not hold a backbone: {error}. It needs {', '.join(FILES)}."
            ) from error
        scaled = preprocessor.get("do_normalize", True)
        settings = {
            "config": {k: v for k, v in config.items() if not k.startswith("_") and k not in _IGNORED_KEYS},
            "mean": preprocessor.get("image_mean", 0.5) if scaled else 0,
            "spread": preprocessor.get("image_std", 0.5) if scaled else 1,
        }
        return cls(json.dumps(settings, sort_keys=True).encode(), weights)

    @classmethod
    def from_arrays(cls, arrays: State) -> Self:
        return cls(arrays["settings"].tobytes(), arrays["weights"].tobytes())

    @cached_property
    def arrays(self) -> State:
        return {name: np.frombuffer(getattr(self, name), np.uint8) for name in ("settings", "weights")}

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.settings)
        digest.update(self.weights)
        return digest.hexdigest()


def hub_folder(model: str, revision: str) -> Path:
    """The local copy of a hub model, in a folder named for its commit. Only what is missing is downloaded."""
    import huggingface_hub as hub
    from tqdm import tqdm

    def fetch(name: str, revision: str) -> Path:
        # hf_hub_download can open a socket even when it is told to use local files only.
        if isinstance(path := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(path)
        log.info("Downloading %s of the backbone %s from Hugging Face.", name, model)
        with silenced("huggingface_hub"):
            no_bar = partial(tqdm, disable=True)
            return Path(hub.hf_hub_download(model, name, revision=revision, tqdm_class=no_bar))

    try:
        folder = fetch(FILES[0], revision).parent
        for name in FILES[1:]:
            fetch(name, folder.name)
    except Exception as error:  # the client passes on its HTTP library's errors too
        reason = str(error).strip().partition("\n")[0]
        raise PluginError(
            f"The backbone {model!r} is no folder here, and cannot be had from Hugging Face ({reason}). "
            f"Check the name, and connect once. It needs {', '.join(FILES)}. "
            "For a machine that is never online, train with --bundle."
        ) from error
    return folder


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Hold back a library's log for a while. These ones write to standard error by themselves."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
