"""The compiled row loops. Importing this module loads Numba, so only large data does.

Indices are made unsigned because Numba otherwise tests each one for being negative.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numpy import uint64

from gamformula.arrays import Array
from gamformula.bases.lanes import add_four, four_plus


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
    n_cells, span = 8 * len(breaks), breaks[-1] - breaks[0]
    rate = (n_cells - 1) / span if span > 1e-290 else 0.0
    before, remaining = np.zeros(n_cells + 1, np.uint32), 1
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
    starts, values = np.empty((1, len(x)), np.int32), np.empty((1, width, len(x)))
    for i in range(len(x)):
        at = intervals[i]
        position = (x[i] - origins[at]) * rates[at]
        starts[0, i] = firsts[at]
        if width == 4:
            four = (0.0, 0.0, 0.0, 0.0)
            for power in range(3, -1, -1):
                four = four_plus(polynomials, 16 * np.int64(at) + 4 * power, position, four)
            values[0, 0, i], values[0, 1, i], values[0, 2, i], values[0, 3, i] = four
        else:
            for j in range(width):
                value = 0.0
                for power in range(width - 1, -1, -1):
                    value = value * position + polynomials[at, power, j]
                values[0, j, i] = value
    return starts, values


@_kernel
def add_cross(
    gram: Array, top: int, left: int, weights: Array, starts_a: Array, a: Array, starts_b: Array, b: Array
) -> None:
    """Add A'WB to the block of `gram` at (top, left), for one run of each."""
    stride = gram.shape[1]
    if len(a) == len(b) == 4:
        for i in range(len(weights)):
            corner, w = (top + starts_a[i]) * stride + left + starts_b[i], weights[i]
            four = (w * b[0, i], w * b[1, i], w * b[2, i], w * b[3, i])
            for j in range(4):
                add_four(gram, corner + j * stride, a[j, i], four)
    elif len(b) == 4:
        for j in range(len(a)):
            for i in range(len(weights)):
                corner = (top + starts_a[i] + j) * stride + left + starts_b[i]
                add_four(gram, corner, weights[i] * a[j, i], (b[0, i], b[1, i], b[2, i], b[3, i]))
    else:
        for j in range(len(a)):
            for k in range(len(b)):
                for i in range(len(weights)):
                    gram[uint64(top + starts_a[i] + j), uint64(left + starts_b[i] + k)] += (
                        weights[i] * a[j, i] * b[k, i]
                    )


@_kernel
def add_form(
    total: Array, matrix: Array, top: int, left: int, starts_a: Array, a: Array, starts_b: Array, b: Array
) -> None:
    """Add the diagonal of AMB' to `total`, for one run of each and the block M of `matrix` at (top, left)."""
    stride, flat = uint64(matrix.shape[1]), matrix.ravel()[top * matrix.shape[1] + left :]
    for i in range(len(total)):
        corner, value = uint64(starts_a[i]) * stride + uint64(starts_b[i]), 0.0
        for j in range(len(a)):
            at, inner = corner + uint64(j) * stride, 0.0
            if len(b) == 4:
                for k in range(4):
                    inner += flat[at + uint64(k)] * b[k, i]
            else:
                for k in range(len(b)):
                    inner += flat[at + uint64(k)] * b[k, i]
            value += inner * a[j, i]
        total[i] += value


@_kernel
def add_sums(sums: Array, vector: Array, starts: Array, values: Array) -> None:
    """Add B'v to `sums`, for one run."""
    for i in range(len(vector)):
        if len(values) == 4:
            add_four(sums, np.int64(starts[i]), vector[i], (values[0, i], values[1, i], values[2, i], values[3, i]))
        else:
            for j in range(len(values)):
                sums[uint64(starts[i] + j)] += vector[i] * values[j, i]


@_kernel
def add_product(total: Array, coefficients: Array, starts: Array, values: Array) -> None:
    """Add B times `coefficients` to `total`, for one run."""
    for j in range(len(values)):
        for i in range(len(total)):
            total[i] += coefficients[uint64(starts[i]) + uint64(j)] * values[j, i]
