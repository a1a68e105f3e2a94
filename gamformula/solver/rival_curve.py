"""The other explanation of residuals that look dependent: a curve with more detail than the fit has."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
lazy from scipy import fft

from gamformula.arrays import Array
from gamformula.bases import Spline
from gamformula.linalg.matrix import sparse_matrix
from gamformula.smoothers.breaks import apart
from gamformula.smoothers.smoothing_spline import MOST_KNOTS

_STEP = 1.0  # of log λ, which changes the edf by 28%
_MOST_SLOW = 0.25  # of the cosines, at eight points to a cycle
_STIFFEST = 3.0  # about this many df beyond a line. A fit's residuals hold nothing slower


class RivalCurve(NamedTuple):
    gain: float  # in restricted log-likelihood, over independent noise of any variance
    edf: float
    fitted: Array

    @classmethod
    def of(cls, positions: Array, means: Array, weights: Array) -> RivalCurve:
        """A cubic smoothing spline by REML, in banded matrices."""
        x = (positions - positions[0]) / np.ptp(positions)
        places = np.linspace(0, len(x) - 1, min(len(x), MOST_KNOTS)).round().astype(int)
        spline = Spline.between("x", apart(x[places]))
        basis = sparse_matrix(*spline.evaluate({"x": x}, len(x)).flat(), spline.size)
        weights = weights / weights.mean()
        gram, curvature = (_bands(each) for each in (basis.T @ (basis * weights[:, None]), spline.curvature()))
        sums, total = basis.T @ (weights * means), weights @ means**2
        # With n rows on (0, 1), a penalty of λ leaves about (n / λ)^(1/4) / π degrees of freedom beyond a line.
        log_sps = np.log(len(x)) - np.arange(4 * np.log(np.pi * _STIFFEST), 4 * np.log(np.pi * len(x)), _STEP)
        costs, values, fits = [], [], []
        for log_sp in log_sps:
            try:
                root = cholesky_banded(gram + np.exp(log_sp) * curvature)
            except np.linalg.LinAlgError:  # too stiff for knots that nearly coincide
                continue
            fits.append(cho_solve_banded((root, False), sums))
            costs.append(np.log(root[-1]).sum() - (spline.size - 2) * log_sp / 2)
            values.append(costs[-1] + (len(x) - 2) / 2 * np.log(max(total - sums @ fits[-1], 1e-14 * total)))
        if len(values) < 2:
            return cls(0.0, 0.0, np.zeros(len(x)))
        best = int(np.argmin(values))
        return cls(values[0] - values[best], 2 + 2 * np.gradient(costs, _STEP)[best], basis @ fits[best])


def band_limited_gain(series: Array) -> float:
    """Likewise for a signal in the slowest few cosines alone, as a wave is. A cubic spline's prior suits that ill.

    It has two variances and a place between them, which is one parameter more than an autoregression has.
    """
    totals = np.cumsum(fft.dct(series, norm="ortho") ** 2)
    count, slow = len(series), np.arange(1, int(_MOST_SLOW * len(series)) + 1)
    below, above = (
        totals[slow - 1] / slow,
        np.maximum(totals[-1] - totals[slow - 1], 1e-14 * totals[-1]) / (count - slow),
    )
    gains = (
        count * np.log(totals[-1] / count) - slow * np.log(np.maximum(below, above)) - (count - slow) * np.log(above)
    )
    return float(gains.max() - np.log(count)) / 2


def _bands(matrix: Array) -> Array:
    """A cubic spline's matrix as LAPACK takes it."""
    return np.array([np.pad(matrix.diagonal(lag), (lag, 0)) for lag in (3, 2, 1, 0)])
