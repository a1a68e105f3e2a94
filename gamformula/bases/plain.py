"""The bases of parametric terms: a constant, factor indicators and numeric columns."""

from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Columns
from gamformula.linalg.band import Band


@dataclass(frozen=True)
class Constant:
    size = 1

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return Band.full(np.ones((1, n_rows)))


@dataclass(frozen=True)
class Indicator:
    """One function per level of a factor. A negative code (a level not seen in fitting) has none."""

    key: str
    size: int

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        codes = columns[self.key]
        return Band(np.maximum(codes, 0, dtype=np.int32)[None], (codes >= 0).astype(float)[None, None])


@dataclass(frozen=True)
class Level:
    """The indicator of one level of a factor."""

    key: str
    code: int
    size = 1

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return Band.full((columns[self.key] == self.code)[None])


@dataclass(frozen=True, eq=False)
class Products:
    """Every product of one column, or none, from each numeric variable, but for the constant.

    The columns are shifted and scaled first: a timestamp times x is otherwise all but a multiple of x.
    """

    keys: tuple[str, ...]
    centres: tuple[Array, ...]  # one per column of each variable
    scales: tuple[Array, ...]

    @classmethod
    def unchanged(cls, key: str) -> Products:
        return cls((key,), (np.zeros(1),), (np.ones(1),))

    @property
    def size(self) -> int:
        return prod(len(centres) + 1 for centres in self.centres) - 1

    def plain_products(self) -> Array:
        """The products of the columns as they were, in terms of the constant and then these functions."""
        return reduce(
            np.kron,
            [np.vstack([centres, np.diag(scales)]) for centres, scales in zip(self.centres, self.scales, strict=True)],
        )

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        result = np.ones((1, n_rows))
        for key, centres, scales in zip(self.keys, self.centres, self.scales, strict=True):
            shifted = (np.atleast_2d(columns[key].T) - centres[:, None]) / scales[:, None]
            if len(self.keys) == 1:
                return Band.full(shifted)
            result = np.concatenate([result[:, None], result[:, None] * shifted], axis=1).reshape(-1, n_rows)
        return Band.full(result[1:])
