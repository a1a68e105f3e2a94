"""Fitting with correlated errors: Newton's method in their parameters ψ, with a whole fit at each value.

Smoothness and correlation explain the same slow swings in the data, so moving one with the other held would creep.
Each step is therefore that of the criterion's joint Hessian in θ and ψ, which comes from differences in ψ.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import SERIES, TIME
from gamformula.design import Design
from gamformula.errors import DataError
from gamformula.formula.correlation import Correlation
from gamformula.linalg import Square
from gamformula.rows import Chunk
from gamformula.solver.autoregression import Autoregression
from gamformula.solver.correlated_rows import CorrelatedRows
from gamformula.solver.criterion import Criterion
from gamformula.solver.independent_rows import IndependentRows
from gamformula.solver.minima import lowest_minimum, objective
from gamformula.solver.newton import FLAT, Taylor, free_to_move, newton_step, shortened
from gamformula.solver.scoring import Cycle, LocalScoring, NoValidStart

type _Fit = LocalScoring[CorrelatedRows]

# Correlations between neighbours to start from. The criterion often has two minima: a rough curve with little
# correlation, and a smooth one with much.
_STARTS = (0.1, 0.6, 0.9)
_DIFFERENCE = 2e-3  # as for a family's parameters
_LONGEST_STEP = 1.0
_MOST_HALVINGS = 8
_NEGLIGIBLE = 1e-6  # gain in log-likelihood, at a thousandth of a standard error from the minimum
_TOLERANCE = 1e-7  # change in the fit, relative to the spread of the working response
_LOWER = 0.01  # in log-likelihood, by which another minimum in θ must win


@dataclass(frozen=True, eq=False)
class CorrelatedErrors:
    """What a solution says of them. The derivatives are in ψ, and are empty if that was fixed."""

    process: Autoregression
    deviance: float  # |Lr|²
    log_determinant: float  # log|L|
    criterion_hessian: Array | None  # in the chosen θ and then ψ
    information_slopes: tuple[Square, ...] = ()
    scale_slopes: tuple[float, ...] = ()  # of its logarithm


def with_correlated_errors(
    correlation: Correlation, independent: IndependentRows, design: Design, criterion: Criterion, max_cycles: int
) -> tuple[_Fit, CorrelatedErrors]:
    around = np.zeros(design.predictor.n_coefficients)
    if not independent.is_quadratic:
        pilot = lowest_minimum(independent, design, criterion, max_cycles)
        independent, around = pilot.likelihood, pilot.coefficients
    likelihood = CorrelatedRows.after(independent, Autoregression(np.zeros(correlation.order)), around)
    processes = _starts(correlation, likelihood)
    fits = [lowest_minimum(replace(likelihood, process=each), design, criterion, 1) for each in processes]
    fit = fits[0] if len(fits) == 1 else min(fits, key=objective)
    if not (correlation.fixed and likelihood.family.is_least_squares):
        fit = _descend(fit, correlation.fixed, max_cycles)
        # The tapers, and the choice among minima in θ, were for the correlation and the weights at the start.
        again = lowest_minimum(fit.likelihood, design, criterion, 1)
        is_lower = objective(again) < objective(fit) - _LOWER
        if fit.converged and (is_lower or (again.smoothness.tapers.penalties != fit.smoothness.tapers.penalties).any()):
            again.history = fit.history
            fit = _descend(again, correlation.fixed, max_cycles)
    own = fit.likelihood.process, fit.working.deviance(fit.coefficients), fit.likelihood.log_determinant
    if correlation.fixed:
        return fit, CorrelatedErrors(*own, None)
    taylor, information_slopes, scale_slopes = _derivatives(fit, mixed=True)
    return fit, CorrelatedErrors(*own, taylor.hessian, information_slopes, scale_slopes)


def _starts(correlation: Correlation, likelihood: CorrelatedRows) -> list[Autoregression]:
    def gaps(chunk: Chunk, n_earlier: int) -> list[float]:
        series, times = (chunk.columns[key][max(n_earlier - 1, 0) :] for key in (SERIES, TIME))
        own = np.diff(times)[series[1:] == series[:-1]]
        return [len(own), np.log(own).sum()]

    typical_gap = None
    if correlation.continuous or not correlation.fixed:
        count, total = likelihood.in_order.total(gaps)
        if not (count or correlation.fixed):
            raise DataError(f"No series of {correlation} has two rows, so the correlation cannot be estimated.")
        typical_gap = float(np.exp(total / max(count, 1))) if correlation.continuous else None
    given = [Autoregression.of(np.array(correlation.values), typical_gap)] if correlation.values else []
    if correlation.fixed:
        return given
    plain = replace(likelihood.process, typical_gap=typical_gap)
    steps = 1.0 if correlation.continuous else np.exp(total / count)  # so that a start is felt across the usual gap
    return [*given, *(plain.with_neighbours_at(each ** (1 / steps)) for each in _STARTS)]


def _descend(fit: _Fit, is_fixed: bool, max_cycles: int) -> _Fit:
    """In each cycle, one step in ψ and new weights."""
    history, converged = list(fit.history), False
    while len(history) < max_cycles and not converged:
        moved = None if is_fixed else _step(fit)
        fit, change = moved or fit, 0.0
        if not fit.likelihood.family.is_least_squares:
            fit = _refit(fit, replace(fit.likelihood, around=fit.coefficients))
            step = fit.coefficients - fit.working.at
            change = float(np.sqrt(max(step @ (fit.working.expected @ step), 0) / fit.working.total))
        history.append(Cycle(fit.working.deviance(fit.coefficients), change, 0))
        converged = moved is None and change < _TOLERANCE
    fit.history, fit.converged = history, fit.converged and converged
    return fit


def _step(fit: _Fit) -> _Fit | None:
    """The fit after Newton's step in ψ, halved until it helps, or None at the minimum."""
    _, gradient, hessian = _derivatives(fit, mixed=False)[0]
    process = fit.likelihood.process
    count = len(gradient) - process.order
    free = np.append(
        hessian.diagonal()[:count] > FLAT, free_to_move(process.parameters, gradient[count:], *process.bounds)
    )
    gradient[:count] = 0  # θ is at its minimum, and only follows
    step = newton_step(gradient, hessian, free)[count:] if free[count:].any() else np.zeros(process.order)
    if -gradient[count:] @ step < _NEGLIGIBLE:
        return None
    step = np.clip(process.parameters + shortened(step, _LONGEST_STEP), *process.bounds) - process.parameters
    present = objective(fit)
    for halvings in range(_MOST_HALVINGS):
        with suppress(np.linalg.LinAlgError):
            trial = _refit(fit, replace(fit.likelihood, process=process.moved(step / 2**halvings)))
            if objective(trial) < present:
                return trial
    return None


def _refit(fit: _Fit, likelihood: CorrelatedRows) -> _Fit:
    """From the same θ, with the same tapers."""
    if not np.isfinite(likelihood.start().deviance_at):
        raise NoValidStart
    refit = LocalScoring(likelihood, fit.design, fit.criterion, likelihood.start(), fit.smoothness.log_sp)
    refit.smoothness.tapers = fit.smoothness.tapers
    return refit.run(1)


def _derivatives(fit: _Fit, mixed: bool) -> tuple[Taylor, tuple[Square, ...], tuple[float, ...]]:
    """The criterion in θ and ψ, and the slopes in ψ of H and of the log scale.

    Partial autocorrelations are nearly orthogonal, so the search does without the `mixed` derivatives between them.
    """
    likelihood, penalty, beta = fit.likelihood, fit.smoothness.penalty(), fit.coefficients
    order = likelihood.process.order
    pairs = list(combinations(range(order), 2)) if mixed else []
    directions = [*np.eye(order), *(np.eye(order)[list(pair)].sum(axis=0) for pair in pairs)]
    centre = fit.criterion(fit.working, penalty)
    level, penalised = centre.value - likelihood.log_determinant / fit.criterion.gamma, fit.penalised_deviance()
    slopes, bends, across, information, scale = [], [], [], [], []
    for place, direction in enumerate(directions):
        ends = likelihood.under([likelihood.process.moved(side * _DIFFERENCE * direction) for side in (1, -1)])
        up, down = (fit.criterion(working, penalty) for working, _ in ends)
        high, low = np.array([up.value, down.value]) - np.array([each for _, each in ends]) / fit.criterion.gamma
        bends.append((high + low - 2 * level) / _DIFFERENCE**2)
        if place < order:
            (first, _), (second, _) = ends
            slopes.append((high - low) / (2 * _DIFFERENCE))
            across.append((up.gradient - down.gradient) / (2 * _DIFFERENCE))
            information.append((first.hessian - second.hessian) * (0.5 / _DIFFERENCE))
            scale.append((first.deviance(beta) - second.deviance(beta)) / (2 * _DIFFERENCE * penalised))
    own = np.diag(bends[:order])
    for (i, j), bend in zip(pairs, bends[order:], strict=True):
        own[i, j] = own[j, i] = (bend - bends[i] - bends[j]) / 2
    hessian = np.block([[centre.hessian, np.transpose(across)], [np.array(across), own]])
    return Taylor(level, np.append(centre.gradient, slopes), hessian), tuple(information), tuple(scale)
