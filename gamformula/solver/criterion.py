"""REML, ML and GCV as functions of the log smoothing parameters θ, on a working model (Wood 2011).

With the penalised deviance P = D + β'Sβ at its minimum, the edf τ, and n rows:

    REML   P / 2γ + ½ log|H + S| − ½ log|S|₊      ML    the same, with H + S on the penalised coefficients only
    UBRE   D / 2 + γτ                             GCV   n/2 log D − n log(n − γτ)

An unknown scale is profiled out of REML and ML, which turns their first term into m/2 log P, with m = `scale_df`.
H itself moves with β, and so with θ. The working model's `trace_gradient` carries that to first order, so where local
scoring comes to rest, the gradient here is exactly that of the criterion on the rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.linalg.factors import Factor
from gamformula.solver.likelihood import Likelihood, WorkingModel
from gamformula.solver.newton import Taylor
from gamformula.solver.penalty import Penalty


@dataclass(frozen=True, eq=False)
class Criterion:
    method: str  # "REML", "ML", or "GCV", which is UBRE when the scale is known
    gamma: float
    n_rows: float
    n_fixed: int  # the unpenalised coefficients that the likelihood integrates out
    scale_df: float | None  # how many rows inform the scale; None when it is known to be 1
    # Under ML, whether the unpenalised coefficients minimise V too, as in lme4, rather than the penalised deviance.
    integrates_fully: bool = False
    dispersion: float = 1.0  # by which a known scale is multiplied, for one block's own choice

    @classmethod
    def of(cls, method: str, gamma: float, likelihood: Likelihood, n_unpenalised: int) -> Criterion:
        n_fixed = 0 if method == "ML" else n_unpenalised
        scale_df = None if likelihood.known_scale else max(likelihood.n_rows / gamma - n_fixed, 1.0)
        return cls(method, gamma, likelihood.n_rows, n_fixed, scale_df)

    def __call__(self, working: WorkingModel, penalty: Penalty, factor: Factor | None = None) -> Taylor:
        """`factor` is that of H + S, if it is at hand."""
        fit = _PenalisedFit(working, penalty, factor or penalty.factorise(working.hessian))
        return self._prediction_error(fit) if self.method == "GCV" else self._marginal_likelihood(fit)

    def derivative_in_hessian(self, working: WorkingModel, penalty: Penalty, factor: Factor) -> Square:
        """The matrix M by which a change dH changes log|H + S|, or for GCV the edf: by tr(M dH)."""
        if self.method == "REML":
            return factor.inverse
        if self.method == "ML":
            return penalty.factorise(working.hessian, penalised_only=True).inverse * penalty.penalised
        return penalty.between(_fisher_factor(working, penalty, factor).inverse)

    def deviance_term(self, penalised_deviance: Array) -> Array:
        """The first term of REML and ML."""
        if self.scale_df is None:
            return penalised_deviance / (2 * self.gamma * self.dispersion)
        return self.scale_df / 2 * np.log(penalised_deviance)

    def scale(self, penalised_deviance: float) -> float:
        """The estimate that profiling stands for."""
        return 1.0 if self.scale_df is None else penalised_deviance / (self.gamma * self.scale_df)

    def at_scale(self, scale: float, penalised_deviance: float) -> Criterion:
        """For a scale found in another way. With m = P / γφ, m/2 log P has the gradient of P / 2γφ."""
        return replace(self, scale_df=penalised_deviance / (self.gamma * scale))

    def inflated(self, factor: float) -> Criterion:
        """For one block alone, whose noise is this many times as large. That is as if there were fewer rows."""
        if self.scale_df is None:
            return replace(self, dispersion=factor)
        return replace(self, n_rows=self.n_rows / factor, scale_df=self.scale_df / factor)

    def after(self, df: float) -> Criterion:
        """For a partial residual, from which other blocks have already taken `df`."""
        scale_df = None if self.scale_df is None else max(self.scale_df - df, 1.0)
        return replace(self, n_rows=max(self.n_rows - df, 1.0), scale_df=scale_df)

    def _marginal_likelihood(self, fit: _PenalisedFit) -> Taylor:
        penalty = fit.penalty
        factor = fit.factor if self.method == "REML" else penalty.factorise(fit.working.hessian, penalised_only=True)
        determinants = fit.with_moving_weights(penalty.log_determinant_of(factor).plus(penalty.log_determinant(), -1))
        if self.scale_df is None:
            return determinants.scaled(0.5).plus(fit.penalised_deviance(), 0.5 / self.gamma)
        return determinants.scaled(0.5).plus(fit.penalised_deviance().log(), self.scale_df / 2)

    def _prediction_error(self, fit: _PenalisedFit) -> Taylor:
        edf = fit.with_moving_weights(fit.penalty.edf(_fisher_factor(fit.working, fit.penalty, fit.factor)))
        if self.scale_df is None:
            return fit.deviance().scaled(0.5).plus(edf, self.gamma)
        spare = edf.scaled(-self.gamma)._replace(value=self.n_rows - self.gamma * edf.value)
        if spare.value <= 0:  # GCV has no value, so point the search towards fewer edf
            return Taylor(np.inf, edf.gradient, np.eye(len(edf.gradient)))
        return fit.deviance().log().plus(spare.log(), -2).scaled(self.n_rows / 2)


def _fisher_factor(working: WorkingModel, penalty: Penalty, factor: Factor) -> Factor:
    return factor if working.is_fisher else penalty.factorise(working.expected)


class _PenalisedFit:
    """β = (H + S)^-1 X'Wz, and functions of it, in θ. Its slopes are dβ/dθ_j = −(H + S)^-1 S_j β."""

    def __init__(self, working: WorkingModel, penalty: Penalty, factor: Factor) -> None:
        self.working = working
        self.penalty = penalty
        self.factor = factor
        self._beta = factor.solve(working.sums)
        self._products = penalty.derivatives_times(self._beta)  # S_j β
        self._slopes = -factor.solve(self._products)

    def penalised_deviance(self) -> Taylor:
        beta = self._beta
        value = self.working.deviance(beta) + beta @ self.penalty.times(beta)
        hessian = self.penalty.second_derivatives_between(beta, beta) + 2 * self._products.T @ self._slopes
        return Taylor(value, beta @ self._products, hessian)

    def deviance(self) -> Taylor:
        """Its gradient in β is −2Sβ, since that of the penalised deviance is zero."""
        _, gradient, hessian = self._along(-2 * self.penalty.times(self._beta))
        hessian += 2 * self._slopes.T @ (self.working.hessian @ self._slopes)
        return Taylor(self.working.deviance(self._beta), gradient, hessian)

    def with_moving_weights(self, held: Taylor) -> Taylor:
        """A function of H, from its derivatives with H held."""
        gradient = self.working.trace_gradient
        return held if gradient is None else held.plus(self._along(gradient))

    def _along(self, vector: Array) -> Taylor:
        """v'(β − b), where b is the point that the working model was made at."""
        solved = self.factor.solve(vector)
        cross = self.penalty.derivatives_times(solved).T @ self._slopes
        hessian = -self.penalty.second_derivatives_between(solved, self._beta) - cross - cross.T
        return Taylor(vector @ (self._beta - self.working.at), vector @ self._slopes, hessian)
