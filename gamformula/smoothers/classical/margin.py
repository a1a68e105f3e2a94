"""One of mgcv's bases before centring: a term by itself, or a margin of a tensor product."""

from dataclasses import dataclass, replace
from typing import Any

from gamformula.arrays import Array
from gamformula.bases import Basis, Spline
from gamformula.notes import Note
from gamformula.smoothers.penalties import spectrum
from gamformula.smoothers.protocol import Request

DEFAULT_K = 10  # mgcv's, for one variable
SHRINKAGE = 0.1  # mgcv's penalty on the otherwise unpenalised functions of "ts" and "cs", against the least other one
MOST_FUNCTIONS = 2000  # of a term, whose eigendecompositions then take some seconds
MOST_LOCAL_FUNCTIONS = 10_000  # of the local basis in which a term is held, whose Gram matrix then takes 800 MB
_SWAMPED = 100  # times the spread of the bulk: a range over which an even basis has no function left for the bulk


@dataclass(frozen=True)
class MarginRequest:
    """A margin's variables and its share of the term's options."""

    request: Request
    keys: tuple[str, ...]
    k: int | None
    m: tuple[Any, ...]
    knots: Array | None
    default_k: int | None = None  # a tensor product's, which overrides the basis's own

    def size(self, default: int, least: int, limited_by_data: bool = True) -> int:
        """The basis dimension: `k`, or a default that is lowered when the data have too few distinct values."""
        request = self.request
        size = self.k or self.default_k or default
        if size > MOST_FUNCTIONS:
            raise request.formula_error(f"k can be at most {MOST_FUNCTIONS}.")
        if self.k is not None and self.k < least:
            raise request.formula_error(f"k must be at least {least} for this basis.")
        size = max(size, least)
        distinct = request.sample.count_distinct(self.keys, size) if limited_by_data else size
        if distinct >= size:
            return size
        values = f"{' and '.join(self.keys)} has only {distinct} distinct values"
        if self.k is not None:
            raise request.data_error(f"k={size} is too large: {values}. Lower k, or leave it out.")
        request.notes.append(Note("k_lowered", term=request.term.label, count=distinct, name=" and ".join(self.keys)))
        return distinct

    def note_outliers(self) -> None:
        """For bases that spread their flexibility evenly over the range."""
        request = self.request
        for key in self.keys:
            low, high = request.sample[key].ends
            if high - low > _SWAMPED * request.sample.spread(key):
                request.notes.append(Note("flattened_basis", name=key, low=low, high=high, term=request.term.label))

    def one_variable(self, bs: str) -> str:
        if len(self.keys) != 1:
            raise self.request.formula_error(f'bs="{bs}" takes one variable. For a surface use te(..., bs="{bs}").')
        return self.keys[0]

    def refuse_m(self, bs: str) -> None:
        if any(order is not None for order in self.m):
            raise self.request.formula_error(f'm= has no meaning for bs="{bs}". Leave it out.')

    def covering(self, key: str) -> Array:
        """The ends of `knots`, which must enclose the data, or else the ends of the data."""
        ends = self.request.sample[key].ends
        if self.knots is None:
            return ends
        if ends[0] < self.knots[0] or ends[1] > self.knots[-1]:
            raise self.request.data_error(
                f"{key} runs from {ends[0]:g} to {ends[1]:g}, outside the knots "
                f"({self.knots[0]:g} to {self.knots[-1]:g}). Widen knots=."
            )
        return self.knots[[0, -1]]


@dataclass(frozen=True, eq=False)
class Margin:
    name: str
    basis: Basis
    transform: Array  # (local functions, mgcv's coefficients)
    penalty: Array
    n_unpenalised: int
    constant: Array  # in the local basis, as are the lines
    lines: Array
    by_values: bool = False  # its coefficients are function values, which a tensor product otherwise arranges

    @property
    def cyclic(self) -> tuple[str, ...]:
        """Its variable, if that wraps around."""
        return (self.basis.key,) if isinstance(self.basis, Spline) and self.basis.cyclic else ()

    def changed(self, matrix: Array) -> Margin:
        """The margin for new coefficients, which `matrix` maps to the present ones."""
        return replace(self, transform=self.transform @ matrix, penalty=matrix.T @ self.penalty @ matrix)

    def shrunk(self, name: str, factors: Array) -> Margin:
        """With the unpenalised functions given these fractions of the smallest penalty (Marra and Wood 2011)."""
        values, vectors = spectrum(self.penalty, self.n_unpenalised)
        values[: self.n_unpenalised] = factors * (values[values > 0].min() if values.any() else 1)
        return replace(self, name=name, penalty=(vectors * values) @ vectors.T, n_unpenalised=0)
