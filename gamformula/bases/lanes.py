"""Four doubles in one instruction. A cubic spline has four non-zeros, too few for Numba to vectorise by itself.

To Numba they are a tuple; the compiler then drops the packing and unpacking between these operations.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_FOUR, _TUPLE, _LANE = ir.VectorType(ir.DoubleType(), 4), types.UniTuple(types.float64, 4), ir.IntType(32)
_FUSED = ("contract",)
_intrinsic: Any = intrinsic  # its annotations keep the first argument, which callers do not pass


def _vector(builder: Any, value: Any) -> Any:
    """From a tuple, or from one number for all lanes."""
    vector = ir.Constant(_FOUR, ir.Undefined)
    for lane in range(4):
        number = value if value.type == _FOUR.element else builder.extract_value(value, lane)
        vector = builder.insert_element(vector, number, _LANE(lane))
    return vector


def _tuple(context: Any, builder: Any, vector: Any) -> Any:
    return context.make_tuple(builder, _TUPLE, [builder.extract_element(vector, _LANE(lane)) for lane in range(4)])


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _FOUR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array.flat[at : at + 4], for a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _tuple(context, builder, builder.load(_address(context, builder, array, *arguments), align=8, typ=_FOUR))

    return _TUPLE(array, types.int64), generate


@_intrinsic
def store(_: Any, array: Any, at: Any, four: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(_vector(builder, arguments[2]), _address(context, builder, array, *arguments[:2]), align=8)

    return types.void(array, types.int64, four), generate


def _lanewise(instruction: str) -> Any:
    def operation(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vectors = (_vector(builder, argument) for argument in arguments)
            return _tuple(context, builder, getattr(builder, instruction)(*vectors, flags=_FUSED))

        return _TUPLE(first, second), generate

    return _intrinsic(operation)


plus, times = _lanewise("fadd"), _lanewise("fmul")


@_intrinsic
def total(_: Any, four: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(builder, arguments[0])
        swapped = builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_LANE, 4), [2, 3, 0, 1]))
        pairs = builder.fadd(vector, swapped)
        return builder.fadd(*(builder.extract_element(pairs, _LANE(lane)) for lane in range(2)))

    return types.float64(four), generate
