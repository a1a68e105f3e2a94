"""What a smoother is given, and what it gives back.

A `Smoother` turns a `Request` (a term and its variables) into a `Plan` (a basis). Once the rows have been added up, the
plan gives the term's coefficients, which are `Penalised` or `Local`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import compress
from math import comb
from typing import Any, Protocol

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis
from gamformula.dialects import Dialect
from gamformula.errors import DataError, FormulaError
from gamformula.formula import Signature, SmoothTerm
from gamformula.notes import Note
from gamformula.rows import Chunk
from gamformula.smoothers.penalties import constrain
from gamformula.smoothers.sample import Sample


@dataclass(frozen=True, eq=False)
class Penalised:
    """Coefficients that a quadratic penalty shrinks, ordered from the smoothest function to the roughest.

    Every penalty is diagonal, but for correlations within a group. That keeps log|S| and its derivatives exact
    however unequal the parameters get.
    """

    transform: Array  # (functions, coefficients); a vector stands for a diagonal matrix
    penalties: Array  # (coefficients, penalties): each column is one penalty's diagonal
    sp: tuple[float | None, ...] = ()  # given smoothing parameters; None, or no entry, is chosen from the data
    df: float | None = None  # sets the only smoothing parameter, through the trace
    scan: bool = False  # as for automatic splines: a grid over the whole range comes first, and the bands allow for it
    tapered: bool = False  # let that scan also taper or drop the roughest coefficients
    conditions: Array | None = None  # a matrix A, for which A @ coefficients must not be negative
    to_mgcv: Array | None = None  # maps to mgcv's coefficients, on which its corrected AIC depends
    to_effects: Array | None = None  # maps each group's coefficients, which are correlated, to the effects as written

    @classmethod
    def free(cls, transform: Array) -> Penalised:
        return cls(transform, np.zeros((transform.shape[1], 0)))

    @classmethod
    def centred(cls, penalty: Array, means: Array | None) -> Penalised:
        """The block of a whole basis under one penalty, given as its diagonal, and centred if there are `means`."""
        penalties = np.asarray(penalty, float)[:, None]
        transform = np.eye(len(penalty))
        if means is not None:
            transform, penalties = constrain(means, penalties)
        order = np.argsort(penalties[:, 0], kind="stable")
        return cls(transform[:, order], penalties[order])

    @property
    def given(self) -> list[float | None]:
        """`sp`, with an entry for every penalty."""
        return [*self.sp, *[None] * (self.penalties.shape[1] - len(self.sp))]

    @property
    def chooses_smoothness(self) -> bool:
        return self.df is None and None in self.given

    @property
    def n_correlations(self) -> int:
        return 0 if self.to_effects is None else comb(len(self.to_effects), 2)

    @property
    def unpenalised(self) -> Array:
        """Marks the coefficients that no penalty shrinks."""
        return self.penalties.sum(axis=1) == 0

    def with_penalties(self, kept: Array) -> Penalised:
        """With only the marked penalties."""
        return replace(self, penalties=self.penalties[:, kept], sp=tuple(compress(self.given, kept)))


class Rule(Protocol):
    """A local smoother, as the matrix that turns the weighted sums B'Wr of a residual into coefficients."""

    def matrix(self, width: float, site_weights: Array, gram: Array, anchor: float) -> Array:
        """`site_weights` is the total weight of the rows at each of the block's sites, and `gram` is B'WB.

        Each window also gives the mean of all the rows the small weight `anchor`.
        """

    def draft(self, width: float, site_weights: Array, gram: Array, anchor: float) -> Array:
        """A cheaper matrix, close enough to compare widths by."""

    def describe(self, width: float) -> str:
        """The width as the option that would ask for it."""


@dataclass(frozen=True, eq=False)
class Local:
    """One coefficient per basis function, set by a rule rather than by a penalty."""

    rule: Rule
    find_sites: Callable[[Chunk], Array]  # of its rows
    n_sites: int
    widths: Array  # increasing candidates; a single one is fixed
    polynomials: Array  # (functions, polynomials) that another term may already fit, the constant first
    flexible: Callable[[int], Array]  # about that many smooth functions per variable, for the overlap rule
    df: float | None = None  # sets the width, through the trace
    leaves_polynomials: bool = False  # to a block that is solved with the parametric terms

    @property
    def chooses_smoothness(self) -> bool:
        return self.df is None and len(self.widths) > 1


Block = Penalised | Local


class SmoothKind(Enum):
    """What sort of function a term is, as far as the rest of the model must know."""

    SMOOTH = auto()  # a curve, or a surface that leaves to lower-order terms what they can express
    INTERACTION = auto()  # a surface that its own margins keep apart from those terms
    SHAPED = auto()  # a curve whose block has `conditions`
    RANDOM_EFFECT = auto()  # an intercept or slopes for each group. Like the next, its transform is the identity
    RANDOM_CURVES = auto()  # a curve for each level, shrunk towards zero rather than towards a line
    LEARNED = auto()  # a user's regressor or function, which need not be linear, and has no edf or covariance


class Room(Enum):
    """Whether a basis can be enlarged if it limits the fit."""

    FIXED = auto()  # the term's options set its size
    CAN_GROW = auto()
    AT_LIMIT = auto()  # it is as large as we allow, with distinct values to spare
    COMPLETE = auto()  # it already holds every function that the data can tell apart

    @classmethod
    def of(cls, *, fixed: bool, complete: bool, at_limit: bool) -> Room:
        """The first of these that holds."""
        if fixed:
            return cls.FIXED
        if complete:
            return cls.COMPLETE
        return cls.AT_LIMIT if at_limit else cls.CAN_GROW


@dataclass(frozen=True, eq=False)
class Plan:
    """A smoother's local basis, and how to make its blocks once the rows have been added up.

    `blocks` takes B'B and the column means over which to centre, or None for no centring.
    """

    name: str
    basis: Basis
    blocks: Callable[[Array, Array | None], Sequence[Block]]
    constant: Array | None = None  # the coefficients of the function 1; None for a term that is never centred
    lines: Array | None = None  # (functions, variables): each variable itself, for the test of nonlinearity
    cyclic: tuple[str, ...] = ()  # the variables that wrap around
    kind: SmoothKind = SmoothKind.SMOOTH
    room: Room = Room.FIXED
    groups: tuple[str, ...] = ()  # the factors after a bar
    effects: tuple[str, ...] = ()  # and the names of what stands before it
    clustered: bool = False  # the rows lie in clusters, between which the basis has little to fit

    @property
    def is_random(self) -> bool:
        return self.kind in (SmoothKind.RANDOM_EFFECT, SmoothKind.RANDOM_CURVES)

    @property
    def automatic(self) -> bool:
        return self.room != Room.FIXED

    @property
    def at_limit(self) -> bool:
        return self.room == Room.AT_LIMIT

    @property
    def complete(self) -> bool:
        return self.room == Room.COMPLETE


@dataclass(frozen=True)
class Request:
    """A term to be planned. `growth` counts how often its basis has proved too small."""

    term: SmoothTerm
    keys: tuple[str, ...]
    sample: Sample
    dialect: Dialect
    budget: int  # the knots that an automatic basis may have, given the rows and the other smooths
    growth: int = 0
    notes: list[Note] = field(default_factory=list)  # for the summary

    def option(self, name: str, default: Any = None) -> Any:
        value = self.term.option(name)
        return default if value is None else value

    def given(self, *names: str) -> list[str]:
        return [name for name in names if self.term.option(name) is not None]

    def refuse_together(self, *names: str) -> None:
        if len(given := self.given(*names)) > 1:
            raise self.formula_error(f"{given[0]}= and {given[1]}= both set the smoothness. Give only one.")

    def formula_error(self, message: str) -> FormulaError:
        return FormulaError(f"{self.term.label}: {message}")

    def data_error(self, message: str) -> DataError:
        return DataError(f"{self.term.label}: {message}")

    def checked_df(self, least: float = 0) -> float | None:
        """The term's `df`, if any, once it is known to be within what the data allow."""
        df = self.option("df")
        if df is None:
            return None
        if df < least:
            raise self.formula_error(f"df must be at least {least:g}, the df of its unsmoothed part.")
        distinct = self.sample.count_distinct(self.keys, enough=df + 1)
        if df > distinct - 1:
            raise self.data_error(
                f"df={df:g} needs more than the {distinct} distinct values of {' and '.join(self.keys)}. "
                f"Use df={distinct - 1} or less."
            )
        return float(df)


def _numbers_only(term: SmoothTerm) -> list[bool]:
    return [False] * len(term.variables)


Curve = Callable[[Array], Array]  # from (rows, variables) to fitted values


@dataclass(frozen=True)
class Smoother:
    """A function of the formula language."""

    signature: Signature
    plan: Callable[[Request], Plan]
    local: bool = False  # planned on each level of a factor `by` separately
    takes_factors: Callable[[SmoothTerm], Sequence[bool]] = _numbers_only
    learn: Callable[[Array, Array, Array], Curve] | None = None  # fits (points, y, weights) on the rows themselves
