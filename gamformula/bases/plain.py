"""The bases of parametric terms: a constant, factor indicators and numeric columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band, Columns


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
    """Every product of one column from each numeric variable, shifted and scaled."""

    keys: tuple[str, ...]
    centres: Array
    scales: Array

    @classmethod
    def standardised(cls, keys: Sequence[str], columns: Columns) -> "Products":
        products = _products(keys, columns)
        low, high = products.min(axis=1), products.max(axis=1)
        # A constant column must come out as exactly zero, which subtracting a rounded mean does not give.
        return cls(tuple(keys), np.where(low == high, low, products.mean(axis=1)), np.where(low == high, 1, high - low))

    @classmethod
    def unchanged(cls, key: str) -> "Products":
        return cls((key,), np.zeros(1), np.ones(1))

    @property
    def size(self) -> int:
        return len(self.centres)

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return Band.full((_products(self.keys, columns) - self.centres[:, None]) / self.scales[:, None])


def _products(keys: Sequence[str], columns: Columns) -> Array:
    products, *others = (np.atleast_2d(columns[key].T) for key in keys)
    for other in others:
        products = (products[:, None] * other).reshape(len(products) * len(other), -1)
    return products
