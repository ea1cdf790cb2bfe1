"""Keep a large matrix in 16-bit integers: as small as float16, finer, and much quicker to unpack."""

import weakref

import numpy as np

from barkid import Array, State

_unpacked: dict[int, Array] = {}


def quantized(matrix: Array) -> dict[str, Array]:
    """The state that stands for a matrix: integers, and the size of their step in each column."""
    steps = (np.maximum(np.abs(matrix).max(axis=0), 1e-30) / np.iinfo(np.int16).max).astype(np.float32)
    return {"matrix": np.rint(matrix / steps).astype(np.int16), "steps": steps}


def unquantized(state: State) -> Array:
    return state["matrix"] * state["steps"]


def times_quantized(vectors: Array, state: State) -> Array:
    """`vectors @ matrix`."""
    matrix = _as_floats(state["matrix"])
    if len(vectors) < len(matrix):  # the steps go on whichever is smaller
        return vectors @ matrix * state["steps"]
    return vectors @ (matrix * state["steps"])


def _as_floats(matrix: Array) -> Array:
    """Unpacking takes longer than one photo's product, so it is kept for as long as a finished state lives."""
    if matrix.flags.writeable:
        return matrix.astype(np.float32)
    if (floats := _unpacked.get(id(matrix))) is None:
        floats = _unpacked[id(matrix)] = matrix.astype(np.float32)
        weakref.finalize(matrix, _unpacked.pop, id(matrix), None)
    return floats
