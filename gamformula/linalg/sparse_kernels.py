"""The compiled loops of `sparse.py`. A sparse matrix comes as its three arrays, with sorted indices."""

import numpy as np
from numba import njit

from gamformula.arrays import Array

type Compressed = tuple[Array, Array, Array]  # where each row starts, and the entries' columns and values


@njit(cache=True, nogil=True)
def subtract_product(lower: Array, first: Compressed, second: Compressed) -> None:
    """Take `first` @ `second` from the lower triangle of a dense matrix."""
    starts, columns, values = first
    other_starts, other_columns, other_values = second
    for i in range(len(lower)):
        for place in range(starts[i], starts[i + 1]):
            k, value = columns[place], values[place]
            for other in range(other_starts[k], other_starts[k + 1]):
                if other_columns[other] > i:
                    break
                lower[i, other_columns[other]] -= value * other_values[other]


@njit(cache=True, nogil=True)
def bilinear_forms(lower: Array, rows: Compressed, left: Array, right: Array) -> Array:
    """The entries (left, right) of WMW', for W = `rows` and the symmetric M of which this is the lower triangle."""
    starts, columns, values = rows
    forms = np.zeros(len(left))
    for pair in range(len(left)):
        for place in range(starts[left[pair]], starts[left[pair] + 1]):
            i, total = columns[place], 0.0
            for other in range(starts[right[pair]], starts[right[pair] + 1]):
                j = columns[other]
                total += values[other] * lower[max(i, j), min(i, j)]
            forms[pair] += values[place] * total
    return forms


@njit(cache=True, nogil=True)
def selected_inverse(upper: Compressed, pivots: Array) -> tuple[Array, Array]:
    """The inverse Z of U'DU on the diagonal and wherever U has room, from Takahashi's Z = D^-1 U^-T + (I - U)Z.

    `upper` is U above its unit diagonal. It must store all its fill, even where that happens to be zero.
    """
    starts, columns, values = upper
    entries, diagonal = np.zeros(len(values)), 1 / pivots
    places = np.full(len(pivots), -1)  # of the present row's columns
    for i in range(len(pivots) - 1, -1, -1):
        for place in range(starts[i], starts[i + 1]):
            places[columns[place]] = place
        for place in range(starts[i], starts[i + 1]):
            k = columns[place]
            entries[place] -= values[place] * diagonal[k]
            for known in range(starts[k], starts[k + 1]):
                other = places[columns[known]]
                if other >= 0:
                    entries[other] -= values[place] * entries[known]
                    entries[place] -= values[other] * entries[known]
        for place in range(starts[i], starts[i + 1]):
            diagonal[i] -= values[place] * entries[place]
            places[columns[place]] = -1
    return diagonal, entries
