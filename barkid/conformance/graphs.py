"""Hold a component's optional `graph` to what the component itself gives."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from barkid.conformance.trials import Trial
from barkid.contracts.components import Component, Descriptor
from barkid.contracts.features import Array, LocalSet, State, Vectors
from barkid.contracts.tensors import Tensor
from barkid.pipeline.checked import checked_state

_TOLERANCE = 1e-3


def graph_differs(component: Component, trials: Sequence[Trial]) -> str | None:
    """Parameters under which it declines to be exported are no breach."""
    exported = _Exported(component)
    for trial in trials:
        given = trial.make_input()
        if isinstance(given[0], list) and isinstance(given[0][0], LocalSet):
            continue
        if isinstance(component, Descriptor):
            given = given[0], np.ones_like(given[1])
        expected = trial.run(component, _itself, *given)[0]
        try:
            found = trial.run(component, lambda _, state: (exported, checked_state(state)), *given)[0]
        except NotImplementedError:
            return None
        allowed = _TOLERANCE * (np.linalg.norm(expected) + _TOLERANCE)
        if isinstance(component, Descriptor):
            # Libraries round pixels differently when they resize, and 8-bit networks amplify that.
            allowed += 2 * np.linalg.norm(
                trial.run(component, _itself, _jittered(given[0]), given[1])[0] - expected
            )
        if found.shape != expected.shape or not np.linalg.norm(found - expected) <= allowed:
            return f"on {trial.name}, the graph gave other values"
    return None


def _jittered(image: Array) -> Array:
    """A few of its values are a level off."""
    return image ^ (np.random.default_rng(0).random(image.shape) < 0.05)


def _itself(component: Component, state: State) -> tuple[Any, State]:
    return component, checked_state(state)


@attrs.frozen(slots=False)
class _Exported:
    """Stands in for a component of any kind, and answers from its graph."""

    _component: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self._component, name)

    def describe(self, image: Array, _mask: Array) -> Array:
        return self._describe(image)

    def encode(self, feature: Vectors, state: State) -> Array:
        return _compiled(lambda rows: self._component.graph(rows, feature.blocks, state), "rows")(
            feature.values
        )

    def score(self, vectors: Array, state: State) -> Array:
        return _compiled(lambda rows: self._component.graph(rows, state), "rows")(vectors)

    def join(self, parts: Mapping[str, Array], state: State) -> Array:
        def graph(*given: Tensor) -> Tensor:
            return self._component.graph(dict(zip(parts, given, strict=True)), state)

        return _compiled(graph, *parts)(*parts.values())

    @cached_property
    def _describe(self) -> Callable[..., Array]:
        return _compiled(self._component.graph, "image", dtype=np.uint8, axes=3)


def _compiled(
    graph: Callable[..., Tensor], *names: str, dtype: Any = np.float32, axes: int = 2
) -> Callable[..., Array]:
    """A function of arrays, run by ONNX Runtime."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    from barkid.export.serializing import Port, serialized

    ports = [Port(name, dtype, tuple(f"{name}_{axis}" for axis in range(axes))) for name in names]
    output = {Port("output", np.float32, ("count", "length")): graph(*(port.tensor for port in ports))}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(serialized(ports, output), options, ["CPUExecutionProvider"])

    def run(*arrays: Array) -> Array:
        given = {name: np.ascontiguousarray(each, dtype) for name, each in zip(names, arrays, strict=True)}
        return session.run(None, given)[0]

    return run
