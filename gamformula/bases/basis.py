"""What a basis is: a set of functions of which only a few are non-zero on any row."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg.band import Band
lazy from gamformula.linalg import kernels

Columns = Mapping[str, Array]


class Basis(Protocol):
    """Frozen, and free of training rows, so that prediction replays it."""

    @property
    def size(self) -> int:
        """The number of functions."""

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        """Evaluate on `columns`. `compiled` allows a Numba kernel, and never changes the result."""


def locate(breaks: Array, x: Array, compiled: bool) -> Array:
    """The number of `breaks` at or below each x."""
    if compiled:
        return kernels.locate(breaks, x)
    # Sorting x costs less than the mispredicted branches of searching in a random order.
    order = x.argsort()
    found = np.empty(len(x), np.intp)
    found[order] = breaks.searchsorted(x[order], "right")
    return found
