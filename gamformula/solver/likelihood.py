"""What the solver asks of a likelihood, and the quadratic working model that it gets back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.linalg.arrow import restricted

_ROUNDING = 1e-13  # of its terms' size, below which a deviance formed from sums of squares is noise
_SERIALS = count()


class RowWeights(NamedTuple):
    """Sums of each row's own weight, which backfitting and `df=` need. Not every likelihood has such weights."""

    total: float
    by_coefficient: Array  # X'W1
    by_site: tuple[Array, ...]  # one array per local smoother
    basis_gram: Square  # B'WB and B'Wz on the local bases, for the tests
    basis_sums: Array


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """Near the coefficients `at`, the deviance is `total - 2 sums'b + b' hessian b`: weighted least squares."""

    at: Array
    deviance_at: float  # infinite if `at` is not valid
    hessian: Square  # X'WX, with `fisher_share` of Fisher's weights and the rest of the observed ones
    expected: Square  # with Fisher's, which are never negative
    fisher_share: float
    sums: Array  # X'Wz
    total: float
    floor: float  # added to every deviance, so that an exact fit still has a logarithm
    trace_gradient: Array | None = None  # of tr(MH) in the coefficients, through the weights
    weights: RowWeights | None = None
    tilt: Array | float = 0.0  # t, where a term 2t'(b - at) has been added to the deviance
    serial: int = field(default_factory=_SERIALS.__next__)  # the same for all that are derived from one expansion

    @classmethod
    def around(
        cls,
        at: Array,
        deviance: float,
        score: Array,
        expected: Square,
        observed: Square | None = None,
        trace_gradient: Array | None = None,
        weights: RowWeights | None = None,
    ) -> WorkingModel:
        """From the deviance at these coefficients, minus half its gradient, and half its Hessian."""
        hessian = expected if observed is None else observed
        fitted = hessian @ at
        return cls(
            at=at,
            deviance_at=deviance,
            hessian=hessian,
            expected=expected,
            fisher_share=1.0 if observed is None else 0.0,
            sums=score + fitted,
            total=float(deviance + at @ (2 * score + fitted)),
            floor=float(_ROUNDING * (abs(deviance) + abs(at @ fitted)) + np.finfo(float).tiny ** 0.5),
            trace_gradient=trace_gradient,
            weights=weights,
        )

    @property
    def is_fisher(self) -> bool:
        return self.fisher_share == 1

    @property
    def row_weights(self) -> RowWeights:
        assert self.weights is not None, "this needs a likelihood whose rows have weights of their own"
        return self.weights

    def deviance(self, coefficients: Array) -> float:
        return max(self.total + coefficients @ (self.hessian @ coefficients - 2 * self.sums), 0) + self.floor

    def partial(self, block: slice | Array, coefficients: Array) -> WorkingModel:
        """For the partial residual of a block, or of the marked coefficients: the others are held."""
        others = coefficients.copy()
        others[block] = 0
        if len(coefficients[block]) == len(coefficients):
            return self

        def own(square: Square) -> Square:
            return square[block, block] if isinstance(block, slice) else restricted(square, block)

        fitted, hessian = self.hessian @ others, own(self.hessian)
        return replace(
            self,
            at=self.at[block],
            hessian=hessian,
            expected=hessian if self.is_fisher else own(self.expected),
            sums=(self.sums - fitted)[block],
            total=self.total + others @ (fitted - 2 * self.sums),
            trace_gradient=None,
        )

    def among(self, kept: Array) -> WorkingModel:
        """For the marked coefficients: the others are zero."""
        hessian = restricted(self.hessian, kept)
        return replace(
            self,
            at=self.at[kept],
            hessian=hessian,
            expected=hessian if self.is_fisher else restricted(self.expected, kept),
            sums=self.sums[kept],
            trace_gradient=None if self.trace_gradient is None else self.trace_gradient[kept],
        )

    def tilted(self, tilt: Array | float) -> WorkingModel:
        """With this tilt in place of its own."""
        change = tilt - self.tilt
        return replace(self, sums=self.sums - change, total=self.total - 2 * np.sum(change * self.at), tilt=tilt)

    def towards_fisher(self, share: float = 1.0) -> WorkingModel:
        """With this share of Fisher's weights in place of the observed ones. The value and gradient at `at` stay."""
        if self.is_fisher:
            return self
        hessian = self.expected if share == 1 else self.hessian + (self.expected - self.hessian) * share
        change = (hessian - self.hessian) @ self.at
        total = self.total + self.at @ change
        return replace(
            self, hessian=hessian, fisher_share=share, sums=self.sums + change, total=total, trace_gradient=None
        )


class Likelihood(ABC):
    """A deviance as a function of the coefficients. It owns the passes over the rows, and never changes.

    The defaults are those of a likelihood with a known scale and no parameters of its own.
    """

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def start(self) -> WorkingModel:
        """Around a first guess at the fit, which need not be any coefficients' own."""

    @abstractmethod
    def expand(
        self, at: Array, observed: bool = True, trace_of: Square | None = None, trace_fisher: bool = False
    ) -> WorkingModel:
        """Around these coefficients, with the `observed` information as well as Fisher's.

        With a matrix M as `trace_of`, it includes the gradient of tr(MH), where H is Fisher's if `trace_fisher`.
        """

    @property
    def is_quadratic(self) -> bool:
        """Whether the working model is exact, so that one pass is enough."""
        return False

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is Fisher's."""
        return False

    @property
    def known_scale(self) -> bool:
        return True

    def saturated(self, scale: float) -> float:
        """The log-likelihood at zero deviance, as far as it depends on the scale and on `parameters`."""
        return 0.0

    # Separation

    @property
    def can_separate(self) -> bool:
        """Whether the best coefficients can be infinite."""
        return False

    def is_separating(self, step: Array) -> bool:
        """Whether this step moves some rows far, though they have too little weight to change the deviance."""
        return False

    # Its own parameters, ψ

    @property
    def parameters(self) -> Array:
        return np.empty(0)

    @property
    def parameter_bounds(self) -> tuple[Array, Array]:
        return np.empty(0), np.empty(0)

    def with_parameters(self, parameters: Array) -> Self:
        return self

    def relaxed(self) -> Self | None:
        """With parameters from which a search may find another minimum, if there are any."""
        return None

    def weight_ratios(self, parameters: Array) -> Array:
        """For each row of `parameters`, the factor by which it changes a typical weight, if the scale can offset it."""
        return np.ones(len(parameters))

    def along_parameters(
        self, at: Array, parameters: Array, scales: Array, trace_of: Square | None, direction: Array | None
    ) -> tuple[Array, Array, Array]:
        """For each row of `parameters` and its scale: `saturated`, the deviance, and tr(MH) + direction'score.

        The coefficients are held at `at`. Without parameters only the first is needed, and the others are zero.
        """
        saturated = np.array([self.saturated(scale) for scale in scales])
        return saturated, np.zeros(len(scales)), np.zeros(len(scales))
