"""The compiled row loops. Importing this module loads Numba, so only large data does.

A run of a band comes as its starts and its (rows, width) values, so that a row's values load at once.
Indices are made unsigned because Numba otherwise tests each one for being negative.
All of them are in this one file, because Numba renews a cached kernel only when the kernel's own file changes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy import uint64

from gamformula.arrays import Array

_GRID_CELLS_PER_BREAK = 8  # in `locate`: enough that a cell seldom holds two breaks
_SMALLEST_SPAN = 1e-290  # the number of cells divided by anything less could overflow
_ROWS_PER_SPREAD_SUM = 8  # in `cross`: with fewer rows for each entry, spreading the sums out costs more than it saves

# Four doubles in one instruction. A cubic spline has four non-zeros, too few for Numba to vectorise by itself, and with
# plain loops the million-row benchmarks take 36 to 53% longer. To Numba the four are a tuple; the compiler then drops
# the packing and unpacking between these operations.

_FOUR = ir.VectorType(ir.DoubleType(), 4)
_TUPLE = types.UniTuple(types.float64, 4)
_LANE = ir.IntType(32)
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


# The kernels


def _kernel(function: Callable[..., Any]) -> Any:
    compiler = partial(njit, function, nogil=True, fastmath={"contract"}, error_model="numpy")
    try:
        return compiler(cache=True)
    except RuntimeError:  # neither the install nor the home folder is writable, as in many containers
        return compiler()


@_kernel
def locate(breaks: Array, x: Array) -> Array:
    """The number of breaks at or below each x.

    An even grid gives each row a lower bound. What is left is bisected for all rows in step, which never branches.
    """
    found = np.zeros(len(x), np.uint32)
    if len(breaks) == 0:
        return found
    n_cells = _GRID_CELLS_PER_BREAK * len(breaks)
    span = breaks[-1] - breaks[0]
    rate = (n_cells - 1) / span if span > _SMALLEST_SPAN else 0.0
    before = np.zeros(n_cells + 1, np.uint32)
    remaining = 1
    for value in breaks:
        cell = np.int64(_cell(value, breaks[0], rate, n_cells)) + 1
        before[cell] += 1
        remaining = max(remaining, before[cell] + 1)
    for index in range(n_cells):
        before[index + 1] += before[index]
    padded = np.full(len(breaks) + remaining, np.inf)
    for index in range(len(breaks)):
        padded[index] = breaks[index]
    for i in range(len(x)):
        found[i] = before[_cell(x[i], breaks[0], rate, n_cells)]
    while remaining > 1:
        half = remaining // 2
        for i in range(len(x)):
            found[i] += np.uint32(half) * np.uint32(x[i] >= padded[uint64(found[i] + half - 1)])
        remaining -= half
    return found


@njit(inline="always")
def _cell(value: float, origin: float, rate: float, n_cells: int) -> np.uint32:
    return np.uint32(min(max((value - origin) * rate, 0.0), n_cells - 1.0))


@_kernel
def evaluate_pieces(
    x: Array, intervals: Array, origins: Array, rates: Array, firsts: Array, polynomials: Array
) -> tuple[Array, Array]:
    """`polynomials` is (intervals, power, function)."""
    width = polynomials.shape[1]
    starts = np.empty((1, len(x)), np.int32)
    values = np.empty((1, len(x), width))
    for i in range(len(x)):
        at = intervals[i]
        position = (x[i] - origins[at]) * rates[at]
        starts[0, i] = firsts[at]
        if width == 4:
            four = load(polynomials, 16 * at + 12)
            for power in range(2, -1, -1):
                four = plus(times(position, four), load(polynomials, 16 * at + 4 * power))
            store(values, 4 * i, four)
        else:
            for j in range(width):
                value = 0.0
                for power in range(width - 1, -1, -1):
                    value = value * position + polynomials[at, power, j]
                values[0, i, j] = value
    return starts, values


@_kernel
def tensor_product(starts_a: Array, a: Array, size_b: int, starts_b: Array, b: Array) -> tuple[Array, Array]:
    """The band of every product of a function of A and one of B."""
    n_rows = b.shape[1]
    width = b.shape[2]
    n_runs = len(a) * a.shape[2] * len(b)
    starts = np.empty((n_runs, n_rows), np.int32)
    values = np.empty((n_runs, n_rows, width))
    run = 0
    for r in range(len(a)):
        for j in range(a.shape[2]):
            for s in range(len(b)):
                for i in range(n_rows):
                    starts[run, i] = (starts_a[r, i] + j) * size_b + starts_b[s, i]
                factors = a[r]
                inner = b[s]
                products = values[run]
                if width == 4:
                    for i in range(n_rows):
                        store(products, 4 * i, times(factors[i, j], load(inner, 4 * i)))
                else:
                    for i in range(n_rows):
                        for k in range(width):
                            products[i, k] = factors[i, j] * inner[i, k]
                run += 1
    return starts, values


@_kernel
def cross(
    weights: Array, size_a: int, starts_a: Array, a: Array, size_b: int, starts_b: Array, b: Array, same: bool
) -> Array:
    """A'WB for two whole bands. Of the `same` band's runs, each pair is visited once.

    Loading four numbers that partly overlap four just stored stalls the processor. So while the block is small, each
    start of B adds into four columns of its own, and `_folded` puts them together.
    """
    n_pairs = len(a) * (len(a) + 1) // 2 if same else len(a) * len(b)
    mirrored = same and len(a) > 1
    is_small = _ROWS_PER_SPREAD_SUM * size_a * size_b <= len(weights) * n_pairs
    step = 4 if b.shape[2] == 4 and is_small else 1
    sums = np.zeros((size_a, size_b * step))
    for lag in range(len(b)):
        for r in range(len(a) - lag if same else len(a)):
            s = r + lag if same else lag
            _add_cross(sums, step, weights, starts_a[r], a[r], starts_b[s], b[s])
        if mirrored and lag == 0:  # adding the transpose will count each run with itself twice
            for at in range(sums.size):
                sums.flat[at] *= 0.5
    block = sums if step == 1 else _folded(sums)
    if mirrored:
        for row in range(size_a):
            for column in range(row + 1):
                block[row, column] = block[column, row] = block[row, column] + block[column, row]
    return block


@_kernel
def _add_cross(sums: Array, step: int, weights: Array, starts_a: Array, a: Array, starts_b: Array, b: Array) -> None:
    """Add A'WB to `sums`, for one run of each, with the columns of each start of B from `step` times that start."""
    stride = sums.shape[1]
    if a.shape[1] == b.shape[1] == 4:
        for i in range(len(weights)):
            at = starts_a[i] * stride + starts_b[i] * step
            four = times(weights[i], load(b, 4 * i))
            for j in range(4):
                store(sums, at + j * stride, plus(times(a[i, j], four), load(sums, at + j * stride)))
    elif a.shape[1] == 1 and b.shape[1] == 4:
        for i in range(len(weights)):
            at = starts_a[i] * stride + starts_b[i] * step
            store(sums, at, plus(times(weights[i] * a[i, 0], load(b, 4 * i)), load(sums, at)))
    else:
        for i in range(len(weights)):
            for j in range(a.shape[1]):
                row = uint64(starts_a[i] + j)
                first = uint64(starts_b[i] * step)
                factor = weights[i] * a[i, j]
                for k in range(b.shape[1]):
                    sums[row, first + uint64(k)] += factor * b[i, k]


@_kernel
def _folded(sums: Array) -> Array:
    """The sums of `_add_cross` for a step of 1, from those for a step of 4."""
    block = np.zeros((len(sums), sums.shape[1] // 4))
    for row in range(len(block)):
        for k in range(4):
            for start in range(block.shape[1] - 3):
                block[row, uint64(start + k)] += sums[row, uint64(4 * start + k)]
    return block


@_kernel
def add_form(forms: Array, matrix: Array, starts_a: Array, a: Array, starts_b: Array, b: Array) -> None:
    """Add the diagonal of AMB' to `forms`, for one run of each."""
    stride = matrix.shape[1]
    if a.shape[1] == b.shape[1] == 4:
        for i in range(len(forms)):
            at = starts_a[i] * stride + starts_b[i]
            four = times(a[i, 0], load(matrix, at))
            for j in range(1, 4):
                four = plus(times(a[i, j], load(matrix, at + j * stride)), four)
            forms[i] += total(times(four, load(b, 4 * i)))
    else:
        for i in range(len(forms)):
            for j in range(a.shape[1]):
                forms[i] += a[i, j] * _dot(matrix, (starts_a[i] + j) * stride + starts_b[i], b, i)


@_kernel
def add_product(products: Array, coefficients: Array, starts: Array, values: Array) -> None:
    """Add B times `coefficients` to `products`, for one run."""
    for i in range(len(products)):
        products[i] += _dot(coefficients, starts[i], values, i)


@njit(inline="always")
def _dot(matrix: Array, at: int, run: Array, row: int) -> float:
    """A row of a run, times as many entries of `matrix.flat` from `at`."""
    if run.shape[1] == 4:
        return total(times(load(matrix, at), load(run, 4 * row)))
    value = 0.0
    for k in range(run.shape[1]):
        value += matrix.flat[uint64(at + k)] * run[row, k]
    return value


@_kernel
def cell_sums(cells: Array, quantities: Array, size: int) -> Array:
    """From (quantities, rows) to (quantities, cells)."""
    sums = np.zeros((len(quantities), size))
    for i in range(len(cells)):
        for q in range(len(quantities)):
            sums[q, uint64(cells[i])] += quantities[q, i]
    return sums
