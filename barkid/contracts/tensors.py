"""The values of an ONNX graph, in which a component's `graph` method repeats its arithmetic."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from typing import Any
from weakref import WeakValueDictionary

import attrs
import numpy as np

OPSET = 20
"""The version of ONNX's standard operators."""

INPUT, CONSTANT, CHOICE = "(input)", "(constant)", "If"

_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9}
_END = np.iinfo(np.int64).max

_tensors: WeakValueDictionary[str, Tensor] = WeakValueDictionary()


def _operator(name: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda tensor, other: tensor.op(name, _operand(other))


def _reflected(name: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda tensor, other: _operand(other).op(name, tensor)


@attrs.frozen(eq=False, repr=False)
class Tensor:
    """An array that an exported file will compute. Arithmetic on it only records what to do.

    It has NumPy's operators, for which numbers and arrays count as float32, and `op` for any of ONNX's.
    Equal expressions are one object, so what several components ask for is computed once.
    """

    operator: str
    inputs: tuple[Tensor | None, ...]
    attributes: Mapping[str, Any]
    node: str  # a digest of the three above
    output: int = 0
    output_count: int = 1

    __array_ufunc__ = None  # so that `array @ tensor` comes here

    @staticmethod
    def outputs_of(operator: str, inputs: Iterable[Any], count: int, **attributes: Any) -> list[Tensor]:
        """The outputs of an ONNX operator. An input that is None is left out."""
        given = tuple(None if each is None else Tensor.of(each) for each in inputs)
        names = ["" if each is None else each.name for each in given]
        digest = hashlib.sha256(repr((operator, count, names)).encode())
        for key, value in sorted(attributes.items()):
            array = np.asarray(value, order="C")
            digest.update(repr((key, array.dtype.str, array.shape)).encode())
            digest.update(array.reshape(-1).view(np.uint8).data)
        made = [
            Tensor(operator, given, attributes, digest.hexdigest()[:16], at, count) for at in range(count)
        ]
        return [_tensors.setdefault(each.name, each) for each in made]

    @staticmethod
    def of(value: Any) -> Tensor:
        """A constant: floats become float32, and Python's whole numbers int64."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        return Tensor.outputs_of(CONSTANT, (), 1, value=array)[0]

    @staticmethod
    def join(parts: Iterable[Any], axis: int = -1) -> Tensor:
        """`numpy.concatenate`."""
        first, *others = map(_operand, parts)
        return first.op("Concat", *others, axis=axis) if others else first

    @property
    def name(self) -> str:
        return f"{self.node}.{self.output}"

    def op(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        """A standard operator on this tensor and `others`, as in `values.op("Softmax", axis=1)`."""
        return Tensor.outputs_of(operator, (self, *others), 1, **attributes)[0]

    def astype(self, dtype: Any) -> Tensor:
        return self.op("Cast", to=_ELEMENT_TYPES[np.dtype(dtype).name])

    def reshape(self, *shape: int) -> Tensor:
        return self.op("Reshape", np.array(shape, np.int64))

    def sum(self, axis: int = -1) -> Tensor:
        """Like the other reductions, it keeps the axis, with a length of 1."""
        return self.op("ReduceSum", [axis])

    def mean(self, axis: int = -1) -> Tensor:
        return self.op("ReduceMean", [axis])

    def max(self, axis: int = -1) -> Tensor:
        return self.op("ReduceMax", [axis])

    def argmax(self, axis: int = -1) -> Tensor:
        """As float32, like every number here."""
        return self.op("ArgMax", axis=axis).astype(np.float32)

    def log_softmax(self) -> Tensor:
        return self.op("LogSoftmax", axis=-1)

    def take(self, indices: Any, axis: int = -1) -> Tensor:
        """`numpy.take`. Negative indices count from the end."""
        whole = indices.astype(np.int64) if isinstance(indices, Tensor) else np.asarray(indices, np.int64)
        return self.op("Gather", whole, axis=axis)

    def slice(self, start: int, stop: int | None = None, axis: int = -1) -> Tensor:
        return self.op("Slice", [start], [_END if stop is None else stop], [axis])

    def split(self, blocks: Mapping[str, int]) -> dict[str, Tensor]:
        """Runs of columns of these lengths, as `Vectors.split` gives them."""
        ends = accumulate(blocks.values())
        return {name: self.slice(end - blocks[name], end) for name, end in zip(blocks, ends, strict=True)}

    def resized(self, sides: Tensor, **attributes: Any) -> Tensor:
        """An image with this height and width, by ONNX's `Resize` with antialiasing, as Pillow has it."""
        shape = Tensor.join([[1], sides, [3]]).astype(np.int64)
        batch = self.op("Unsqueeze", [0])  # ONNX Runtime finds the channels only in a batch
        return batch.op("Resize", None, None, shape, antialias=1, exclude_outside=1, **attributes).op(
            "Squeeze", [0]
        )

    def where(self, true: Any, false: Any) -> Tensor:
        """`numpy.where`, with this as its condition."""
        return self._with("Where", true, false)

    def choose(self, true: Tensor, false: Tensor) -> Tensor:
        """Like `where` for one condition, but only the side that is taken is computed. Both are float32."""
        return self.op(CHOICE, true, false)

    def maximum(self, other: Any) -> Tensor:
        return self._with("Max", other)

    def minimum(self, other: Any) -> Tensor:
        return self._with("Min", other)

    def equals(self, other: Any) -> Tensor:
        return self._with("Equal", other)

    def _with(self, operator: str, *others: Any) -> Tensor:
        return self.op(operator, *map(_operand, others))

    def __bool__(self) -> bool:
        raise TypeError("a Tensor has no value until its file runs, so use `where` in place of `if`")

    def __neg__(self) -> Tensor:
        return self.op("Neg")

    def __invert__(self) -> Tensor:
        return self.op("Not")

    __add__, __radd__ = _operator("Add"), _reflected("Add")
    __sub__, __rsub__ = _operator("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _operator("Mul"), _reflected("Mul")
    __truediv__, __rtruediv__ = _operator("Div"), _reflected("Div")
    __matmul__, __rmatmul__ = _operator("MatMul"), _reflected("MatMul")
    __pow__ = _operator("Pow")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")


def _operand(value: Any) -> Tensor:
    if isinstance(value, Tensor) or np.asarray(value).dtype == bool:
        return Tensor.of(value)
    return Tensor.of(np.asarray(value, np.float32))
