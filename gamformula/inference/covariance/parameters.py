"""The uncertainty in the parameters that the criterion chooses: variances of random effects, and correlations."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from gamformula.arrays import Array
from gamformula.inference.components import COLUMNS, SCALE, correlation_labels, variance_labels
from gamformula.solver.correlated_errors import CorrelatedErrors
from gamformula.solver.solution import Solution

_FLAT = 1e-10  # a curvature of the criterion that is rounding error, as far out as a parameter may go
_STEP = 1e-5  # of central differences


class Sensitivity(NamedTuple):
    """In the chosen θ and then, where they matter, in the family's or the errors' parameters ψ."""

    hessian: Array  # of the criterion
    slopes: Array  # of the coefficients

    @classmethod
    def of(cls, solution: Solution) -> Sensitivity | None:
        """None unless a likelihood chose some θ."""
        if solution.sp_hessian is None or not solution.scale > 0:
            return None
        if solution.curvature is not None:
            with suppress(np.linalg.LinAlgError):  # if it is not positive definite, keep the search's Hessian
                return cls(*solution.curvature.around(solution.penalty, len(solution.sp_hessian)))
        slopes = -(solution.operator @ solution.penalty.derivatives_times(solution.coefficients))
        n_others = len(solution.sp_hessian) - slopes.shape[1]  # a correlation moves the fit only at second order
        return cls(solution.sp_hessian, np.pad(slopes * solution.joint[:, None], [(0, 0), (0, n_others)]))

    def deviations(self) -> Array:
        """A root of the parameters' covariance."""
        values, vectors = np.linalg.eigh(self.hessian)
        return vectors / np.sqrt(np.maximum(np.abs(values), _FLAT))


class _Component(NamedTuple):
    label: str
    estimate: float
    slopes: Array  # in the parameters, and last in what is left of the log scale given them; zero if it was fixed
    low: float
    high: float


def component_table(solution: Solution, sensitivity: Sensitivity | None) -> pd.DataFrame:
    """Each variance and correlation with its standard error, by the delta method, and the ends of its range."""
    deviations = _deviations(solution, sensitivity)
    rows = {
        label: [estimate, np.linalg.norm(slopes @ deviations) if slopes.any() else np.nan, low, high]
        for label, estimate, slopes, low, high in _components(solution, len(deviations))
    }
    return pd.DataFrame(rows.values(), pd.Index(rows, dtype=str), COLUMNS, dtype=float)


def covariance_errors(solution: Solution, sensitivity: Sensitivity | None, at: Array) -> Array:
    """Independent errors, of one standard deviation each, in the estimated covariance V = φR of these coefficients.

    They come from the random effects' variances, the errors' correlation and the scale, through dR = −R(dH + dS)R.
    """
    deviations = _deviations(solution, sensitivity)
    columns = solution.operator[:, at]
    own = np.zeros((len(deviations), len(at), len(at)))
    is_random = np.zeros(len(solution.joint), bool)
    for smooth in solution.smooths.values():
        is_random[smooth.term.coefficients] = smooth.components is not None
    derivatives = solution.penalty.derivative_matrices
    for place, derivative in enumerate(derivatives):
        own[place] = -columns.T @ (derivative @ (columns * is_random[:, None]))
    for place, slope in enumerate(() if solution.errors is None else solution.errors.information_slopes):
        own[len(derivatives) + place] = -columns.T @ (slope @ columns)
    own += _scale_slopes(solution, len(deviations))[:, None, None] * columns[at]
    return solution.scale * np.tensordot(deviations.T, own, 1)


def _deviations(solution: Solution, sensitivity: Sensitivity | None) -> Array:
    """A root of the covariance of the parameters, and of the log scale given them, which has the variance 2 / m."""
    count = solution.penalty.derivatives_times(solution.coefficients).shape[1]
    own = np.full((count, count), np.nan) if sensitivity is None else sensitivity.deviations()
    return block_diag(own, 0 if solution.scale_df is None else np.sqrt(2 / solution.scale_df))


def _scale_slopes(solution: Solution, count: int) -> Array:
    """Of its logarithm. The scale is profiled out as P / m, and P has the slopes β'S_jβ."""
    if solution.scale_df is None or not solution.likelihood_scale > 0:
        return np.zeros(count)
    beta = solution.coefficients
    slopes = beta @ solution.penalty.derivatives_times(beta) / (solution.likelihood_scale * solution.scale_df)
    slopes = np.append(slopes, () if solution.errors is None else solution.errors.scale_slopes)
    return np.append(np.pad(slopes, (0, count - 1 - len(slopes))), 1)


def _components(solution: Solution, count: int) -> Iterator[_Component]:
    scale_slopes = _scale_slopes(solution, count)
    for smooth in solution.smooths.values():
        if smooth.components is not None:
            variances, correlations, slopes = smooth.components
            slopes = np.pad(slopes, [(0, 0), (0, count - slopes.shape[1])])
            variances = variances * solution.likelihood_scale
            for label, variance, own in zip(variance_labels(smooth.term), variances, slopes, strict=False):
                yield _Component(label, variance, variance * (own + scale_slopes * own.any()), 0, np.inf)
            labels = correlation_labels(smooth.term)
            for label, correlation, own in zip(labels, correlations, slopes[len(variances) :], strict=True):
                yield _Component(label, correlation, own, -1, 1)
    if solution.errors is not None:
        yield from _serial_components(solution.errors, count)
    if solution.scale_df is not None:
        yield _Component(SCALE, solution.scale, solution.scale * scale_slopes, 0, np.inf)


def _serial_components(errors: CorrelatedErrors, count: int) -> Iterator[_Component]:
    process = errors.process
    slopes = np.zeros((process.order, count))
    if errors.scale_slopes:
        changes = [
            process.moved(step).coefficients - process.moved(-step).coefficients
            for step in _STEP * np.eye(process.order)
        ]
        slopes[:, -1 - process.order : -1] = np.transpose(changes) / (2 * _STEP)
    if process.order == 1:
        yield _Component("phi", process.coefficients[0], slopes[0], -1 if process.typical_gap is None else 0, 1)
    else:
        for lag, coefficient in enumerate(process.coefficients, 1):
            yield _Component(f"phi{lag}", coefficient, slopes[lag - 1], -np.inf, np.inf)
