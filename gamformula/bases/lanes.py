"""Four doubles in one instruction. A cubic spline has four non-zeros, too few for Numba to vectorise by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_FOUR = ir.VectorType(ir.DoubleType(), 4)
_FUSED = ("contract",)
_intrinsic: Any = intrinsic  # its annotations keep the first argument, which callers do not pass


def _vector(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(_FOUR, ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [at]), _FOUR.as_pointer()
    )


def _times_plus(builder: Any, vector: Any, scalar: Any, address: Any) -> Any:
    product = builder.fmul(vector, _vector(builder, [scalar] * 4), flags=_FUSED)
    return builder.fadd(product, builder.load(address, align=8, typ=_FOUR), flags=_FUSED)


@_intrinsic
def add_four(_: Any, array: Any, at: Any, factor: Any, four: Any) -> Any:
    """array.flat[at : at + 4] += factor * four, for a contiguous array and a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, *arguments[:2])
        vector = _vector(builder, [builder.extract_value(arguments[3], lane) for lane in range(4)])
        builder.store(_times_plus(builder, vector, arguments[2], address), address, align=8)

    return types.void(array, at, factor, four), generate


@_intrinsic
def four_plus(_: Any, array: Any, at: Any, factor: Any, four: Any) -> Any:
    """The tuple array.flat[at : at + 4] + factor * four."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(builder, [builder.extract_value(arguments[3], lane) for lane in range(4)])
        result = _times_plus(builder, vector, arguments[2], _address(context, builder, array, *arguments[:2]))
        return context.make_tuple(
            builder, four, [builder.extract_element(result, ir.IntType(32)(lane)) for lane in range(4)]
        )

    return four(array, at, factor, four), generate
