"""Open an ONNX Runtime session, with the options that this processor needs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

GPUS = (
    "CUDAExecutionProvider",
    "MIGraphXExecutionProvider",
    "ROCMExecutionProvider",
    "DmlExecutionProvider",
)
_FATAL_ONLY = 4
_NO_TELEMETRY, _STARTING = "ORT_DISABLE_TELEMETRY", threading.Lock()

# y = MatMulInteger(uint8 a, int8 b), ready serialized: importing onnx to write it would slow every start.
_PRODUCT = (
    b'\x08\t:d\n\x1a\n\x01a\n\x01b\x12\x01y"\rMatMulInteger:\x00\x12\x01g'
    b"Z\x15\n\x01a\x12\x10\n\x0e\x08\x02\x12\n\n\x03\x12\x01M\n\x03\x12\x01K"
    b"Z\x15\n\x01b\x12\x10\n\x0e\x08\x03\x12\n\n\x03\x12\x01K\n\x03\x12\x01N"
    b"b\x15\n\x01y\x12\x10\n\x0e\x08\x06\x12\n\n\x03\x12\x01M\n\x03\x12\x01NB\x04\n\x00\x10\x14"
)


@contextmanager
def _telemetry_off() -> Iterator[None]:
    """ONNX Runtime reads this variable as it starts, and then never sends an event. The host gets its own back."""
    with _STARTING:
        before, os.environ[_NO_TELEMETRY] = os.environ.get(_NO_TELEMETRY), "1"
        try:
            yield
        finally:
            del os.environ[_NO_TELEMETRY]
            os.environ.update({} if before is None else {_NO_TELEMETRY: before})


@_telemetry_off()
def open_session(graph: bytes | Path, *, gpu: bool = False) -> Any:
    return _session(graph, gpu=gpu, unsigned=_products_saturate())


@cache
def _products_saturate() -> bool:
    """x86 without VNNI clips sums of 8-bit products at 16 bits, which puts features three times as far off.

    Unsigned weights mend that, but with VNNI they take twice as long.
    """
    a, b = np.full((32, 32), 255, np.uint8), np.full((32, 32), 127, np.int8)
    (product,) = _session(_PRODUCT, gpu=False, unsigned=False).run(None, {"a": a, "b": b})
    return not np.array_equal(product, a.astype(np.int32) @ b)


def _session(graph: bytes | Path, *, gpu: bool, unsigned: bool) -> Any:
    """It runs on the caller's thread alone: photos run side by side, and split sums could round otherwise."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would keep a plan for each shape of photo
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
    gpus = [name for name in GPUS if gpu and name in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(graph, options, [*gpus, "CPUExecutionProvider"], enable_fallback=0)
