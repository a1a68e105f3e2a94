"""One singly penalised block on its own, in the basis where its information and penalty are both diagonal.

Mode i has information d_i, penalty λt_i under a taper t, and the weighted sum s_i of the partial residual. Then its
coefficient is s_i / (d_i + λt_i), the penalised deviance falls by s_i² / (d_i + λt_i), and log|H + S| − log|S| is the
sum of log(1 + d_i / λt_i). So every λ and t costs only a sum (Demmler and Reinsch 1975).
"""

from functools import cached_property, lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock
from gamformula.linalg.decompositions import least_squares
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel

_FEWEST_MODES = 8  # about mgcv's default basis, so that a plain curve gets its fit
_PRICE_OF_MORE = 1.0  # in log-likelihood, so that noise alone seldom adds modes
_IDLE, _STEEP = 1e-3, 100  # a mode is dropped when it keeps less than this share, under a taper above this
# The share of the posterior variance that a taper removes which the bands get back. It was found by simulation: with
# none, they hold a two-humped curve only 90% of the time.
_DROPPED_SHARE = 0.55
GRID_STEP = 0.5  # of log λ; a mode takes 4.4 to go from 90% kept to 10%
_REACH = 3.0  # of log λ beyond the values that halve the first and the last mode, where they are 95% gone or kept
_FRACTIONS = np.linspace(0, 1, 100)


class _Grid(NamedTuple):
    log_sp: Array
    gains: Array  # (smoothing parameters, tapers, modes): 1 / (d + λt)
    costs: Array  # (smoothing parameters, tapers): the part of the criterion that the response does not change


@lru_cache(32)
def _tapers(count: int) -> Array:
    """Factors for the penalties of this many modes, as rows: the fewest modes, then Gaussian tapers, and then none.

    A very smooth curve fades from the rough modes much faster than a cubic spline's penalty expects. Mode i makes about
    i + 1.5 half-waves, and the tapers' widths rise by 40% from 6 of them.
    """
    modes = np.arange(count)
    if count <= _FEWEST_MODES:
        return np.ones((1, count))
    widths = 6 * 1.4 ** np.arange(np.ceil(np.log(count / 6) / np.log(1.4)))
    exponents = 2 * ((modes + 1.5) / (widths[:, None] + 0.5)) ** 2
    gaussians = np.exp(np.where(exponents < 16, exponents, np.inf))
    return np.vstack([np.where(modes < _FEWEST_MODES, 1, np.inf), gaussians, np.ones(count)])


class Spectrum:
    """The block's smoother for a partial residual. Only the weights of `working` matter to it."""

    def __init__(self, block: PenalisedBlock, working: WorkingModel, reach_below: float = _REACH) -> None:
        at, penalty = block.coefficients, block.spec.penalties[:, 0]
        gram = np.asarray(working.expected[at, at])
        if block.centred and block.spec.df is not None:  # the smoother has its own constant, which `df` leaves out
            with_constant = working.row_weights.by_coefficient[at]
            gram = gram - np.outer(with_constant, with_constant / working.row_weights.total)
        n_free = int(np.count_nonzero(penalty == 0))  # these come first
        self._free_inverse = least_squares(gram[:n_free, :n_free], np.eye(n_free))
        free_fits = self._free_inverse @ gram[:n_free, n_free:]
        beyond_free = gram[n_free:, n_free:] - gram[:n_free, n_free:].T @ free_fits
        self._information, modes = _diagonalised(beyond_free, penalty[n_free:])
        self._to_coefficients = np.concatenate([-free_fits @ modes, modes])
        self._tapers = _tapers(len(modes)) if block.spec.tapered else np.ones((1, len(modes)))
        self._free_df = n_free - (not block.centred)
        self._reach_below = reach_below

    def log_sp_for(self, df: float, lower: float, upper: float) -> float:
        """The log smoothing parameter that gives this trace, or the nearer bound: from a grid, by Newton's method.

        SciPy's root-finders take longer to import than several small fits, and `minimise` is five times as slow here.
        """
        grid = lower + (upper - lower) * _FRACTIONS
        at = float(np.interp(self._free_df - df, -self._kept(grid).sum(axis=1), grid))
        for _ in range(3):
            kept = self._kept(np.array([at]))[0]
            step = (self._free_df + kept.sum() - df) / max(kept @ (1 - kept), 1e-12)
            at = float(np.clip(at + np.clip(step, -1, 1), lower, upper))
        return at

    def best(self, partial: WorkingModel, criterion: Criterion) -> tuple[float, Array]:
        """The best log smoothing parameter on a grid, by REML, and the best taper: infinite for the modes to drop.

        REML has a second minimum, at a line, when the signal is all fine detail.
        """
        at, taper = divmod(self._profile(partial, criterion).argmin(), len(self._tapers))
        factors = self._tapers[taper]
        kept = self._information * self._grid.gains[at, taper]
        return float(self._grid.log_sp[at]), np.where((kept < _IDLE) & (factors > _STEEP), np.inf, factors)

    def cost(self, log_sp: float, taper: Array, criterion: Criterion) -> Array:
        """The criterion's price for the block's freedom, and its two derivatives in log λ."""
        ratios = self._information / (np.exp(log_sp) * taper)
        kept = ratios / (1 + ratios)
        bend = kept * (1 - kept)
        if criterion.method == "GCV":
            return criterion.gamma * np.array([kept.sum(), -bend.sum(), bend @ (1 - 2 * kept)])
        return np.array([np.log1p(ratios).sum(), -kept.sum(), bend.sum()]) / 2

    def smoothness_covariance(
        self, partial: WorkingModel, criterion: Criterion, log_sp: float, taper: Array, scale: float
    ) -> Array:
        """The mean square of the coefficients' change if λ and the taper were drawn from their posterior instead.

        A change c in the gains moves the modes by cs, whose square has the mean (cs)(cs)' + scale diag(c²d).
        """
        gains = 1 / (self._information + np.exp(log_sp) * taper)
        posterior = self._posterior(partial, criterion)
        likely = posterior >= 1e-4 * posterior.max()  # the rest would add only time
        changes = (self._grid.gains[likely] - gains) * np.sqrt(posterior[likely])[:, None]
        products = changes.T @ changes
        sums = partial.sums @ self._to_coefficients
        noise = self._information * products.diagonal() + _DROPPED_SHARE * self._lost_variance(log_sp, taper, gains)
        squares = products * np.outer(sums, sums) + np.diag(scale * noise)
        return self._to_coefficients @ squares @ self._to_coefficients.T

    def _posterior(self, partial: WorkingModel, criterion: Criterion) -> Array:
        """Over the grid. Jeffreys' prior fades towards a straight line, where the likelihood only levels off."""
        scores = self._profile(partial, criterion)
        prior = np.sqrt(self._grid.gains[:, -1] ** 2 @ self._information**2)
        weights = np.exp(scores.min() - scores) * prior[:, None]
        return weights / (weights.sum() or 1)

    def _lost_variance(self, log_sp: float, taper: Array, gains: Array) -> Array:
        """The posterior variance that each mode would gain if the taper rose no further than the last well-kept one."""
        level = taper.max(initial=taper.min(initial=1), where=self._information * gains > 0.5)
        return np.maximum(1 / (self._information + np.exp(log_sp) * level) - gains, 0)

    def _profile(self, partial: WorkingModel, criterion: Criterion) -> Array:
        """The criterion for each smoothing parameter of the grid, and each taper."""
        grid, free_sums = self._grid, partial.sums[: len(self._free_inverse)]
        squares = (partial.sums @ self._to_coefficients) ** 2
        by_modes = np.dot(grid.gains.reshape(grid.costs.size, -1), squares)
        deviance = np.maximum(partial.total - free_sums @ self._free_inverse @ free_sums - by_modes, 0) + partial.floor
        return criterion.deviance_term(deviance).reshape(grid.costs.shape) + grid.costs

    @cached_property
    def _grid(self) -> _Grid:
        information = self._information
        largest = information.max(initial=0) or 1.0
        least = information[information > 1e-18 * largest].min(initial=largest)
        log_sp = np.arange(log(largest) + _REACH, log(least) - self._reach_below, -GRID_STEP)
        variances = np.multiply.outer(np.exp(-log_sp), 1 / self._tapers)  # 1 / λt
        widening = variances * information + 1
        costs = np.log(widening) @ np.full(len(information), 0.5)
        costs[:, 1:] += _PRICE_OF_MORE
        return _Grid(log_sp, variances / widening, costs)

    def _kept(self, log_sp: Array) -> Array:
        return self._information / (self._information + np.exp(log_sp)[:, None])


def _diagonalised(gram: Array, penalty: Array) -> tuple[Array, Array]:
    """The information of each mode, from most to least, and the modes as columns, which have a penalty of 1."""
    scales = penalty**-0.5
    diagonal = gram.diagonal()
    if np.vdot(gram, gram) <= (1 + 1e-13) * (diagonal @ diagonal):  # as it is under equal weights
        return np.maximum(diagonal * scales**2, 0), np.diag(scales)
    values, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    return np.maximum(values[::-1], 0), scales[:, None] * vectors[:, ::-1]
