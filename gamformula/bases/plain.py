"""The bases of parametric terms: a constant, factor indicators and numeric columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band, Basis, Columns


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
class Wide:
    """Marks a random effect with many levels and one non-zero per row. Placed last, it makes Gram matrices Arrows."""

    basis: Basis

    @property
    def size(self) -> int:
        return self.basis.size

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return self.basis.evaluate(columns, n_rows, compiled)


@dataclass(frozen=True, eq=False)
class Products:
    """Every product of one column from each numeric variable, shifted and scaled."""

    keys: tuple[str, ...]
    centres: Array
    scales: Array

    @classmethod
    def unchanged(cls, key: str) -> "Products":
        return cls((key,), np.zeros(1), np.ones(1))

    @property
    def size(self) -> int:
        return len(self.centres)

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return Band.full((products(self.keys, columns) - self.centres[:, None]) / self.scales[:, None])


def products(keys: Sequence[str], columns: Columns) -> Array:
    """As (products, rows)."""
    result, *others = (np.atleast_2d(columns[key].T) for key in keys)
    for other in others:
        result = (result[:, None] * other).reshape(len(result) * len(other), -1)
    return result
