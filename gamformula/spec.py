"""What the user asked for: the arguments of `gam()` and of `fit()`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from gamformula.dialects import Dialect
from gamformula.errors import GamError, near_miss
from gamformula.families import Family
from gamformula.formula import Formula, SmoothTerm
from gamformula.formula.correlation import Correlation
from gamformula.smoothers import SMOOTHERS, Smoother

ROBUST = ("HC0", "HC1", "cluster")
_COV_TYPES = ("nonrobust", "sampling", *ROBUST)
_METHODS = {"REML": "REML", "fREML": "REML", "ML": "ML", "GCV": "GCV", "GCV.Cp": "GCV"}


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
    method: str | None = None  # None for the dialect's
    select: bool = False
    gamma: float = 1.0  # each effective degree of freedom counts this many times
    max_cycles: int = 200
    cov_type: str = "nonrobust"
    cov_kwds: Mapping[str, Any] | None = None

    @property
    def criterion(self) -> str:
        """ "REML", "ML" or "GCV"."""
        return _METHODS[self.method or self.dialect.method]

    @property
    def smooth_terms(self) -> list[SmoothTerm]:
        return [term for term in self.formula if isinstance(term, SmoothTerm)]

    def smoother(self, term: SmoothTerm) -> Smoother:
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

    def to_fit(self, method: Any, select: Any, gamma: Any, max_cycles: Any, cov_type: Any, cov_kwds: Any) -> ModelSpec:
        """With the arguments of `fit()`."""
        _require_one_of("method", method or self.dialect.method, tuple(_METHODS))
        _require_one_of("cov_type", cov_type, _COV_TYPES)
        if not isinstance(select, bool | np.bool_):
            raise GamError(f"select must be True or False, not {select!r}.")
        if not (isinstance(gamma, Real) and 0 < float(gamma) < np.inf):
            raise GamError(f"gamma must be a positive number, not {gamma!r}.")
        if not (isinstance(max_cycles, Integral) and int(max_cycles) > 0):
            raise GamError(f"max_cycles must be a positive whole number, not {max_cycles!r}.")
        wanted = {"groups"} if cov_type == "cluster" else set()
        if not isinstance(cov_kwds, Mapping | None) or set(cov_kwds or ()) != wanted:
            raise GamError('cov_type="cluster" goes with cov_kwds={"groups": column or array}, and takes nothing else.')
        return replace(
            self,
            method=method,
            select=bool(select),
            gamma=float(gamma),
            max_cycles=int(max_cycles),
            cov_type=cov_type,
            cov_kwds=cov_kwds,
        )


def _require_one_of(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise GamError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.{near_miss(str(value), allowed)}")
