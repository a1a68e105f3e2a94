"""The likelihood of rows whose errors are correlated along time, within series.

With W the working weights, r the Pearson residuals and L the matrix that whitens them, the deviance is |Lr|² and
H = X'W^½ L'L W^½ X. That is exact for a Gaussian model. For the other families it is a working correlation, as in
generalised estimating equations, and W is held at the fit that the likelihood was made `around`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import SERIES, TIME, WEIGHTS, Y
from gamformula.families import Family
from gamformula.linalg import Square
from gamformula.rows import Chunk, Rows, Source
from gamformula.rows.histories import Histories
from gamformula.solver.autoregression import Autoregression, precision_band, whitened, whitened_back
from gamformula.solver.independent_rows import IndependentRows, at_last_fit, baseline
from gamformula.solver.likelihood import WorkingModel


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrelatedRows(IndependentRows):
    """Its `rows` stay as they were given, and `in_order` has them by series and time."""

    in_order: Histories
    process: Autoregression
    around: Array

    @classmethod
    def after(cls, independent: IndependentRows, process: Autoregression, around: Array) -> CorrelatedRows:
        rows = independent.rows
        if isinstance(rows, Rows) and (order := time_order(rows)) is not None:  # on Dask they must be in order already
            columns = {key: column[order] for key, column in rows.columns.items()}
            rows = Rows(list(independent.predictor.bases.values()), columns, rows.n_rows, reused=True)
        shared = {field.name: getattr(independent, field.name) for field in fields(independent)}
        return cls(
            **shared, in_order=Histories.of(rows, (SERIES, TIME), process.memory), process=process, around=around
        )

    @property
    def is_quadratic(self) -> bool:
        return True

    @property
    def can_separate(self) -> bool:
        return False

    @property
    def parameters(self) -> Array:
        """The family's are held."""
        return np.empty(0)

    def relaxed(self) -> None:
        return None

    def start(self) -> WorkingModel:
        return self._own[0]

    @property
    def log_determinant(self) -> float:
        """log|L|."""
        return self._own[1]

    def saturated(self, scale: float) -> float:
        return self.log_determinant - self.n_rows * np.log(scale) / 2

    def under(self, processes: Sequence[Autoregression]) -> list[tuple[WorkingModel, float]]:
        """The working model and log|L| under each process, from one pass."""
        add_up = partial(_sums, self.family, self.predictor.expand(self.around), self.shift, tuple(processes))
        totals = self.in_order.total(add_up)
        return [
            (self._contracted(self.around, deviance, score, gram, None, None, []), log_determinant)
            for deviance, score, gram, log_determinant in (totals[at : at + 4] for at in range(0, len(totals), 4))
        ]

    def innovations(self, coefficients: Array, fitted: Source) -> tuple[Source, Callable[[Chunk], Array]]:
        """A chunk's first rows are whitened as if their series began there, which no pattern is fine enough to show."""
        rows = replace(self, rows=self.in_order.rows).fitted(coefficients)
        return rows, partial(_innovations, self.family, self.process)

    @cached_property
    def _own(self) -> tuple[WorkingModel, float]:
        return self.under([self.process])[0]


def time_order(rows: Rows) -> Array | None:
    """The positions of the rows by series and then time, or None if they are in that order."""
    series, times = rows.columns[SERIES], rows.columns[TIME]
    is_later = (series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] > times[:-1]))
    return None if is_later.all() else np.lexsort((times, series))


def _innovations(family: Family, process: Autoregression, chunk: Chunk) -> Array:
    _, score, weights = at_last_fit(chunk, family)
    return whitened(process.whitening(chunk.columns[SERIES], chunk.columns[TIME]), _pearson(score, np.sqrt(weights)))


def _pearson(score: Array, roots: Array) -> Array:
    return score / np.maximum(roots, np.finfo(float).tiny ** 0.5)


def _sums(
    family: Family, coefficients: Array, shift: float, processes: Sequence[Autoregression], chunk: Chunk, n_earlier: int
) -> list[Any]:
    """For each process, the chunk's own rows' part of |Lr|², B'W^½ L'Lr, B'W^½ L'L W^½ B and log|L|."""
    matrix = chunk.matrix()
    fit = matrix.times(coefficients) if coefficients.any() else np.zeros(chunk.n_rows)
    deviance, score, weights = family.working(chunk.columns[Y], fit + baseline(chunk, shift), chunk.columns[WEIGHTS])
    roots = np.sqrt(weights)
    residuals, totals = _pearson(score, roots), []
    for process in processes:
        diagonals = process.whitening(chunk.columns[SERIES], chunk.columns[TIME])
        log_determinant = np.log(diagonals[0, n_earlier:]).sum()
        diagonals[:, :n_earlier] = 0  # those rows' innovations belong to another chunk
        innovations = whitened(diagonals, residuals)
        gram: Square = matrix.gram(precision_band(diagonals, 0) * weights)
        for lag in range(1, min(len(diagonals), chunk.n_rows)):
            gram = gram + matrix.lagged(precision_band(diagonals, lag) * roots[lag:] * roots[:-lag], lag)
        squares = np.vdot(innovations, innovations) if np.isfinite(deviance) else np.inf
        totals += [squares, matrix.sums(roots * whitened_back(diagonals, innovations)), gram, log_determinant]
    return totals
