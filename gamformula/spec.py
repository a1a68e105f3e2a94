"""What the user asked for: the arguments of `gam()` and of `fit()`, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.dialects import Dialect
from gamformula.errors import GamError, near_miss
from gamformula.families import Family
from gamformula.formula import Expression, Formula, RandomTerm, SmoothTerm
from gamformula.formula.arguments import parse_variable
from gamformula.formula.correlation import Correlation
from gamformula.smoothers import SMOOTHERS, Smoother
from gamformula.smoothers.random_terms import RANDOM_TERM

ROBUST = ("HC0", "HC1", "cluster", "HAC", "survey")
_COV_TYPES = ("nonrobust", "sampling", "HC0", "HC1", "cluster", "HAC")
_KERNELS = {"bartlett": lambda lags: 1 - np.arange(lags + 1) / (lags + 1), "uniform": lambda lags: np.ones(lags + 1)}
_DESIGN_ROLES = ("weights", "strata", "psu", "fpc")
_MAX_LAGS = 10_000_000
_METHODS = {"REML": "REML", "fREML": "REML", "ML": "ML", "GCV": "GCV", "GCV.Cp": "GCV"}


@dataclass(frozen=True)
class Survey:
    """The design of a sample survey, for `gam(survey=)`. Each part is a column's name or an expression.

    Parameters
    ----------
    weights : str
        The sampling weights. Only their ratios matter.
    strata : str, optional
    psu : str, optional
        The primary sampling units, which are taken to be nested in the strata. By default each row is one.
    fpc : str, optional
        The number of PSUs in each stratum of the population, or the share of them that was drawn.
    df : number, optional
        The degrees of freedom of tests. By default the PSUs less the strata and, as in R if the model has no smooths,
        less its slopes.
    """

    weights: str | Expression
    strata: str | Expression | None = None
    psu: str | Expression | None = None
    fpc: str | Expression | None = None
    df: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for role in _DESIGN_ROLES:
            value = getattr(self, role)
            if not isinstance(value, str | Expression) and (value is not None or role == "weights"):
                raise GamError(
                    f"Survey({role}=) takes the name of a column, not a {type(value).__name__}. "
                    f'Add one with data.assign({role}=...), and pass {role}="{role}".'
                )
        if self.df is not None and not (isinstance(self.df, Real) and 1 <= self.df < np.inf):
            raise GamError(f"Survey(df=) must be a number, 1 or more, not {self.df!r}.")

    def parsed(self, columns: Sequence[str], context: Mapping[str, Any] | None) -> Survey:
        given = {role: value for role in _DESIGN_ROLES if (value := getattr(self, role)) is not None}
        parts: dict[str, Any] = {role: parse_variable(value, role, columns, context) for role, value in given.items()}
        return replace(self, **parts)

    @property
    def variables(self) -> dict[str, Expression]:
        """The parts that were given, once they are parsed."""
        return {role: value for role in _DESIGN_ROLES if isinstance(value := getattr(self, role), Expression)}


@dataclass(frozen=True, eq=False)
class LagWindow:
    """The `cov_kwds` of cov_type="HAC", under statsmodels' names."""

    weights: Array  # of the lags from 0
    kernel: str
    use_correction: bool

    @classmethod
    def of(cls, options: Any) -> LagWindow:
        if not isinstance(options, Mapping) or "maxlags" not in options:
            raise GamError('cov_type="HAC" needs the longest lag, as in cov_kwds={"maxlags": 12}.')
        for key in options:
            _require_one_of("Each key of cov_kwds", key, ("maxlags", "kernel", "weights_func", "use_correction"))
        lags, correction = options["maxlags"], options.get("use_correction", False)
        if not (isinstance(lags, Integral) and 0 <= int(lags) <= _MAX_LAGS):
            raise GamError(f"maxlags must be a whole number from 0 to {_MAX_LAGS:,}, not {lags!r}.")
        if not isinstance(correction, bool | np.bool_):
            raise GamError(f"use_correction must be True or False, not {correction!r}.")
        kernel = options.get("kernel", options.get("weights_func", "bartlett"))
        if not callable(kernel):
            _require_one_of("kernel", kernel, tuple(_KERNELS))
        weights = np.asarray((kernel if callable(kernel) else _KERNELS[kernel])(int(lags)), float)
        if weights.shape != (int(lags) + 1,) or not np.isfinite(weights).all():
            raise GamError(f"The kernel must return a finite weight for each lag from 0 to {lags}.")
        return cls(weights, "custom" if callable(kernel) else kernel, bool(correction))

    def __str__(self) -> str:
        correction = ", with a small-sample correction" if self.use_correction else ""
        return f"{self.kernel} weights up to lag {len(self.weights) - 1:,}{correction}".replace("bartlett", "Bartlett")


@dataclass(frozen=True, eq=False)
class ModelSpec:
    formula: Formula
    own_smoothers: Mapping[str, Smoother]  # those from `context` that the formula uses
    family: Family
    dialect: Dialect
    weights: Any
    offset: Any
    missing: str
    context: Mapping[str, Any] | None
    subset: Any = None  # like `weights` and `offset`: a column's name, an Expression, or a value for each row
    correlation: Correlation | None = None
    survey: Survey | None = None
    method: str | None = None  # None for the dialect's
    select: bool = False
    gamma: float = 1.0  # each effective degree of freedom counts this many times
    max_cycles: int = 200
    cov_type: str = "nonrobust"
    cov_kwds: Mapping[str, Any] | None = None
    noise: str = "auto"

    @property
    def judges_noise(self) -> bool:
        """R's dialects are fitted as written, and a correlation or a design already says what the noise is."""
        is_declared = self.correlation is not None or self.cov_type == "survey"
        return self.noise == "auto" and self.dialect.name is None and not is_declared

    @property
    def criterion(self) -> str:
        """ "REML", "ML" or "GCV"."""
        if self.method is None and self.has_random_terms:  # as in lme4
            return "REML" if self.family.is_least_squares else "ML"
        return _METHODS[self.method or self.dialect.method]

    @property
    def has_random_terms(self) -> bool:
        """Whether any random effect is in lme4's spelling."""
        return any(isinstance(term, RandomTerm) for term in self.formula)

    @property
    def smooth_terms(self) -> list[SmoothTerm]:
        return [term for term in self.formula if isinstance(term, SmoothTerm)]

    def smoother(self, term: SmoothTerm) -> Smoother:
        if isinstance(term, RandomTerm):
            return RANDOM_TERM
        return self.own_smoothers.get(term.function) or SMOOTHERS[term.function]

    @cached_property
    def numeric(self) -> set[str]:
        """The variables that must be numbers."""
        return self._smoothed(may_be_factor=False)

    @cached_property
    def random(self) -> set[str]:
        """The variables that may be the factors of random effects."""
        return self._smoothed(may_be_factor=True)

    def _smoothed(self, may_be_factor: bool) -> set[str]:
        return {
            variable.text
            for term in self.smooth_terms
            for variable, takes_factor in zip(term.variables, self.smoother(term).takes_factors(term), strict=True)
            if takes_factor == may_be_factor
        }

    def to_fit(
        self, method: Any, select: Any, gamma: Any, max_cycles: Any, cov_type: Any, cov_kwds: Any, noise: Any
    ) -> ModelSpec:
        """With the arguments of `fit()`."""
        _require_one_of("method", method or self.dialect.method, tuple(_METHODS))
        if self.survey is None:
            _require_one_of("cov_type", cov_type, _COV_TYPES)
        elif cov_type not in ("nonrobust", "survey"):
            raise GamError(f"The survey's design sets the standard errors, so leave out cov_type={cov_type!r}.")
        if self.correlation is not None and cov_type in ROBUST:
            raise GamError(f"correlation= and cov_type={cov_type!r} each allow for dependent rows. Use one of them.")
        if not isinstance(select, bool | np.bool_):
            raise GamError(f"select must be True or False, not {select!r}.")
        if not (isinstance(gamma, Real) and 0 < float(gamma) < np.inf):
            raise GamError(f"gamma must be a positive number, not {gamma!r}.")
        if not (isinstance(max_cycles, Integral) and int(max_cycles) > 0):
            raise GamError(f"max_cycles must be a positive whole number, not {max_cycles!r}.")
        _check_cov_kwds(cov_type, cov_kwds)
        _require_one_of("noise", noise, ("auto", "independent"))
        return replace(
            self,
            method=method,
            select=bool(select),
            gamma=float(gamma),
            max_cycles=int(max_cycles),
            cov_type=cov_type if self.survey is None else "survey",
            cov_kwds=cov_kwds,
            noise=noise,
        )


def _check_cov_kwds(cov_type: str, cov_kwds: Any) -> None:
    wanted = {"groups"} if cov_type == "cluster" else set()
    if cov_type == "HAC":
        LagWindow.of(cov_kwds)
    elif not isinstance(cov_kwds, Mapping | None) or set(cov_kwds or ()) != wanted:
        raise GamError(
            'cov_type="cluster" goes with cov_kwds={"groups": column or array}, and takes nothing else. '
            'Only "HAC" also takes cov_kwds.'
        )


def _require_one_of(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise GamError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.{near_miss(str(value), allowed)}")
