"""Tensor products of bases."""

from dataclasses import dataclass
from math import prod

import numpy as np

from gamformula.bases.basis import Basis, Columns
from gamformula.linalg.band import Band
lazy from gamformula.linalg import kernels


@dataclass(frozen=True, eq=False)
class Tensor:
    """Every product of one function from each margin; the last margin varies fastest."""

    margins: tuple[Basis, ...]

    @classmethod
    def of(cls, *margins: Basis) -> Basis:
        return margins[0] if len(margins) == 1 else cls(margins)

    @property
    def size(self) -> int:
        return prod(margin.size for margin in self.margins)

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        band = self.margins[0].evaluate(columns, n_rows, compiled)
        for margin in self.margins[1:]:
            band = _product(band, margin.evaluate(columns, n_rows, compiled), margin.size, compiled)
        return band


def _product(outer: Band, inner: Band, inner_size: int, compiled: bool) -> Band:
    if compiled:
        return Band.from_rows(*kernels.tensor_product(*outer.by_rows(), inner_size, *inner.by_rows()))
    functions, values = outer.flat()
    runs = len(functions) * len(inner.starts)
    _, width, n_rows = inner.values.shape
    return Band(
        (functions[:, None] * np.int32(inner_size) + inner.starts).reshape(runs, n_rows),
        (values[:, None, None] * inner.values).reshape(runs, width, n_rows),
    )
