"""Write DINOv2 as an ONNX graph of standard operators, straight from its weights.

The graph takes `pixels` (1, 3, height, width), already scaled, and gives `layer-1`, `layer-2` and so on, each of
shape (tokens, channels): the class token, any registers, and then the patches row by row.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from barkid import Array
from barkid_plugins.descriptors._onnx_network import INTAKE_KEY
from barkid_plugins.descriptors._session import open_session

Weights = Callable[[str], Array]
Config = Mapping[str, Any]

_OPSET, _IR_VERSION = 20, 9
_INT8_MAX = 127
_PROBES, _PROBE_SIDE = 4, 224
_SMOOTHED = ("qkv", "fc1")


def dinov2_pieces(config: Config, scaling: Config, weights: Weights, *, int8: bool) -> Iterator[bytes]:
    """The file, a block at a time. Protobuf merges messages that follow each other, so they make one graph."""
    graph = _Graph("embedding")
    tokens = _embedded(graph, config, weights)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])
    probes = [outputs[0] for outputs in graph.run(pixels, [tokens], _probes())] if int8 else []
    yield graph.piece([pixels], [])
    for number in range(config["num_hidden_layers"]):
        block, peaks = _Block(config, weights, number), None
        if int8:
            probes, peaks = block.probed(probes)
        graph = _Graph(f"block-{number + 1}")
        tokens = block.add_to(graph, tokens, peaks)[0]
        yield graph.piece([], [tokens])
    ending = _ending()
    helper.set_model_props(ending, {INTAKE_KEY: json.dumps({**scaling, "patch": config["patch_size"]})})
    yield ending.SerializeToString()


def _ending() -> Any:
    """What a file cannot load without, so that one cut short is no shallower network."""
    opsets = [helper.make_opsetid("", _OPSET)]
    return onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets, graph={"name": "dinov2"})


class _Graph:
    def __init__(self, prefix: str) -> None:
        self._prefix, self._model = prefix, onnx.ModelProto()

    def add(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """The name of a new node's output. Inputs are names, or values that become constants."""
        name = name or f"{self._prefix}/{len(self._model.graph.node)}"
        self._model.graph.node.append(
            helper.make_node(operator, map(self._named, inputs), [name], **attributes)
        )
        return name

    def quantized(self, values: str) -> list[str]:
        """The names of the 8-bit levels, their step and their zero."""
        names = [f"{values}/{part}" for part in ("levels", "step", "zero")]
        self._model.graph.node.append(helper.make_node("DynamicQuantizeLinear", [values], names))
        return names

    def piece(self, inputs: Sequence[Any], outputs: Sequence[str]) -> bytes:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        ends = onnx.ModelProto(graph={"input": inputs, "output": results})
        return self._model.SerializeToString() + ends.SerializeToString()

    def run(self, taken: Any, outputs: Sequence[str], samples: Sequence[Array]) -> list[list[Array]]:
        session = open_session(self.piece([taken], outputs) + _ending().SerializeToString())
        return [session.run(None, {taken.name: sample}) for sample in samples]

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array, constants = np.asarray(value), self._model.graph.initializer
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        constants.append(numpy_helper.from_array(array, f"{self._prefix}/constant-{len(constants)}"))
        return constants[-1].name


def _embedded(graph: _Graph, config: Config, weights: Weights) -> str:
    width, registers = config["hidden_size"], config["model_type"] == "dinov2_with_registers"
    projection = (weights(f"embeddings.patch_embeddings.projection.{part}") for part in ("weight", "bias"))
    patches = graph.add("Conv", "pixels", *projection, strides=[config["patch_size"]] * 2)
    positions = weights("embeddings.position_embeddings")[0]
    side = round((len(positions) - 1) ** 0.5)
    # PyTorch's bicubic filter has another coefficient when it antialiases, as the registers variants ask.
    cubic: Any = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1} if registers else {}
    grid = positions[1:].T.reshape(1, width, side, side)
    resized = graph.add("Resize", grid, "", "", graph.add("Shape", patches), mode="cubic", **cubic)
    patches = graph.add("Transpose", graph.add("Reshape", graph.add("Add", patches, resized), [width, -1]))
    leading = [weights("embeddings.cls_token")[0] + positions[:1]]
    leading += [weights("embeddings.register_tokens")[0]] if registers else []
    return graph.add("Concat", np.concatenate(leading), patches, axis=0)


class _Block:
    """Attention, then the perceptron: four matrices (inputs × outputs), with constant factors folded in."""

    def __init__(self, config: Config, weights: Weights, number: int) -> None:
        self._config, self._number = config, number
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._weights: Weights = lambda name: weights(f"encoder.layer.{number}.{name}")
        scales = {"query": (self._width // self._heads) ** -0.5, "key": 1, "value": 1}
        parts = [self._layer(f"attention.attention.{name}", scale) for name, scale in scales.items()]
        self._products = {
            "qkv": tuple(map(np.hstack, zip(*parts, strict=True))),
            "out": self._layer("attention.output.dense", self._weights("layer_scale1.lambda1")),
            "fc1": self._layer("mlp.fc1"),
            "fc2": self._layer("mlp.fc2", self._weights("layer_scale2.lambda1")),
        }

    def probed(self, probes: Sequence[Array]) -> tuple[list[Array], dict[str, Array]]:
        """The probes' tokens after this block in float32, and each channel's peak after its two layer norms."""
        graph = _Graph("probe")
        taken = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["tokens", self._width])
        tokens, *normalized = zip(*graph.run(taken, self.add_to(graph, "tokens", None), probes), strict=True)
        return list(tokens), dict(zip(_SMOOTHED, np.abs(normalized).max(axis=(1, 2)), strict=True))

    def add_to(self, graph: _Graph, tokens: str, peaks: Mapping[str, Array] | None) -> list[str]:
        """Its output, and those of its layer norms. Given their `peaks`, it multiplies in 8 bits."""
        smoothing = {name: _smoothing(peak, self._products[name][0]) for name, peak in (peaks or {}).items()}

        def normalized(tokens: str, layer: str, into: str) -> str:
            scale, bias = (
                self._weights(f"{layer}.{at}") / smoothing.get(into, 1) for at in ("weight", "bias")
            )
            return graph.add(
                "LayerNormalization", tokens, scale, bias, epsilon=self._config["layer_norm_eps"]
            )

        def linear(values: str, name: str) -> str:
            matrix, bias = self._products[name]
            matrix = matrix * smoothing[name][:, None] if name in smoothing else matrix
            product = (
                _product_in_8_bits(graph, values, matrix) if peaks else graph.add("MatMul", values, matrix)
            )
            return graph.add("Add", product, bias)

        first = normalized(tokens, "norm1", into="qkv")
        tokens = graph.add("Add", tokens, linear(self._attended(graph, linear(first, "qkv")), "out"))
        second = normalized(tokens, "norm2", into="fc1")
        hidden = graph.add("Gelu", linear(second, "fc1"))
        return [
            graph.add("Add", tokens, linear(hidden, "fc2"), name=f"layer-{self._number + 1}"),
            first,
            second,
        ]

    def _attended(self, graph: _Graph, qkv: str) -> str:
        qkv = graph.add("Reshape", qkv, [-1, 3, self._heads, self._width // self._heads])
        qkv = graph.add("Transpose", qkv, perm=[1, 2, 0, 3])
        query, key, value = (graph.add("Gather", qkv, at) for at in range(3))
        scores = graph.add("MatMul", query, graph.add("Transpose", key, perm=[0, 2, 1]))
        mixed = graph.add("MatMul", graph.add("Softmax", scores), value)
        return graph.add("Reshape", graph.add("Transpose", mixed, perm=[1, 0, 2]), [-1, self._width])

    def _layer(self, name: str, scale: Any = 1) -> tuple[Array, ...]:
        return self._weights(f"{name}.weight").T * scale, self._weights(f"{name}.bias") * scale


def _probes() -> list[Array]:
    """Noise with blocks and blurs at every scale. It excites the same outlying channels as photos do."""
    random = np.random.default_rng(0)

    def octave(cells: int, interpolation: int) -> Array:
        colour, light = (random.standard_normal((cells, cells, n), np.float32) for n in (3, 1))
        return cv2.resize(colour * 0.6 + light, (_PROBE_SIDE, _PROBE_SIDE), interpolation=interpolation)

    blur, block = cv2.INTER_LINEAR, cv2.INTER_NEAREST
    octaves = (2, blur), (4, block), (8, blur), (16, block), (56, blur), (_PROBE_SIDE, blur)
    images = (np.sum([octave(*each) for each in octaves], axis=0) / 2.5 for _ in range(_PROBES))
    return [image.clip(-2, 2.4).transpose(2, 0, 1)[None].copy() for image in images]


def _smoothing(peaks: Array, matrix: Array) -> Array:
    """SmoothQuant (Xiao et al. 2023): half of each outlying channel's range moves into the weights."""
    rows = np.abs(matrix / _column_peaks(matrix)).max(axis=1)
    ratios = np.maximum(peaks, 1e-3) / np.maximum(rows, 1e-3)
    # In steps, so that a processor's rounding of the peaks hardly ever changes the weights.
    return np.exp2(np.round(np.log2(ratios)) / 2).astype(np.float32)


def _product_in_8_bits(graph: _Graph, values: str, matrix: Array) -> str:
    """Each token is scaled on its own: a few are a hundred times as long as the rest, and would leave them no steps."""
    steps = _column_peaks(matrix) / _INT8_MAX
    highest, lowest = graph.add("ReduceMax", values, [1]), graph.add("ReduceMin", values, [1])
    longest = graph.add("Max", highest, graph.add("Neg", lowest), 1e-12)
    levels, step, zero = graph.quantized(graph.add("Div", values, longest))
    sums = graph.add("MatMulInteger", levels, np.round(matrix / steps).astype(np.int8), zero)
    product = graph.add("Mul", graph.add("Cast", sums, to=TensorProto.FLOAT), graph.add("Mul", step, steps))
    return graph.add("Mul", product, longest)


def _column_peaks(matrix: Array) -> Array:
    return np.maximum(np.abs(matrix).max(axis=0), 1e-20)
