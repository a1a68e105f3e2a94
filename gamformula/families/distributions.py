"""The fitted distribution of each row's response, for quantile residuals, prediction intervals and simulation."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gamformula.arrays import Array

Seed = int | np.random.Generator | None


class Distribution(ABC):
    """One distribution per row, on the scale of the response. Arguments broadcast against the rows."""

    discrete = False  # whether any single value has positive probability

    @abstractmethod
    def cdf(self, y: Array | float) -> Array:
        """P(Y <= y)."""

    def cdf_below(self, y: Array | float) -> Array:
        """P(Y < y)."""
        return self.cdf(y)

    @abstractmethod
    def ppf(self, q: Array | float) -> Array:
        """The smallest y with P(Y <= y) >= q."""

    @abstractmethod
    def rvs(self, random_state: Seed = None) -> Array:
        """One draw per row."""


class ScipyDistribution(Distribution):
    """The distribution that `scipy.stats` calls `name`."""

    def __init__(self, name: str, *shapes: Array | float, **options: Array | float) -> None:
        from scipy import stats  # slow to import, and fitting never needs it

        self._frozen: Any = getattr(stats, name)(*shapes, **options)

    def cdf(self, y: Array | float) -> Array:
        return self._frozen.cdf(y)

    def ppf(self, q: Array | float) -> Array:
        return self._frozen.ppf(q)

    def rvs(self, random_state: Seed = None) -> Array:
        return np.atleast_1d(self._frozen.rvs(random_state=np.random.default_rng(random_state)))


class CountDistribution(Distribution):
    """A count divided by its number of trials."""

    discrete = True
    _ROUNDING = 1e-7  # a proportion times its trials may just miss the whole number

    def __init__(self, counts: Distribution, trials: Array | float = 1.0) -> None:
        self._counts = counts
        self._trials = trials

    def cdf(self, y: Array | float) -> Array:
        return self._counts.cdf(np.floor(y * self._trials + self._ROUNDING))

    def cdf_below(self, y: Array | float) -> Array:
        return self._counts.cdf(np.ceil(y * self._trials - self._ROUNDING) - 1)

    def ppf(self, q: Array | float) -> Array:
        # SciPy puts the zero quantile at -1.
        return np.maximum(self._counts.ppf(q), 0) / self._trials

    def rvs(self, random_state: Seed = None) -> Array:
        return self._counts.rvs(random_state) / self._trials
