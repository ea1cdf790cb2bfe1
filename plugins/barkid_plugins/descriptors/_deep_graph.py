"""The steps of the `deep` descriptor on a converted DINOv2, for an exported file."""

from typing import Any

import numpy as np

from barkid import Array, Tensor
from barkid_plugins.descriptors._network import Intake
from barkid_plugins.descriptors._pooling import LEAST_VARIANCE, MAX_ASPECT

_PILLOW_BICUBIC = -0.5
_MIDDLE = np.uint8(128)


def input_graph(image: Tensor, side: int, intake: Intake) -> tuple[Tensor, Tensor]:
    """`network_input` with the channels first, and its number of patches."""
    sides = image.op("Shape", end=2).astype(np.float32)
    aspects = (sides / sides.take([1, 0])).maximum(1 / MAX_ASPECT).minimum(MAX_ASPECT)
    grid = (side * aspects.op("Sqrt") / intake.patch).op("Round").maximum(1)
    resized = image.resized(grid * intake.patch, mode="cubic", cubic_coeff_a=_PILLOW_BICUBIC)
    pixels = (resized.astype(np.float32) / 255 - intake.mean) / intake.spread
    return pixels.op("Transpose", perm=[2, 0, 1]).op("Unsqueeze", [0]), grid.op("ReduceProd")


def tokens_graph(content: Array, pixels: Tensor) -> list[Tensor]:
    """The layers that the network in this ONNX file makes of `pixels`."""
    import onnx

    graph = onnx.ModelProto.FromString(content.data).graph
    values: dict[str, Any] = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    values |= {graph.input[0].name: pixels, "": None}
    for node in graph.node:
        inputs = [values[name] for name in node.input]
        if node.op_type == "MatMulInteger" and inputs[1].dtype == np.int8:
            # Products with signed weights overflow on x86 without VNNI, unless each client sets an option.
            inputs = [inputs[0], inputs[1].view(np.uint8) + _MIDDLE, inputs[2], _MIDDLE]
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        outputs = Tensor.outputs_of(node.op_type, inputs, len(node.output), **attributes)
        values.update(zip(node.output, outputs, strict=True))
    return [values[each.name] for each in graph.output]


def pooled_graph(tokens: Tensor, patch_count: Tensor) -> dict[str, Tensor]:
    """`pooled`, where the patches are the last tokens."""
    centred = tokens - tokens.mean()
    tokens = centred / ((centred * centred).mean() + LEAST_VARIANCE).op("Sqrt")
    patches = tokens.op("Slice", (-patch_count).astype(np.int64), tokens.op("Shape", end=1), [0])
    mean = patches.mean(axis=0)
    spread = ((patches - mean) * (patches - mean)).mean(axis=0).op("Sqrt")
    return {"token": tokens.slice(0, 1, axis=0), "mean": mean, "spread": spread}
