"""The fitted distribution of each row's response, for quantile residuals, prediction intervals and simulation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy import special
lazy from scipy import stats

from gamformula.arrays import Array

Seed = int | np.random.Generator | None

_LARGEST_SEARCHED_MEAN = 1e9  # well short of 2^53, from where adding 1 to a count would never move it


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


class SearchedCounts(ScipyDistribution):
    """Counts whose quantiles are found by stepping from a close guess, which is many times faster than SciPy's way."""

    def __init__(
        self, name: str, cdf: Callable[..., Array], variance: Array, third_moment: Array, *shapes: Array
    ) -> None:
        self._name = name
        self._cdf = cdf
        self._shapes = shapes
        self._mean = prod(shapes)  # Poisson's mu, or the binomial's n p
        self._variance = variance
        self._third_moment = third_moment

    @cached_property
    def _frozen(self) -> Any:
        return getattr(stats, self._name)(*self._shapes)

    def ppf(self, q: Array | float) -> Array:
        z = special.ndtri(q)
        if not np.isfinite(z + self._variance).all() or np.max(self._mean, initial=0) > _LARGEST_SEARCHED_MEAN:
            return super().ppf(q)
        # Cornish and Fisher's expansion, less a half for continuity.
        guess = self._mean + np.sqrt(self._variance) * z + self._third_moment / self._variance * (z * z - 1) / 6
        level, guess, *shapes = np.broadcast_arrays(q, np.maximum(np.ceil(guess - 0.5), 0), *self._shapes)
        return self._stepped(guess.flatten(), level.ravel(), [shape.ravel() for shape in shapes]).reshape(guess.shape)

    def _stepped(self, counts: Array, level: Array, shapes: list[Array]) -> Array:
        """Move each count, in place, to the least one whose cdf reaches its level."""

        def cdf_at(rows: Array, step: int) -> Array:
            return self._cdf(counts[rows] + step, *(shape[rows] for shape in shapes))

        is_short = self._cdf(counts, *shapes) < level
        rising = np.flatnonzero(is_short)
        falling = np.flatnonzero(~is_short & (counts > 0))
        while len(rising):
            counts[rising] += 1
            rising = rising[cdf_at(rising, 0) < level[rising]]
        while len(falling):
            falling = falling[cdf_at(falling, -1) >= level[falling]]
            counts[falling] -= 1
            falling = falling[counts[falling] > 0]
        return counts
