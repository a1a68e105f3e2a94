"""Denominator degrees of freedom that allow for estimated variances and correlations (Satterthwaite 1946).

A few groups, or a strongly correlated series, tell as little about a standard error as a few rows would.
"""

import numpy as np

from gamformula.arrays import Array

_SINGULAR = 1e-12  # of the largest eigenvalue


def each_df(rows: Array, variances: Array, errors: Array, most: float) -> Array:
    """2v² / var(v) for the variance v of each row's combination. `errors` are independent ones of the covariance."""
    spread = (np.vecdot(rows @ errors, rows) ** 2).sum(axis=0)
    with np.errstate(all="ignore"):
        return np.fmin(np.maximum(2 * variances**2 / spread, 1), most)


def joint_df(rows: Array, covariance: Array, errors: Array, most: float) -> float:
    """For the F test of all the rows: the df that matches the mean of a sum of squared t's (Fai and Cornelius 1996)."""
    values, vectors = np.linalg.eigh(rows @ covariance @ rows.T)
    kept = values > _SINGULAR * values[-1]
    df = each_df(vectors[:, kept].T @ rows, values[kept], errors, most)
    if not len(df) or df.min() <= 2:
        return float(df.min(initial=most))
    return float(2 + 1 / np.mean(1 / (df - 2)))
