"""Run an ONNX graph: a converted DINOv2, or any other that takes photos."""

import hashlib
import json
import threading
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from barkid import Array, PluginError, State
from barkid_plugins.descriptors._network import CONVOLUTION_STRIDE, Intake
from barkid_plugins.descriptors._session import GPUS, open_session

INTAKE_KEY = "barkid.intake"
"""Where a converted graph's metadata says how it takes a photo."""

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "spread": (0.229, 0.224, 0.225), "patch": CONVOLUTION_STRIDE}


class OnnxNetwork:
    """Its layers are the graph's outputs, in order. `converted` tells a graph that barkid wrote."""

    batches = False  # 8-bit steps, and the last digits of any sum, would depend on the other photos

    def __init__(self, graph: bytes | Path) -> None:
        # A mapped file takes no memory until a bundle needs it, and outlives a cleared cache.
        self.content = (
            np.memmap(graph, mode="r") if isinstance(graph, Path) else np.frombuffer(graph, np.uint8)
        )
        try:
            self._session = open_session(graph, gpu=True)
        except MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors have no base of their own
            raise unusable(f"ONNX Runtime cannot load it ({error!s:.300})") from error
        inputs = self._session.get_inputs()
        shape: Any = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else ()
        if len(shape) != 4:
            raise unusable(
                f"it takes {', '.join(f'{each.type} {each.shape}' for each in inputs) or 'nothing'}"
            )
        self._input, self._channels_last = inputs[0].name, shape[3] == 3 and shape[1] != 3
        size = tuple(shape[1:3] if self._channels_last else shape[2:])
        stated = self._session.get_modelmeta().custom_metadata_map.get(INTAKE_KEY)
        intake: Any = json.loads(stated) if stated else _IMAGENET
        self.intake = Intake(
            np.asarray(intake["mean"], np.float32),
            np.asarray(intake["spread"], np.float32),
            intake["patch"],
            size if all(isinstance(length, int) for length in size) else None,
        )
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.depth = len(self._outputs)
        self.converted, self._last = bool(stated), threading.local()
        on_gpu = self._session.get_providers()[0] in GPUS
        self._turn: AbstractContextManager[Any] = threading.Lock() if on_gpu else nullcontext()

    def bundle(self, digest: str) -> tuple[str, State]:
        return sealed(digest, self._seal), self._arrays

    def forward(self, pixels: Array, layers: Collection[int]) -> list[dict[int, Array]]:
        photo = np.ascontiguousarray(pixels if self._channels_last else pixels.transpose(0, 3, 1, 2))
        # barkid's own graphs give all layers for the price of one, so descriptors of one photo share a pass.
        wanted = range(1, self.depth + 1) if self.converted else tuple(layers)
        last: tuple[Any, dict[int, Any]] = getattr(self._last, "run", (None, {}))
        before, outputs = last
        if not (self.converted and np.array_equal(photo, before)):
            self._last.run = None, {}
            with self._turn:
                found = self._session.run(
                    [self._outputs[layer - 1] for layer in wanted], {self._input: photo}
                )
            outputs = dict(zip(wanted, found, strict=True))
            if self.converted:
                self._last.run = photo, outputs
        return [{layer: self._state(outputs[layer]) for layer in layers}]

    def _state(self, output: Any) -> Array:
        state = np.asarray(output, np.float32)
        state = state[0] if state.shape[:1] == (1,) else state
        if state.ndim == 1:
            return state[:, None, None]
        if state.ndim not in (2, 3):
            raise unusable(f"it gives an output of shape {np.shape(output)}")
        return state.transpose(2, 0, 1) if state.ndim == 3 and self._channels_last else state

    @cached_property
    def _arrays(self) -> State:
        return {"graph": np.asarray(self.content)}

    @cached_property
    def _seal(self) -> str:
        return hashlib.sha256(self.content.data).hexdigest()


def sealed(digest: str, seal: str) -> str:
    """A bundled graph cannot be checked against the weights that it came from, so its own digest follows theirs."""
    return seal if origin_of(digest) == seal else f"{origin_of(digest)}+{seal}"


def origin_of(digest: str) -> str:
    return digest.partition("+")[0]


def checked_graph(content: bytes) -> bytes:
    """A stranger's graph, unless it would have ONNX Runtime read another file."""
    import onnx
    from google.protobuf.message import DecodeError, Message

    try:
        parts: list[Any] = [onnx.ModelProto.FromString(content)]
    except DecodeError as error:
        raise unusable("it is damaged, or no ONNX file") from error
    while parts:
        part = parts.pop()
        is_tensor = isinstance(part, onnx.TensorProto)
        if (is_tensor and (part.external_data or part.data_location)) or (
            isinstance(part, onnx.NodeProto) and part.op_type == "EPContext"
        ):
            raise PluginError(
                "The ONNX graph refers to other files, which barkid never reads. Save it as one file.",
                code="backbone_invalid",
            )
        for field, value in () if is_tensor else part.ListFields():
            if field.message_type:
                parts += [value] if isinstance(value, Message) else value
    return content


def unusable(problem: str) -> PluginError:
    return PluginError(
        f"The ONNX graph cannot serve: {problem}. It must take one float32 photo, (1, 3, height, width) or "
        "(1, height, width, 3), and give vectors, tokens or maps.",
        code="backbone_invalid",
    )
