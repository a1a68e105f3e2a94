"""The residuals of a fit with correlated errors: whitened, and their autocorrelation before and after."""

import numpy as np
import pandas as pd
from scipy import special

from gamformula.arrays import Array
from gamformula.data.model_data import SERIES, TIME
from gamformula.inference.training import TrainingFit
from gamformula.rows import Rows
from gamformula.solver.autoregression import whitened
from gamformula.solver.correlated_rows import time_order

COLUMNS = ["pairs", "before", "after", "limit"]
_LAGS_PER_DECADE = 10  # of rows, as in R's acf


class SerialResiduals:
    def __init__(self, training: TrainingFit) -> None:
        rows, errors = training.data.rows, training.solution.errors
        assert isinstance(rows, Rows) and errors is not None
        order = time_order(rows)
        self._order = np.arange(rows.n_rows) if order is None else order
        self._series, self._times = rows.columns[SERIES][self._order], rows.columns[TIME][self._order]
        self._process = errors.process
        self._before = training.pearson_residuals()[self._order]
        self._after = whitened(self._process.whitening(self._series, self._times), self._before)

    @property
    def innovations(self) -> Array:
        """The whitened Pearson residuals, in the rows' own order."""
        innovations = np.empty(len(self._order))
        innovations[self._order] = self._after
        return innovations

    def autocorrelation(self) -> pd.DataFrame:
        """By lag: in steps of time, or in rows where time is continuous. Chance passes `limit` 5% of the time."""
        most = int(_LAGS_PER_DECADE * np.log10(len(self._order)))
        both = np.array([self._before, self._after])
        totals = np.zeros((3, most + 1))
        for apart in range(1, min(most, len(self._order) - 1) + 1):
            lags = self._times[apart:] - self._times[:-apart]
            if self._process.typical_gap is not None:
                lags = np.full(len(lags), apart)
            pairs = np.flatnonzero((self._series[apart:] == self._series[:-apart]) & (lags <= most))
            for total, products in zip(totals, [None, *(both[:, pairs] * both[:, pairs + apart])], strict=True):
                total += np.bincount(lags[pairs].astype(int), products, most + 1)
        lags = np.flatnonzero(totals[0])
        counts = totals[0, lags]
        before, after = totals[1:, lags] / counts / np.maximum((both**2).mean(axis=1), np.finfo(float).tiny)[:, None]
        columns = counts.astype(int), before, after, special.ndtri(0.975) / np.sqrt(counts)
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), pd.Index(lags, name="lag"))
