"""The compiled row loops. Importing this module loads Numba, so only large data does.

Indices are made unsigned because Numba otherwise tests each one for being negative.
"""

import numpy as np
from numba import njit
from numpy import uint64

from gamformula.arrays import Array

_kernel = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@_kernel
def locate(breaks: Array, x: Array) -> Array:
    """The number of breaks at or below each x: a bisection of all rows in step, which never branches."""
    found = np.zeros(len(x), np.uint32)
    remaining = len(breaks) + 1
    while remaining > 1:
        half = remaining // 2
        middles = breaks[half - 1 :]
        for i in range(len(x)):
            found[i] += np.uint32(half) * np.uint32(x[i] >= middles[found[i]])
        remaining -= half
    return found


@_kernel
def evaluate_pieces(
    x: Array, intervals: Array, origins: Array, rates: Array, firsts: Array, polynomials: Array
) -> tuple[Array, Array]:
    width = polynomials.shape[1]
    starts, values = np.empty((1, len(x)), np.int32), np.empty((1, width, len(x)))
    for i in range(len(x)):
        at = intervals[i]
        position = (x[i] - origins[at]) * rates[at]
        starts[0, i] = firsts[at]
        if width == 4:  # a fixed count lets the compiler unroll the usual, cubic case
            for j in range(4):
                upper = polynomials[at, j, 2] + position * polynomials[at, j, 3]
                values[0, j, i] = polynomials[at, j, 0] + position * (polynomials[at, j, 1] + position * upper)
        else:
            for j in range(width):
                value = 0.0
                for power in range(width - 1, -1, -1):
                    value = value * position + polynomials[at, j, power]
                values[0, j, i] = value
    return starts, values


@_kernel
def add_cross(
    gram: Array, top: int, left: int, weights: Array, starts_a: Array, a: Array, starts_b: Array, b: Array
) -> None:
    """Add A'WB to the block of `gram` at (top, left), for one run of each."""
    stride, flat = uint64(gram.shape[1]), gram.ravel()[top * gram.shape[1] + left :]
    if len(b) == 4:
        for i in range(len(weights)):
            corner = uint64(starts_a[i]) * stride + uint64(starts_b[i])
            w = weights[i]
            b0, b1, b2, b3 = w * b[0, i], w * b[1, i], w * b[2, i], w * b[3, i]
            for j in range(len(a)):
                at, value = corner + uint64(j) * stride, a[j, i]
                flat[at] += value * b0
                flat[at + uint64(1)] += value * b1
                flat[at + uint64(2)] += value * b2
                flat[at + uint64(3)] += value * b3
    else:
        for j in range(len(a)):
            for k in range(len(b)):
                shift = uint64(j) * stride + uint64(k)
                for i in range(len(weights)):
                    flat[uint64(starts_a[i]) * stride + uint64(starts_b[i]) + shift] += weights[i] * a[j, i] * b[k, i]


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
        for j in range(len(values)):
            sums[uint64(starts[i]) + uint64(j)] += vector[i] * values[j, i]


@_kernel
def add_product(total: Array, coefficients: Array, starts: Array, values: Array) -> None:
    """Add B times `coefficients` to `total`, for one run."""
    for j in range(len(values)):
        for i in range(len(total)):
            total[i] += coefficients[uint64(starts[i]) + uint64(j)] * values[j, i]
