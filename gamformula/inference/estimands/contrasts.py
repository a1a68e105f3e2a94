"""The change in the outcome between two values of one column, in plain units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamformula.data.columns.levels import label
from gamformula.errors import GamError, near_miss
from gamformula.families import Family
from gamformula.families.links import IDENTITY, LOG, LOGIT
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.estimands.scenario import Scenario, keys_of, terms_through
from gamformula.inference.model import FittedModel
from gamformula.inference.points import warn_if_extrapolating
from gamformula.rounding import with_interval


@dataclass(frozen=True, repr=False)
class Contrast:
    """`estimate`, `lower` and `upper` are in the units that `measure` names. For a ratio, `se` is of its logarithm."""

    variable: str
    start: Any
    end: Any
    measure: str
    estimate: float
    se: float
    lower: float
    upper: float
    pvalue: float
    alpha: float
    held: Mapping[str, Any]  # the variables that it interacts with, and their values
    is_ratio: bool
    in_response_units: bool

    def to_frame(self) -> pd.DataFrame:
        """One row. A ratio's `se` is on its own scale, by the delta method, and `log_se` is that of its logarithm."""
        row = {name: getattr(self, name) for name in ("variable", "start", "end", "measure", "estimate", "se")}
        if self.is_ratio:
            row |= {"se": self.estimate * self.se, "log_se": self.se}
        return pd.DataFrame([row | {"lower": self.lower, "upper": self.upper, "pvalue": self.pvalue}])

    def __repr__(self) -> str:
        held = ", ".join(f"{name} = {_shown(value)}" for name, value in self.held.items())
        subject = f"{self.variable} {label(self.start)} to {label(self.end)}" + (f" (at {held})" if held else "")
        if np.isnan(self.estimate):
            return f"{subject}: no finite estimate, owing to separation"
        estimate, lower, upper = with_interval(self.estimate, self.lower, self.upper)
        sign = "+" if self.estimate >= 0 else ""
        size = sign + estimate if self.in_response_units else f"{self.measure} {estimate}"
        if np.isnan(self.lower):
            return f"{subject}: {size}, with no standard error"
        pvalue = "p < 0.001" if self.pvalue < 0.001 else f"p = {self.pvalue:.2g}"
        return f"{subject}: {size}, {100 * (1 - self.alpha):g}% CI {lower} to {upper}, {pvalue}"


def contrast(model: FittedModel, column: str, start: Any, end: Any, at: Mapping[str, Any], alpha: float) -> Contrast:
    known = model.columns_of(model.keys)
    if not isinstance(column, str) or column not in known:
        raise GamError(f"No term reads a column {column!r}.{near_miss(str(column), known)}")
    for name in at:
        if name not in known and name not in model.inputs:
            raise GamError(f"No term reads a column {name!r}.{near_miss(str(name), known)}")
    if column in at:
        raise GamError(f"at= cannot hold {column}, since that is what changes.")
    if any(np.ndim(value) for value in (start, end, *at.values())):
        raise GamError("A contrast takes single values. For a whole curve, use effect().")
    terms = terms_through(model, [column], list(at))
    keys = keys_of(terms)
    held = Scenario(model).setting(at).only(keys).holding(keys, [column])
    before, after = held.setting({column: start}), held.setting({column: end})
    for scenario in before, after:
        warn_if_extrapolating(model, terms, scenario.variables(keys))
    exposure = after.offset([column]) - before.offset([column])
    change = after.predicted(terms).minus(before.predicted(terms)).shifted(exposure)
    described = {"variable": column, "start": start, "end": end, "held": held.table.to_dict("index")[0]}
    return _measured(model, change, bool(np.any(exposure)), alpha, **described)


def _measured(
    model: FittedModel, estimand: Estimand, exposure_changes: bool, alpha: float, **described: Any
) -> Contrast:
    (change,), (se,) = estimand.finite(model)
    df = estimand.df(model, np.array([se]))
    values = change + model.critical_value(alpha, df) * np.array([0, -se, se])
    is_ratio = model.family.link in (LOGIT, LOG)
    measure = _measure(model.family, exposure_changes)
    with np.errstate(over="ignore"):
        estimate, lower, upper = map(float, np.exp(values) if is_ratio else values)
    pvalue = float(model.pvalues(np.array([change / se]), df)[0]) if se > 0 else np.nan
    return Contrast(
        measure=measure,
        estimate=estimate,
        se=float(se),
        lower=lower,
        upper=upper,
        pvalue=pvalue,
        alpha=alpha,
        is_ratio=is_ratio,
        in_response_units=model.family.link == IDENTITY,
        **described,
    )


def _measure(family: Family, exposure_changes: bool) -> str:
    if family.link == IDENTITY:
        return "difference"
    if family.link == LOGIT:
        return "odds ratio"
    if family.link != LOG:
        return f"difference in {family.link.name}"
    if exposure_changes or not (family.is_count or family.is_binomial):
        return "ratio of means"
    return "rate ratio" if family.is_count else "risk ratio"


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) and not value.is_integer() else label(value)
