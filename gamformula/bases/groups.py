"""The bases of random effects: which group a row is in, and the functions that each group has."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Basis, Columns
from gamformula.bases.tensor import Tensor
from gamformula.linalg.band import Band
from gamformula.linalg.matrix import LibraryMatrix


@dataclass(frozen=True, eq=False)
class Wide:
    """Marks a random effect with many coefficients. Placed last, such bases make Gram matrices Arrows."""

    basis: Basis

    @property
    def size(self) -> int:
        return self.basis.size

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return self.basis.evaluate(columns, n_rows, compiled)


@dataclass(frozen=True, eq=False)
class Combinations:
    """One indicator for each combination of some factors' levels that occurs. Any other combination has none."""

    keys: tuple[str, ...]
    counts: tuple[int, ...]  # of each factor's levels
    cells: Array  # increasing numbers of the combinations, in which the last factor varies fastest

    @property
    def size(self) -> int:
        return len(self.cells)

    def numbers(self, columns: Columns) -> Array:
        """Each row's combination, or -1 if any of its levels is new."""
        codes = [columns[key] for key in self.keys]
        numbers = np.ravel_multi_index(codes, self.counts, mode="clip")
        return np.where(np.min(codes, axis=0) < 0, -1, numbers)

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        numbers = self.numbers(columns)
        places = np.minimum(self.cells.searchsorted(numbers), self.size - 1).astype(np.int32)
        return Band(places[None], (self.cells[places] == numbers).astype(float)[None, None])


@dataclass(frozen=True, eq=False)
class Mixed:
    """Linear combinations of the functions of some bases side by side."""

    parts: tuple[Basis, ...]
    matrix: Array  # (the parts' functions, its own)

    @property
    def size(self) -> int:
        return self.matrix.shape[1]

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        bands = [part.evaluate(columns, n_rows, compiled) for part in self.parts]
        return Band.full(LibraryMatrix(bands, [part.size for part in self.parts]).times(self.matrix).T)


def factors_of(basis: Basis) -> Iterator[Basis]:
    """The bases of which it is the tensor product."""
    if isinstance(basis, Wide):
        yield from factors_of(basis.basis)
    elif isinstance(basis, Tensor):
        for margin in basis.margins:
            yield from factors_of(margin)
    else:
        yield basis
