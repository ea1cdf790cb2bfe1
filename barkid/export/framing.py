"""`barkid.pipeline.framing` as a graph. A triangular filter stands in for OpenCV's areas, which ONNX lacks."""

import math

import numpy as np

from barkid.contracts.tensors import Tensor
from barkid.pipeline.framing import BLANK_SPREAD, MAX_ASPECT, working_side
from barkid.recipes.recipe import Branch


def framed(image: Tensor, branch: Branch) -> Tensor:
    picture = _shrunk(image, working_side(branch))
    sides = _sides(picture)
    if branch.resize == "shrink":
        return picture if branch.size == working_side(branch) else _shrunk(picture, branch.size)
    if branch.resize == "square":
        return _resized(picture, Tensor.of([float(branch.size)] * 2))
    length = sides.max()
    if branch.resize == "area":
        length = sides.op("ReduceProd").op("Sqrt").maximum(length / math.sqrt(MAX_ASPECT))
    return _resized(picture, sides * branch.size / length)


def is_blank(image: Tensor, branch: Branch) -> Tensor:
    planes = _shrunk(image, working_side(branch)).op("Transpose", perm=[2, 0, 1]).reshape(1, 3, -1)
    offsets = planes.astype(np.float32) - planes.astype(np.float32).mean()
    return (offsets * offsets).mean().reshape(1, 3).max() < BLANK_SPREAD**2


def _sides(image: Tensor) -> Tensor:
    return image.op("Shape", end=2).astype(np.float32)


def _shrunk(image: Tensor, long_side: int) -> Tensor:
    sides = _sides(image)
    return _resized(image, sides * long_side / sides.max().maximum(long_side))


def _resized(image: Tensor, sides: Tensor) -> Tensor:
    return image.resized(sides.op("Round").maximum(1), mode="linear")
