"""The change in the outcome between two values of one column, in plain units."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.errors import DataError, GamError, near_miss
from gamformula.frame.levels import label
from gamformula.inference.estimates import Estimates
from gamformula.inference.prediction import as_columns, typical, warn_if_extrapolating
from gamformula.inference.unbounded import is_unbounded


@dataclass(frozen=True, repr=False)
class Contrast:
    """`estimate`, `lower` and `upper` are in the units that `measure` names; `se` is on the link scale."""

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

    def to_frame(self) -> pd.DataFrame:
        names = ["variable", "start", "end", "measure", "estimate", "se", "lower", "upper", "pvalue"]
        return pd.DataFrame([{name: getattr(self, name) for name in names}])

    def __repr__(self) -> str:
        if np.isnan(self.estimate):
            return (
                f"{self.variable} {_shown(self.start)} to {_shown(self.end)}: no finite estimate, owing to separation"
            )
        size = f"{self.estimate:+.3g}" if self.measure == "difference" else f"{self.measure} {self.estimate:.3g}"
        held = ", ".join(f"{name} = {_shown(value)}" for name, value in self.held.items())
        pvalue = "p < 0.001" if self.pvalue < 0.001 else f"p = {self.pvalue:.2g}"
        return (
            f"{self.variable} {_shown(self.start)} to {_shown(self.end)}{f' (at {held})' if held else ''}: {size}, "
            f"{100 * (1 - self.alpha):g}% CI {self.lower:.3g} to {self.upper:.3g}, {pvalue}"
        )


def contrast(estimates: Estimates, column: str, start: Any, end: Any, at: Mapping[str, Any], alpha: float) -> Contrast:
    recipe = estimates.recipe
    known = {name for key in estimates.keys for name in recipe.expressions[key].columns}
    for name in (column, *at):
        if not isinstance(name, str) or name not in known:
            raise GamError(f"No term reads a column {name!r}.{near_miss(str(name), known)}")
    terms = [
        term for term in estimates.terms if any(column in recipe.expressions[key].columns for key in term.all_keys)
    ]
    # A random effect's other variables are groups, and the contrast is for the population unless one is named.
    terms = [
        term
        for term in terms
        if term.kind != "random" or all(recipe.expressions[key].columns <= {column, *at} for key in term.keys)
    ]
    keys = dict.fromkeys(key for term in terms for key in term.all_keys)
    needed = sorted({name for key in keys for name in recipe.expressions[key].columns} - {column})
    held = {name: at[name] if name in at else _typical_value(estimates, name) for name in needed}
    held = {name: value for name, value in held.items() if value is not None}
    if any(np.ndim(value) for value in (start, end, *held.values())):
        raise GamError("A contrast takes single values. For a whole curve, use effect().")
    computable = [key for key in keys if recipe.expressions[key].columns <= {column, *held}]
    for key in keys.keys() - computable:
        if column in recipe.expressions[key].columns:
            raise GamError(
                f"{key} also needs {', '.join(sorted(recipe.expressions[key].columns - {column, *held}))}. "
                "Give it in at=."
            )
    ends = [start, end]
    if any(isinstance(each, str) for each in ends):  # a column cannot mix text with dates
        ends = [label(each) if isinstance(each, date | np.datetime64) else each for each in ends]
    rows = recipe.evaluate({**held, column: ends}, computable, offsets=False)
    if rows.used is not None:
        raise DataError(f"The contrast of {column} has a missing value.")
    columns = {key: typical(estimates, key, 2) for key in estimates.keys} | as_columns(rows.variables)
    held |= {
        key: recipe.restore(key, columns[key])[0] for key in keys if key not in computable and columns[key].ndim == 1
    }
    warn_if_extrapolating(estimates, terms, columns)
    before, after = estimates.predictor.only(piece for term in terms for piece in term.pieces).model_matrix(columns, 2)
    return _measured(estimates, after - before, alpha, variable=column, start=start, end=end, held=held)


def _measured(estimates: Estimates, weights: Array, alpha: float, **described: Any) -> Contrast:
    change, se = float(weights @ estimates.coefficients), np.sqrt(max(weights @ estimates.covariance @ weights, 0))
    if is_unbounded(estimates, se):
        change, se = np.nan, np.nan
    values = change + estimates.critical_value(alpha) * se * np.array([0, -1, 1])
    family, link = estimates.family, estimates.family.link.name
    counts = "poisson" in family.name or family.name in ("nb", "negbin")
    ratio = "rate ratio" if counts else "risk ratio" if "binomial" in family.name else "ratio of means"
    measure = {"identity": "difference", "logit": "odds ratio", "log": ratio}.get(link, f"difference in {link}")
    with np.errstate(over="ignore"):
        estimate, lower, upper = map(float, np.exp(values) if link in ("logit", "log") else values)
    pvalue = float(estimates.pvalues(np.array(change / se))) if se > 0 else np.nan
    return Contrast(
        measure=measure,
        estimate=estimate,
        se=float(se),
        lower=lower,
        upper=upper,
        pvalue=pvalue,
        alpha=alpha,
        **described,
    )


def _typical_value(estimates: Estimates, name: str) -> Any:
    return estimates.recipe.restore(name, typical(estimates, name, 1))[0] if name in estimates.extents else None


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) and not value.is_integer() else label(value)
