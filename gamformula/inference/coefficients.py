"""The coefficients under the names, and on the scales, that users know."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
lazy from scipy import sparse
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.model import FittedModel
from gamformula.inference.points import Points
from gamformula.linalg import Arrow
from gamformula.linalg.roots import correlated
from gamformula.linalg.sparse import MOST_DENSE


class Coefficients:
    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._to_named = model.to_named
        self._size = model.to_named.shape[1]
        self._names = pd.Index(model.names, dtype=str)
        self._estimable = ~np.isnan(self._to_named).any(axis=1) & (self._size > 0)

    def params(self) -> pd.Series:
        values = self._to_named @ self._model.coefficients[: self._size]
        return pd.Series(np.where(self._estimable, values, np.nan), self._names)

    def errors(self) -> pd.Series:
        return pd.Series(np.sqrt(np.maximum(self._parametric_covariance.diagonal(), 0)), self._names)

    def parametric_covariance(self) -> pd.DataFrame:
        return pd.DataFrame(self._parametric_covariance, self._names, self._names, copy=True)

    @cached_property
    def _parametric_covariance(self) -> Array:
        covariance = self._to_named @ self._model.covariance[: self._size, : self._size] @ self._to_named.T
        known = self._estimable & ~self._model.unbounded & ~self._model.rests_on_one_cluster
        return np.where(known & known[:, None], covariance, np.nan)

    def all(self) -> pd.Series:
        return pd.Series(self._named(self._model.coefficients), self._index)

    def covariance(self) -> pd.DataFrame:
        self._check_size("covariance", len(self._index), "Use cov_params(), random_effects() or posterior().")
        return pd.DataFrame(self._named(self._named(np.asarray(self._model.covariance)).T), self._index, self._index)

    def matrix(self, points: Points) -> pd.DataFrame:
        self._check_size("prediction_matrix()", points.n_rows, "Pass sparse=True, or fewer rows.")
        matrix = self._model.predictor.model_matrix(points.columns, points.n_rows)
        leading = linalg.solve_triangular(self._to_named[self._estimable], matrix[:, : self._size].T, trans="T").T
        return pd.DataFrame(points.filled(np.hstack([leading, matrix[:, self._order]])), points.index, self._index)

    def sparse_matrix(self, points: Points) -> csr_array:
        """With zeros in any row that has no prediction."""
        estimand = Estimand.predicted(self._model, self._model.pieces, points.columns, points.n_rows)
        named = linalg.solve_triangular(self._to_named[self._estimable], np.eye(self._size))
        expansion = sparse.hstack(
            [estimand.expansion[:, : self._size] @ csr_array(named), estimand.expansion[:, self._order]]
        )
        rows = np.flatnonzero(np.isfinite(points.filled(np.zeros(points.n_rows))))
        placed = csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (len(points.index), len(rows)))
        return placed @ estimand.functions @ expansion

    def _check_size(self, name: str, n_rows: int, remedy: str) -> None:
        """Only wide random effects make a matrix that is out of all proportion to the fit."""
        count = len(self._model.coefficients)
        if isinstance(self._model.covariance, Arrow) and n_rows * count > MOST_DENSE**2:
            largest = max(self._model.smooths, key=lambda term: len(term.coefficients))
            raise GamError(
                f"{name} needs a full matrix of {n_rows:,} by {count:,}, since {largest.label} has "
                f"{len(largest.coefficients):,} coefficients, and the limit is {MOST_DENSE**2:,} entries. {remedy}"
            )

    def draws(self, count: int, seed: Any) -> pd.DataFrame:
        draws = self._named(self._draws(count, seed))
        draws[np.flatnonzero(self._model.rests_on_one_cluster[self._estimable])] = np.nan
        return pd.DataFrame(draws, self._index)

    def link_draws(self, points: Points, count: int, seed: Any) -> Array:
        estimand = Estimand.predicted(self._model, self._model.pieces, points.columns, points.n_rows)
        eta = estimand.functions @ (estimand.expansion @ self._draws(count, seed))
        eta[estimand.moves_along(self._model.undetermined)] = np.nan
        return eta if points.offset is None else eta + points.offset[:, None]

    def _draws(self, count: int, seed: Any) -> Array:
        if not isinstance(count, int | np.integer) or count < 1:
            raise GamError(f"The number of draws must be a positive whole number, not {count!r}.")
        self._check_size("posterior()", count, "Take fewer draws at a time, with different seeds.")
        coefficients = self._model.coefficients
        noise = np.random.default_rng(seed).standard_normal((len(coefficients), count))
        return coefficients[:, None] + correlated(self._model.covariance, noise)

    def _named(self, values: Array) -> Array:
        return np.concatenate([self._to_named[self._estimable] @ values[: self._size], values[self._order]])

    @cached_property
    def _smooths(self) -> dict[str, Array]:
        return {term.label: term.coefficients for term in self._model.smooths}

    @cached_property
    def _order(self) -> Array:
        return np.concatenate([np.empty(0, int), *self._smooths.values()])

    @cached_property
    def _index(self) -> pd.Index:
        numbered = [f"{label}.{place}" for label, at in self._smooths.items() for place in range(1, len(at) + 1)]
        return pd.Index([*self._names[self._estimable], *numbered], dtype=str)
