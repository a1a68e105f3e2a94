"""One singly penalised block on its own, where every smoothing parameter costs only a sum."""

import numpy as np

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock
from gamformula.engine.criteria import Criterion
from gamformula.engine.moments import Moments


class Spectrum:
    """The block's smoother for a partial residual: it keeps `values / (values + sp)` of each component."""

    def __init__(self, block: PenalisedBlock, partial: Moments) -> None:
        gram, penalty = partial.expected, block.spec.penalties[:, 0]
        if block.centred and block.spec.df is not None:  # the smoother has its own constant, which `df` leaves out
            gram = gram - np.outer(partial.weight_sums, partial.weight_sums / partial.total_weight)
        free, shrunk = np.flatnonzero(penalty == 0), np.flatnonzero(penalty)
        cross = gram[np.ix_(free, shrunk)]
        fits = np.linalg.lstsq(gram[np.ix_(free, free)], np.column_stack([cross, partial.sums[free]]))[0]
        scales = penalty[shrunk] ** -0.5
        values, vectors = np.linalg.eigh(
            (gram[np.ix_(shrunk, shrunk)] - cross.T @ fits[:, :-1]) * scales * scales[:, None]
        )
        self._values = np.maximum(values, 0)
        self._sums = vectors.T @ (scales * (partial.sums[shrunk] - cross.T @ fits[:, -1]))
        self._total, self._floor = partial.total - partial.sums[free] @ fits[:, -1], partial.floor
        self._free_df = len(free) - (not block.centred)

    def log_sp_for(self, df: float, lower: float, upper: float) -> float:
        """The log smoothing parameter that gives this trace, or the nearer bound."""
        grid = np.linspace(lower, upper, 200)
        at = float(np.interp(self._free_df - df, -self._kept(grid).sum(axis=1), grid))
        for _ in range(3):
            kept = self._kept(np.array([at]))[0]
            step = (self._free_df + kept.sum() - df) / max(kept @ (1 - kept), 1e-12)
            at = float(np.clip(at + np.clip(step, -1, 1), lower, upper))
        return at

    def best_log_sp(self, criterion: Criterion) -> float:
        """The best of a grid by REML. It has a second minimum, at a line, when the signal is all fine detail."""
        largest = self._values.max(initial=0) or 1.0
        least = self._values[self._values > 1e-18 * largest].min(initial=largest)
        grid = np.arange(np.log(largest) + 2, np.log(least) - 3, -0.5)
        sp = np.exp(grid)[:, None]
        deviance = np.maximum(self._total - (self._sums**2 / (self._values + sp)).sum(axis=1), 0) + self._floor
        return float(grid[np.argmin(criterion.misfit(deviance) + np.log1p(self._values / sp).sum(axis=1) / 2)])

    def _kept(self, log_sp: Array) -> Array:
        return self._values / (self._values + np.exp(log_sp)[:, None])
