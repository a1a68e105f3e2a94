"""One singly penalised block on its own, where every smoothing parameter costs only a sum."""

import numpy as np

from gamformula.arrays import Array, least_squares
from gamformula.design import PenalisedBlock
from gamformula.engine.criteria import Criterion
from gamformula.engine.moments import Moments

_DROPPED_SHARE = 0.4  # found by simulation: with none, bands hold a two-humped curve only 90% of the time
_FEWEST_MODES = 8
_PRICE_OF_MORE = 1.0  # in log-likelihood, so that noise alone seldom adds modes


class Spectrum:
    """The block's smoother for a partial residual: it keeps `values / (values + sp)` of each component."""

    def __init__(self, block: PenalisedBlock, partial: Moments) -> None:
        gram, penalty = partial.expected, block.spec.penalties[:, 0]
        if block.centred and block.spec.df is not None:  # the smoother has its own constant, which `df` leaves out
            gram = gram - np.outer(partial.weight_sums, partial.weight_sums / partial.total_weight)
        free = np.count_nonzero(penalty == 0)  # these come first
        cross, sums = gram[:free, free:], partial.sums
        fits = least_squares(gram[:free, :free], np.column_stack([cross, sums[:free]]))
        scales, wiggly = penalty[free:] ** -0.5, gram[free:, free:] - cross.T @ fits[:, :-1]
        self._values, self._sums = wiggly.diagonal() * scales**2, scales * (sums[free:] - cross.T @ fits[:, -1])
        modes = np.diag(scales)
        if np.vdot(wiggly, wiggly) > (1 + 1e-13) * (wiggly.diagonal() @ wiggly.diagonal()):  # weights mix the modes
            values, vectors = np.linalg.eigh(wiggly * scales * scales[:, None])
            self._values, vectors = values[::-1], vectors[:, ::-1]
            self._sums, modes = vectors.T @ self._sums, scales[:, None] * vectors
        self._to_coefficients = np.vstack([-fits[:, :-1] @ modes, modes])
        self._values = np.maximum(self._values, 0)
        self._total, self._floor = partial.total - sums[:free] @ fits[:, -1], partial.floor
        cuts = [int(_FEWEST_MODES * 1.4**step) for step in range(16)] if block.spec.truncates else []
        self._cuts = np.array([*(cut for cut in cuts if cut < len(scales)), len(scales)])
        self._free_df = free - (not block.centred)

    def log_sp_for(self, df: float, lower: float, upper: float) -> float:
        """The log smoothing parameter that gives this trace, or the nearer bound."""
        grid = np.linspace(lower, upper, 200)
        at = float(np.interp(self._free_df - df, -self._kept(grid).sum(axis=1), grid))
        for _ in range(3):
            kept = self._kept(np.array([at]))[0]
            step = (self._free_df + kept.sum() - df) / max(kept @ (1 - kept), 1e-12)
            at = float(np.clip(at + np.clip(step, -1, 1), lower, upper))
        return at

    def best(self, criterion: Criterion) -> tuple[float, int]:
        """The best log smoothing parameter and number of modes on a grid, by REML.

        It has a second minimum, at a line, when the signal is all fine detail.
        """
        grid, scores = self._profile(criterion)
        at, cut = np.unravel_index(scores.argmin(), scores.shape)
        return float(grid[at]), int(self._cuts[cut])

    def spread(self, criterion: Criterion, log_sp: float, n_modes: int, scale: float) -> Array:
        """The mean square of the coefficients' change if both were drawn from their posterior instead.

        The prior is Jeffreys', which fades towards a straight line where the likelihood only levels off.
        """
        grid, scores = self._profile(criterion)
        weights = np.exp(scores.min() - scores) * np.linalg.norm(self._kept(grid), axis=1)[:, None]
        at, cut = np.nonzero(weights >= 1e-4 * weights.max())
        places = np.arange(len(self._values))
        changes = (places < self._cuts[cut, None]) / (self._values + np.exp(grid)[at, None])
        changes -= (places < n_modes) / (self._values + np.exp(log_sp))
        changes *= np.sqrt(weights[at, cut] / (weights.sum() or 1))[:, None]
        moves = changes * self._sums
        noise = self._values * (changes**2).sum(axis=0)
        # The modes dropped may still hold a little: allow for some of the variance that they would have had.
        noise += _DROPPED_SHARE * (places >= n_modes) / (self._values + np.exp(log_sp))
        squares = moves.T @ moves + np.diag(scale * noise)
        return self._to_coefficients @ squares @ self._to_coefficients.T

    def _profile(self, criterion: Criterion) -> tuple[Array, Array]:
        """Log smoothing parameters, and the criterion for each of them and each number of modes."""
        largest = self._values.max(initial=0) or 1.0
        least = self._values[self._values > 1e-18 * largest].min(initial=largest)
        grid = np.arange(np.log(largest) + 3, np.log(least) - 3, -0.5)
        sp, last = np.exp(grid)[:, None], self._cuts - 1
        explained = (self._sums**2 / (self._values + sp)).cumsum(axis=1)[:, last]
        volume = np.log1p(self._values / sp).cumsum(axis=1)[:, last]
        deviance = np.maximum(self._total - explained, 0) + self._floor
        return grid, criterion.misfit(deviance) + volume / 2 + _PRICE_OF_MORE * (self._cuts > self._cuts[0])

    def _kept(self, log_sp: Array) -> Array:
        return self._values / (self._values + np.exp(log_sp)[:, None])
