"""B-splines of one variable, held as a table of polynomial pieces."""

from dataclasses import dataclass
from functools import cached_property
from math import perm
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Columns, locate
from gamformula.linalg.band import Band
lazy from gamformula.linalg import kernels


class _Table(NamedTuple):
    """One entry per interval between breaks, and one for each side beyond them."""

    origins: Array
    rates: Array  # reciprocal widths: the polynomials are in (x - origin) * rate, so units cost no precision
    starts: Array
    polynomials: Array  # (power, function, intervals)


@dataclass(frozen=True, eq=False)
class Spline:
    """B-splines that go on as straight lines beyond their breaks, or wrap around when `cyclic`."""

    key: str
    knots: Array  # increasing, with `degree` of them beyond each end
    degree: int = 3
    cyclic: bool = False

    @classmethod
    def between(cls, key: str, breaks: Array, cyclic: bool = False) -> Spline:
        """The cubic splines with these breaks."""
        gaps = breaks[1:] - breaks[:-1]
        # Spreading the outer knots, rather than stacking them, keeps a short end interval well conditioned.
        typical = gaps.mean() if len(gaps) < 3 else np.sort(gaps)[len(gaps) // 2]
        low = max(gaps[0], typical)
        high = max(gaps[-1], typical)
        steps = np.arange(1.0, 4.0)
        return cls(key, np.concatenate([breaks[0] - low * steps[::-1], breaks, breaks[-1] + high * steps]), 3, cyclic)

    @property
    def size(self) -> int:
        return len(self.knots) - self.degree - 1

    @property
    def breaks(self) -> Array:
        return self.knots[self.degree : len(self.knots) - self.degree]

    def line(self, origin: float = 0.0) -> Array:
        """The coefficients of x - origin (the Greville abscissae)."""
        return np.convolve(self.knots[1:-1] - origin, np.full(self.degree, 1 / self.degree), "valid")

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        x = columns[self.key]
        breaks = self.breaks
        if self.cyclic:
            x = breaks[0] + (x - breaks[0]) % (breaks[-1] - breaks[0])
        intervals = locate(breaks, x, compiled)
        if compiled:
            return Band.from_rows(*kernels.evaluate_pieces(x, intervals, *self._intervals[:3], self._by_interval))
        return self._band(x, intervals, 0)

    def at(self, x: Array, derivative: int = 0) -> Array:
        """The (points, functions) matrix of values or derivatives, for the few points of a grid."""
        intervals = self.breaks.searchsorted(x, "right")
        intervals[x == self.breaks[-1]] -= 1  # derivatives at the last break are those from inside
        return self._band(x, intervals, derivative).dense(self.size)

    def interpolator(self) -> Array:
        """The coefficients of the natural (or periodic) cubic splines that are 1 at one break and 0 at the others."""
        ends = self.breaks[[0, -1]]
        gaps = np.diff(self.breaks)
        slopes = self.at(ends, 1)
        curvatures = self.at(ends, 2)
        conditions = np.array([slopes[0] - slopes[1], curvatures[0] - curvatures[1]]) if self.cyclic else curvatures
        conditions /= np.abs(conditions).max(axis=1, keepdims=True)
        cardinal = np.linalg.inv(np.vstack([self.at(self.breaks), conditions]))[:, : len(gaps) + 1]
        if self.cyclic:
            cardinal[:, 0] += cardinal[:, -1]
            return cardinal[:, :-1]
        return cardinal

    def curvature(self, weights: Array | float = 1.0) -> Array:
        """The quadratic form that integrates a cubic spline's squared second derivative, with a weight per interval."""
        factors = self._intervals.rates[1:-1] ** 1.5 * np.sqrt(weights)
        _, _, squares, cubes = self._intervals.polynomials[:, :, 1:-1] * factors
        # For a piece with coefficients c, the integral of (2 c2 + 6 c3 t)^2 from 0 to 1 is (2 c2 + 3 c3)^2 + 3 c3^2.
        values = np.concatenate([2 * squares + 3 * cubes, 3**0.5 * cubes], axis=1)
        starts = self._intervals.starts[1:-1]
        root = Band(np.concatenate([starts, starts])[None], values[None]).dense(self.size)
        return root.T @ root

    def _band(self, x: Array, intervals: Array, derivative: int) -> Band:
        origins, rates, starts, polynomials = (each.take(intervals, axis=-1) for each in self._intervals)
        position = (x - origins) * rates
        if derivative:
            factors = np.array([perm(power, derivative) for power in range(self.degree + 1)])
            polynomials *= factors[:, None, None] * rates**derivative
        values = polynomials[-1].copy()
        for coefficients in polynomials[derivative:-1][::-1]:
            values *= position
            values += coefficients
        return Band(starts[None], values[None])

    @cached_property
    def _intervals(self) -> _Table:
        breaks = self.breaks
        degree = self.degree
        # The two outer sides begin as copies of the intervals next to them.
        starts = np.arange(-1, len(breaks), dtype=np.int32).clip(0, len(breaks) - 2)
        lefts = breaks[starts]
        rates = 1 / (breaks[starts + 1] - lefts)
        polynomials = _pieces((self.knots[starts + np.arange(1, 2 * degree + 1)[:, None]] - lefts) * rates)
        # Beyond the breaks, only the value and the slope at the end remain.
        last = polynomials[:, :, -1]
        last[:2] = last.sum(axis=0), np.arange(degree + 1) @ last  # p(1) and p'(1)
        polynomials[2:, :, [0, -1]] = 0
        lefts[-1] = breaks[-1]
        return _Table(lefts, rates, starts, polynomials)

    @cached_property
    def _by_interval(self) -> Array:
        return np.ascontiguousarray(self._intervals.polynomials.transpose(2, 0, 1))


def _pieces(knots: Array) -> Array:
    """The Cox-de Boor recurrence on polynomials, for a column of nearby knots per interval, which runs from 0 to 1."""
    degree = len(knots) // 2
    pieces = np.zeros((degree + 1, degree + 1, knots.shape[1]))
    pieces[0, 0] = 1
    for order in range(1, degree + 1):
        low, high = knots[degree - order : degree], knots[degree : degree + order]
        scaled = pieces[:, :order] / (low - high)
        rising = scaled * low
        rising[1:] -= scaled[:-1]
        pieces[:, :order] -= rising
        pieces[:, 1 : order + 1] += rising
    return pieces
