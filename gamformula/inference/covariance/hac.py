"""The covariance that is robust to heteroscedasticity and autocorrelation (Newey and West 1987)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy import sparse
lazy from scipy.signal import oaconvolve

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.linalg import Square
from gamformula.spec import LagWindow

_BLOCK = 4_000_000  # numbers of the model matrix that are dense at once


@dataclass(frozen=True, eq=False)
class HacSandwich(Sandwich):
    """The meat is Σ_ij k(|i − j|) s_i s_j' over the rows of the fit in their order, where k is the lag window."""

    window: LagWindow

    @cached_property
    def basis_meat(self) -> Square:
        return self.meat_without(np.zeros(self.predictor.n_functions))

    def meat_without(self, function: Array) -> Square:
        """A smooth of time takes up the slow noise that this meat is to measure, so a test must put that back."""
        if not isinstance(self.solution.information, np.ndarray):
            raise GamError('cov_type="HAC" cannot take a random effect of so many levels. Use cov_type="cluster".')
        (chunks,) = self._passes.total(lambda chunk: [[chunk.sparse()]])
        scores = (sparse.diags_array(self._scores_at(-function)) @ sparse.vstack(chunks)).tocsc()
        width = max(_BLOCK // self.rows.n_rows, 1)
        blocks = (scores[:, start : start + width].toarray().T for start in range(0, scores.shape[1], width))
        return np.vstack([self._windowed(block) @ scores for block in blocks])

    def variance_of(self, scores: Array, rows: slice) -> Array:
        return self._windowed(scores, rows.step or 1) @ scores.T

    def score_variance(self, step: Array, operator: Square, form: Square) -> tuple[Square, float]:
        """No rows are independent units, so none has a square of its own. That errs towards large p-values."""
        return self._on_coefficients(self.meat_without(-self.predictor.expand(step))), 0.0

    def _windowed(self, series: Array, stride: int = 1) -> Array:
        weights = self.window.weights[: self.rows.n_rows : stride] * (
            self._inflation if self.window.use_correction else 1
        )
        return oaconvolve(series, np.append(weights[:0:-1], weights)[None], mode="same", axes=1)
