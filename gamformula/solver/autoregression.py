"""Autoregressive errors, and the banded matrix L that whitens them: L'L is the inverse of their correlation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamformula.arrays import Array

_MEMORY = 30  # rows beyond its order that a row after a gap is conditioned on, at most
_NEAREST_ONE = 1e-6  # a correlation's least distance from 1, where whitening has cost six digits
_NEGLIGIBLE = 1e-10  # a correlation across the typical gap


@dataclass(frozen=True, eq=False)
class Autoregression:
    """`parameters` are unbounded: atanh of each partial autocorrelation.

    In continuous time the correlation across a gap t is exp(−rt), and the one parameter is log(r × `typical_gap`).
    """

    parameters: Array
    typical_gap: float | None = None  # None for whole steps of time

    @classmethod
    def of(cls, coefficients: Array, typical_gap: float | None) -> Autoregression:
        if typical_gap is not None:
            return cls(np.log(-np.log(coefficients) * typical_gap), typical_gap)
        partials = []
        while len(coefficients):  # Durbin and Levinson's recursion, backwards
            lower, partial = coefficients[:-1], coefficients[-1]
            partials.append(partial)
            coefficients = (lower + partial * lower[::-1]) / (1 - partial**2)
        return cls(np.arctanh(partials[::-1]))

    def with_neighbours_at(self, correlation: float) -> Autoregression:
        """The first-order process whose rows have this correlation across the typical gap."""
        first = np.arctanh(correlation) if self.typical_gap is None else np.log(-np.log(correlation))
        return replace(self, parameters=np.pad([first], (0, self.order - 1)))

    def moved(self, step: Array) -> Autoregression:
        return replace(self, parameters=self.parameters + step)

    @property
    def order(self) -> int:
        return len(self.parameters)

    @property
    def bounds(self) -> Array:
        if self.typical_gap is None:
            return np.arctanh([[_NEAREST_ONE - 1], [1 - _NEAREST_ONE]])
        return np.log([[_NEAREST_ONE], [-np.log(_NEGLIGIBLE)]])

    @property
    def memory(self) -> int:
        """How many rows back L can reach."""
        return 1 if self.order == 1 else self.order + _MEMORY

    @property
    def coefficients(self) -> Array:
        """As nlme reports them: of the regression on the steps before, or the correlation across one unit of time."""
        if self.typical_gap is not None:
            return np.exp(-np.exp(self.parameters) / self.typical_gap)
        return self._recursion[0]

    def whitening(self, series: Array, times: Array) -> Array:
        """The diagonals of L, for rows in order: entry (k, i) multiplies row i − k in the innovation of row i."""
        gaps, follows = np.diff(times, prepend=times[0]), np.append(False, series[1:] == series[:-1])
        if self.order > 1:
            return self._by_windows(times, follows, follows & (gaps == 1))
        if self.typical_gap is None:
            links = follows * self.coefficients[0]
            apart = np.flatnonzero(follows & (gaps != 1))
            links[apart] **= gaps[apart]
            variances = 1 - links**2
        else:
            exponents = np.where(follows, -np.exp(self.parameters[0]) / self.typical_gap * gaps, -np.inf)
            links, variances = np.exp(exponents), -np.expm1(2 * exponents)
        return np.array([np.ones(len(times)), -links]) / np.sqrt(variances)

    def autocorrelations(self, lags: Array) -> Array:
        """At whole lags, by powers of the companion matrix."""
        distinct, places = np.unique(lags.astype(np.int64), return_inverse=True)
        coefficients, first = self._recursion
        states = np.tile(first[:-1], (len(distinct), 1))  # the autocorrelations at lags k, k − 1, ..., from k = 0
        power = np.vstack([coefficients, np.eye(self.order)[:-1]])
        for bit in range(int(distinct[-1]).bit_length()):
            has_bit = distinct >> bit & 1 == 1
            states[has_bit] = states[has_bit] @ power.T
            power = power @ power
        return states[places, 0].reshape(lags.shape)

    def _by_windows(self, times: Array, follows: Array, is_next: Array) -> Array:
        """Each row is regressed on those before it, back to the latest full run of steps, which screens the rest."""
        rows, order = np.arange(len(times)), self.order
        run_starts = np.maximum.accumulate(np.where(is_next, 0, rows))
        screens = np.where(rows - run_starts >= order - 1, rows - order + 1, 0)
        starts = np.maximum.accumulate(np.maximum(np.where(follows, 0, rows), np.append(0, screens[:-1])))
        lengths = np.minimum(rows - starts, self.memory)
        diagonals = np.zeros((lengths.max() + 1, len(times)))
        is_regular = rows - run_starts >= order
        if is_regular.any():
            deviation = np.prod(1 / np.cosh(self.parameters))  # the root of the product of 1 − partial²
            diagonals[: order + 1, is_regular] = np.append(1, -self.coefficients)[:, None] / deviation
        for length in np.unique(lengths[~is_regular]):
            own = np.flatnonzero(~is_regular & (lengths == length))
            window = times[own[:, None] - np.arange(length + 1)]
            correlations = self.autocorrelations(np.abs(window[:, :, None] - window[:, None, :]))
            precisions = np.linalg.solve(correlations, np.eye(length + 1)[0])
            diagonals[: length + 1, own] = precisions.T / np.sqrt(precisions[:, 0])
        return diagonals

    @cached_property
    def _recursion(self) -> tuple[Array, Array]:
        """Durbin and Levinson's: the coefficients, and the autocorrelations from lag 0 to the order."""
        coefficients, correlations, variance = np.empty(0), np.ones(1), 1.0
        for partial in np.tanh(self.parameters):
            correlations = np.append(correlations, coefficients @ correlations[:0:-1] + partial * variance)
            coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
            variance *= 1 - partial**2
        return coefficients, correlations


def whitened(diagonals: Array, values: Array) -> Array:
    """Lv."""
    result = diagonals[0] * values
    for lag in range(1, len(diagonals)):
        result[lag:] += diagonals[lag, lag:] * values[:-lag]
    return result


def whitened_back(diagonals: Array, values: Array) -> Array:
    """L'v."""
    result = diagonals[0] * values
    for lag in range(1, len(diagonals)):
        result[:-lag] += diagonals[lag, lag:] * values[lag:]
    return result


def precision_band(diagonals: Array, lag: int) -> Array:
    """The entries (i, i − lag) of L'L, for each i from `lag`."""
    count = diagonals.shape[1]
    band = diagonals[0] * diagonals[lag]
    for ahead in range(1, len(diagonals) - lag):
        band[: count - ahead] += diagonals[ahead, ahead:] * diagonals[ahead + lag, ahead:]
    return band[lag:]
