"""How well one model fits."""

from typing import NamedTuple

import numpy as np

from gamformula.inference.fitted import Fitted


class Goodness(NamedTuple):
    nobs: int
    edf: float
    llf: float
    aic: float
    bic: float
    deviance_explained: float
    rsquared_adj: float

    @classmethod
    def of(cls, fitted: Fitted) -> "Goodness":
        statistics, nobs, null = fitted.statistics, fitted.description.nobs, fitted.statistics.null_deviance
        aic, bic = (-2 * statistics.llf + price * statistics.df_model for price in (2, float(np.log(nobs))))
        explained = 1 - fitted.description.deviance / null if null > 0 else np.nan
        edf = nobs - fitted.estimates.df_resid if fitted.estimates.is_linear else np.nan
        return cls(nobs, edf, statistics.llf, aic, bic, explained, statistics.r_squared)
