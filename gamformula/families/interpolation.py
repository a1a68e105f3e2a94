"""A dear function of one number on many rows, from its values on a fine grid."""

from collections.abc import Callable

import numpy as np

from gamformula.arrays import Array

_ROWS_PER_GRID_POINT = 2  # with fewer, the function itself is as fast


def is_worth_a_grid(x: Array, step: float) -> bool:
    return np.size(x) > 0 and bool(np.ptp(x) + 4 * step < step * np.size(x) / _ROWS_PER_GRID_POINT)


def interpolated(function: Callable[[Array], Array], x: Array, step: float) -> Array:
    """By the cubic through the four nearest multiples of `step`. It errs by step^4 / 40 of the fourth derivative."""
    position = x / step
    cell = np.floor(position)
    first = cell.min()
    table = function(np.arange(first - 1, cell.max() + 3) * step)
    index = (cell - first).astype(np.intp)
    offset = position - cell
    values = (np.diff(table, 3) / 6).take(index)
    for order, node in ((2, 1), (1, 0), (0, -1)):  # Newton's form, from the inside out
        values *= offset - node
        values += (np.diff(table, order) / max(order, 1)).take(index)
    return values
