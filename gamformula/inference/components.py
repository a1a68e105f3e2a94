"""Variance components and correlations: their labels, and their intervals."""

import numpy as np
import pandas as pd
from scipy import special

from gamformula.arrays import Array
from gamformula.design import Term

COLUMNS = ["estimate", "se", "low", "high"]  # the last two are the ends of its range
SCALE = "scale"


def variance_labels(term: Term) -> list[str]:
    if len(term.variances) == 1:
        return [term.label]
    return [f"{term.label}[{name}]" for name in term.effects or range(1, len(term.variances) + 1)]


def correlation_labels(term: Term) -> list[str]:
    names = term.effects
    return [f"{term.label}[{names[j]}, {names[i]}]" for i in range(len(names)) for j in range(i)]


def variance_intervals(variances: pd.Series, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """With Wald's interval for the log of each standard deviation, as in nlme and mgcv.

    Near zero that has no useful upper end. There the standard deviation itself has a finite error, so beyond a factor
    of e the upper end follows the exponential's tangent.
    """
    deviations = np.sqrt(variances)
    reach = -special.ndtri(alpha / 2) * table["se"].reindex(variances.index) / (2 * variances)
    lower, upper = deviations * np.exp(-reach), deviations * np.exp(np.minimum(reach, 1)) * np.maximum(reach, 1)
    return pd.DataFrame({"variance": variances, "sd": deviations, "lower": lower, "upper": upper})


def correlation_intervals(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Wald's intervals, on the logit of the range where there is one: for a correlation that is Fisher's z."""
    table = table[table["low"].ne(0) | np.isfinite(table["high"])]
    estimate, se, low, high = (table[name].to_numpy() for name in COLUMNS)

    @np.errstate(all="ignore")
    def end(reach: Array) -> Array:
        share = np.clip((estimate - low) / (high - low), np.finfo(float).epsneg, 1 - np.finfo(float).epsneg)
        moved = special.expit(special.logit(share) + reach / ((high - low) * share * (1 - share)))
        return np.where(np.isfinite(low), low + (high - low) * moved, estimate + reach)

    reach = -special.ndtri(alpha / 2) * se
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": end(-reach), "upper": end(reach)}, table.index)
