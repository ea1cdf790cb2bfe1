"""Compile the inner loops."""

import os
from collections.abc import Callable

import numba


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A serial numba kernel that releases the GIL, so photos run side by side on threads."""
    keep = os.environ.get("BARKID_KEEP_COMPILED") == "1"  # an app that embeds barkid gets no file unasked
    try:
        return numba.njit(function, nogil=True, cache=keep, error_model="numpy")
    except RuntimeError:  # a read-only install with no home has nowhere to keep compiled code
        return numba.njit(function, nogil=True, error_model="numpy")
