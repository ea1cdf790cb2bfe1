"""Write tensors out as an ONNX file."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np
import onnx
from onnx import helper, numpy_helper

from barkid.contracts.features import Array
from barkid.contracts.tensors import CHOICE, CONSTANT, INPUT, OPSET, Tensor
from barkid.errors import ModelError

MOST_BYTES = 2_000_000_000
"""Of constants, which leaves the nodes ample room below protobuf's 2 GiB."""

_IR_VERSION = 9
_GRAPH_FIELD = bytes([onnx.ModelProto.GRAPH_FIELD_NUMBER << 3 | 2])


@attrs.frozen(eq=False)
class Port:
    """An input or output of the file. A name in its `shape` stands for a length that varies."""

    name: str
    dtype: Any
    shape: tuple[int | str, ...]
    default: Array | None = None

    @property
    def tensor(self) -> Tensor:
        """Of an input."""
        return Tensor.outputs_of(INPUT, (), 1, name=self.name)[0]


def serialized(
    inputs: Sequence[Port],
    outputs: Mapping[Port, Tensor],
    metadata: Mapping[str, str] | None = None,
    first: Iterable[Tensor] = (),
) -> bytes:
    """The constants behind the tensors `first` open the file, so files with one network share most bytes."""
    constants = (each for each in _in_order([*first, *outputs.values()]) if each.operator == CONSTANT)
    arrays = {each.name: each.attributes["value"] for each in constants if not _is_index(each)}
    arrays |= {port.name: port.default for port in inputs if port.default is not None}
    if sum(array.nbytes for array in arrays.values()) > MOST_BYTES:
        raise ModelError(
            'An ONNX file holds at most 2 GB. Train with one network, or with precision = "int8".',
            code="too_large",
        )
    ends = [helper.make_node("Identity", [_name(each)], [port.name]) for port, each in outputs.items()]
    nodes = [*_nodes(outputs.values(), set()), *ends]
    graph = helper.make_graph(nodes, "barkid", list(map(_info, inputs)), list(map(_info, outputs)))
    # Protobuf takes a message's fields in any order, though its library always writes the nodes first.
    fields = [
        onnx.GraphProto(initializer=[numpy_helper.from_array(array, name)]).SerializeToString()
        for name, array in arrays.items()
    ]
    fields.append(graph.SerializeToString())
    head = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="barkid")
    tail = onnx.ModelProto(producer_version=version("barkid"), opset_import=[helper.make_opsetid("", OPSET)])
    helper.set_model_props(tail, dict(metadata or {}))
    length = _varint(sum(map(len, fields)))
    return b"".join([head.SerializeToString(), _GRAPH_FIELD, length, *fields, tail.SerializeToString()])


def _in_order(results: Iterable[Tensor], *, into_choices: bool = True) -> Iterator[Tensor]:
    """All that `results` need, each after its own inputs. A network is too deep for recursion."""
    seen: set[Tensor] = set()
    waiting = [(each, False) for each in reversed(list(results))]
    while waiting:
        tensor, ready = waiting.pop()
        if ready:
            yield tensor
        elif tensor not in seen:
            seen.add(tensor)
            inputs = tensor.inputs if into_choices or tensor.operator != CHOICE else tensor.inputs[:1]
            waiting += [(tensor, True), *((each, False) for each in reversed(inputs) if each is not None)]


def _nodes(results: Collection[Tensor], outside: set[str]) -> Iterator[Any]:
    """One graph's, less those of the graphs round it. What only one side of a choice needs goes inside that."""
    own = {each.node for each in _in_order(results, into_choices=False)} - outside
    visible = outside | own
    for tensor in _in_order(results):
        if tensor.node not in own or tensor.operator in (CONSTANT, INPUT):
            continue
        own.remove(tensor.node)
        inputs, attributes = tensor.inputs, dict(tensor.attributes)
        if tensor.operator == CHOICE:
            for side, result in zip(("then_branch", "else_branch"), inputs[1:], strict=True):
                attributes[side] = _branch(f"{tensor.node}.{side}", result, visible)
            inputs = inputs[:1]
        names = list(map(_name, inputs))
        for at, each in enumerate(inputs):
            if each is not None and _is_index(each):
                names[at] = f"{tensor.node}.input-{at}"
                value = numpy_helper.from_array(each.attributes["value"])
                yield helper.make_node("Constant", [], [names[at]], value=value)
        outputs = [f"{tensor.node}.{at}" for at in range(tensor.output_count)]
        yield helper.make_node(tensor.operator, names, outputs, **attributes)


def _is_index(tensor: Tensor) -> bool:
    """Axes and shapes stand beside their node, as ONNX's checker cannot read them from inside a choice."""
    return tensor.operator == CONSTANT and tensor.attributes["value"].dtype == np.int64


def _branch(name: str, result: Any, outside: set[str]) -> Any:
    nodes = [*_nodes([result], outside), helper.make_node("Identity", [_name(result)], [name])]
    return helper.make_graph(
        nodes, name, [], [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)]
    )


def _name(tensor: Tensor | None) -> str:
    if tensor is None:
        return ""
    return tensor.attributes["name"] if tensor.operator == INPUT else tensor.name


def _info(port: Port) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
    return helper.make_tensor_value_info(port.name, kind, port.shape)


def _varint(number: int) -> bytes:
    rest, lowest = divmod(number, 128)
    return bytes([lowest + 128]) + _varint(rest) if rest else bytes([lowest])
