"""The facts about a fit that its summary reports. They hold no rows, so a saved model keeps them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.inference.conclusion import Conclusion
from gamformula.inference.information import model_df
from gamformula.inference.scale import null_deviance
from gamformula.inference.training import Training

_FAR = 0.1  # of the range of each variable: a surface is not drawn further than this from any row
SUPPORT_CELLS = 48


@dataclass(frozen=True, eq=False)
class Description:
    """What is known as soon as the fit ends."""

    formula: str
    response: str
    event: str | None  # the level of a two-level response that is modelled
    intercept: bool
    dialect: str | None
    method: str | None  # of choosing smoothness; None when nothing was left to choose
    gamma: float
    select: bool
    cov_type: str
    nobs: int
    n_missing: int
    missing: dict[str, int]  # by column
    n_zero_weight: int
    weighted: bool
    deviance: float
    converged: bool
    history: Array  # (cycles, 3): deviance, change and step halvings
    smoothness: dict[str, str]  # by label
    sp: dict[str, Array]
    variances: dict[str, Array]  # of each random effect's components
    interactions: tuple[str, ...]  # the surfaces that leave their main effects to other terms
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Statistics:
    null_deviance: float
    llf: float
    df_model: float  # as AIC counts it, with the scale and the family's parameters
    r_squared: float  # adjusted

    @classmethod
    def of(cls, conclusion: Conclusion, training: Training, eta: Array, intercept: bool) -> "Statistics":
        estimates, response = conclusion.estimates, training.response
        family, y, weights = estimates.family, response.y, response.weights
        mu = family.link.inverse(eta)
        with np.errstate(all="ignore"):  # a perfect fit has no finite likelihood
            llf = family.loglik(response, mu, conclusion.likelihood_scale, mgcv=conclusion.mgcv_conventions)
            left, total = (np.var(np.sqrt(weights) * (y - fit)) for fit in (mu, np.average(y, weights=weights)))
            r_squared = 1 - left / total * (len(y) - 1) / np.float64(estimates.df_resid)
        df = model_df(estimates, conclusion.evidence, len(y)) + family.n_extra
        return cls(null_deviance(training, family, intercept), float(llf), df, float(r_squared))


@dataclass(frozen=True, eq=False)
class Support:
    """Where a smooth has data: each variable's ends and, for a surface, a coarse grid of the cells near a row."""

    low: Array
    high: Array
    near: Array | None

    @classmethod
    def of(cls, term: Term, training: Training) -> "Support":
        points = np.column_stack([training.columns[key] for key in term.keys]).astype(float)
        if term.by is not None and term.level is not None:
            points = points[training.columns[term.by] == term.level]
        low, high = points.min(axis=0), points.max(axis=0)
        if len(term.keys) not in (2, 3) or term.kind == "random":
            return cls(low, high, None)
        from scipy.ndimage import distance_transform_edt

        empty = np.ones((SUPPORT_CELLS,) * len(low), bool)
        empty[tuple(_cells(points, low, high).T)] = False
        return cls(low, high, distance_transform_edt(empty) <= _FAR * (len(low) - 1) * SUPPORT_CELLS)

    def is_near(self, points: Array) -> Array:
        """Mark the (points, variables) that have data near them."""
        inside = np.asarray(((points >= self.low) & (points <= self.high)).all(axis=1))
        return inside if self.near is None else inside & self.near[tuple(_cells(points, self.low, self.high).T)]


def _cells(points: Array, low: Array, high: Array) -> Array:
    return ((points - low) / np.where(high > low, high - low, 1) * SUPPORT_CELLS).astype(int).clip(0, SUPPORT_CELLS - 1)


@dataclass(frozen=True, eq=False)
class Findings:
    """All that is computed from the rows on demand, as a saved model keeps it."""

    statistics: Statistics
    smooth_table: pd.DataFrame
    parametric_table: pd.DataFrame
    supports: dict[str, Support]
