"""One singly penalised block on its own, where every smoothing parameter costs only a sum."""

from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array, least_squares
from gamformula.design import PenalisedBlock
from gamformula.engine.criteria import Criterion
from gamformula.engine.moments import Moments

_DROPPED_SHARE = 0.4  # found by simulation: with none, bands hold a two-humped curve only 90% of the time
_CUTS = (8 * 1.4 ** np.arange(16)).astype(int)  # the numbers of modes to try
_FRACTIONS = np.linspace(0, 1, 100)
_PRICE_OF_MORE = 1.0  # in log-likelihood, so that noise alone seldom adds modes


class _Grid(NamedTuple):
    log_sp: Array
    gains: Array  # (smoothing parameters, modes): from a mode's sum to its coefficient
    within: Array  # (modes, cuts): 1 for those that a cut keeps
    costs: Array  # (smoothing parameters, cuts): the part of the criterion that the response does not change


class Spectrum:
    """The block's smoother for a partial residual: it keeps `values / (values + sp)` of each component."""

    def __init__(self, block: PenalisedBlock, moments: Moments) -> None:
        """Only the weights of `moments` matter here."""
        at, penalty = block.coefficients, block.spec.penalties[:, 0]
        gram = moments.expected[at, at]
        if block.centred and block.spec.df is not None:  # the smoother has its own constant, which `df` leaves out
            gram = gram - np.outer(moments.weight_sums[at], moments.weight_sums[at] / moments.total_weight)
        free = int(np.count_nonzero(penalty == 0))  # these come first
        self._free_inverse, cross = least_squares(gram[:free, :free], np.eye(free)), gram[:free, free:]
        fits, scales = self._free_inverse @ cross, penalty[free:] ** -0.5
        wiggly = gram[free:, free:] - cross.T @ fits
        values, modes = wiggly.diagonal() * scales**2, np.diag(scales)
        if np.vdot(wiggly, wiggly) > (1 + 1e-13) * (wiggly.diagonal() @ wiggly.diagonal()):  # weights mix the modes
            values, vectors = np.linalg.eigh(wiggly * scales * scales[:, None])
            values, modes = values[::-1], scales[:, None] * vectors[:, ::-1]
        self._values, self._to_coefficients = np.maximum(values, 0), np.concatenate([-fits @ modes, modes])
        self._cuts = np.append(_CUTS[len(scales) * block.spec.truncates > _CUTS], len(scales))
        self._free_df = free - (not block.centred)

    def log_sp_for(self, df: float, lower: float, upper: float) -> float:
        """The log smoothing parameter that gives this trace, or the nearer bound."""
        grid = lower + (upper - lower) * _FRACTIONS
        at = float(np.interp(self._free_df - df, -self._kept(grid).sum(axis=1), grid))
        for _ in range(3):
            kept = self._kept(np.array([at]))[0]
            step = (self._free_df + kept.sum() - df) / max(kept @ (1 - kept), 1e-12)
            at = float(np.clip(at + np.clip(step, -1, 1), lower, upper))
        return at

    def best(self, partial: Moments, criterion: Criterion) -> tuple[float, int]:
        """The best log smoothing parameter and number of modes on a grid, by REML.

        It has a second minimum, at a line, when the signal is all fine detail.
        """
        at, cut = divmod(self._profile(partial, criterion).argmin(), len(self._cuts))
        return float(self._grid.log_sp[at]), int(self._cuts[cut])

    def spread(self, partial: Moments, criterion: Criterion, log_sp: float, n_modes: int, scale: float) -> Array:
        """The mean square of the coefficients' change if both were drawn from their posterior instead.

        The prior is Jeffreys', which fades towards a straight line where the likelihood only levels off.
        """
        scores, gains, values = self._profile(partial, criterion), self._grid.gains, self._values
        weights = np.exp(scores.min() - scores) * np.sqrt(gains**2 @ values**2)[:, None]
        at, cut = np.nonzero(weights >= 1e-4 * weights.max())
        present, changes = 1 / (values + np.exp(log_sp)), gains[at] * self._grid.within.T[cut]
        changes[:, :n_modes] -= present[:n_modes]
        changes *= np.sqrt(weights[at, cut] / (weights.sum() or 1))[:, None]
        products, sums = changes.T @ changes, partial.sums @ self._to_coefficients
        noise = values * products.diagonal()
        # The modes dropped may still hold a little: allow for some of the variance that they would have had.
        noise[n_modes:] += _DROPPED_SHARE * present[n_modes:]
        squares = products * sums * sums[:, None]
        squares.flat[:: len(sums) + 1] += scale * noise
        return self._to_coefficients @ squares @ self._to_coefficients.T

    def _profile(self, partial: Moments, criterion: Criterion) -> Array:
        """The criterion for each smoothing parameter of the grid, and each number of modes."""
        grid, free = self._grid, partial.sums[: len(self._free_inverse)]
        explained = (grid.gains * (partial.sums @ self._to_coefficients) ** 2) @ grid.within
        deviance = np.maximum(partial.total - free @ self._free_inverse @ free - explained, 0) + partial.floor
        return criterion.misfit(deviance) + grid.costs

    @cached_property
    def _grid(self) -> _Grid:
        values = self._values
        largest = values.max(initial=0) or 1.0
        least = values[values > 1e-18 * largest].min(initial=largest)
        log_sp = np.arange(log(largest) + 3, log(least) - 3, -0.5)
        sp, within = np.exp(log_sp)[:, None], np.less.outer(np.arange(len(values)), self._cuts) * 1.0
        costs = np.log1p(values / sp) @ within / 2
        costs[:, 1:] += _PRICE_OF_MORE
        return _Grid(log_sp, 1 / (values + sp), within, costs)

    def _kept(self, log_sp: Array) -> Array:
        return self._values / (self._values + np.exp(log_sp)[:, None])
