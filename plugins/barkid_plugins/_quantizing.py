"""Keep a large matrix in 16-bit integers: as small as float16, finer, and much quicker to unpack."""

import numpy as np

from barkid import Array, State


def quantized(matrix: Array) -> dict[str, Array]:
    """The state that stands for a matrix: integers, and the size of their step in each column."""
    steps = (np.maximum(np.abs(matrix).max(axis=0), 1e-30) / np.iinfo(np.int16).max).astype(np.float32)
    return {"matrix": np.rint(matrix / steps).astype(np.int16), "steps": steps}


def times_quantized(vectors: Array, state: State) -> Array:
    """`vectors @ matrix`."""
    matrix = state["matrix"].astype(np.float32)
    if len(vectors) < len(matrix):  # the steps go on whichever is smaller
        return vectors @ matrix * state["steps"]
    return vectors @ (matrix * state["steps"])
