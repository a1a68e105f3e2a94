"""B-splines of one variable, held as a table of polynomial pieces."""

from dataclasses import dataclass
from functools import cached_property
from math import perm
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band, Columns, locate


class _Table(NamedTuple):
    """One entry per interval between breaks, and one for each side beyond them."""

    origins: Array
    rates: Array  # reciprocal widths: the polynomials are in (x - origin) * rate, so units cost no precision
    starts: Array
    polynomials: Array  # (intervals, function, power)


@dataclass(frozen=True, eq=False)
class Spline:
    """B-splines that go on as straight lines beyond their breaks, or wrap around when `cyclic`."""

    key: str
    knots: Array  # increasing, with `degree` of them beyond each end
    degree: int = 3
    cyclic: bool = False

    @classmethod
    def between(cls, key: str, breaks: Array, cyclic: bool = False) -> "Spline":
        """The cubic splines with these breaks."""
        gaps = np.diff(breaks)
        # Spreading the outer knots, rather than stacking them, keeps a short end interval well conditioned.
        low, high = np.maximum(gaps[[0, -1]], gaps.mean() if len(gaps) < 3 else np.sort(gaps)[len(gaps) // 2])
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
        x, breaks = columns[self.key], self.breaks
        if self.cyclic:
            x = breaks[0] + (x - breaks[0]) % (breaks[-1] - breaks[0])
        intervals = locate(breaks, x, compiled)
        if compiled:
            from gamformula.bases import kernels

            return Band.from_rows(*kernels.evaluate_pieces(x, intervals, *self._table[:3], self._by_power))
        return self._band(x, intervals, 0)

    def at(self, x: Array, derivative: int = 0) -> Array:
        """The (points, functions) matrix of values or derivatives, for the few points of a grid."""
        intervals = self.breaks.searchsorted(x, "right") - (x == self.breaks[-1])
        return self._band(x, intervals, derivative).dense(self.size)

    def interpolator(self) -> Array:
        """The coefficients of the natural (or periodic) cubic splines that are 1 at one break and 0 at the others."""
        ends, gaps = self.breaks[[0, -1]], np.diff(self.breaks)
        slopes, bends = self.at(ends, 1), self.at(ends, 2)
        conditions = np.array([slopes[0] - slopes[1], bends[0] - bends[1]]) if self.cyclic else bends
        conditions /= np.abs(conditions).max(axis=1, keepdims=True)
        cardinal = np.linalg.inv(np.vstack([self.at(self.breaks), conditions]))[:, : len(gaps) + 1]
        if self.cyclic:
            cardinal[:, 0] += cardinal[:, -1]
            return cardinal[:, :-1]
        return cardinal

    def curvature(self) -> Array:
        """The matrix whose quadratic form is the integral of the squared second derivative of a cubic spline."""
        widths = np.diff(self.breaks)
        pieces = self._table.polynomials[1:-1]
        # f'' is linear on each interval, so its mean and its slope there contribute separately.
        parts = np.stack([2 * pieces[:, :, 2] + 3 * pieces[:, :, 3], np.sqrt(3) * pieces[:, :, 3]])
        values = (parts / widths[:, None] ** 1.5).reshape(-1, 4).T
        root = Band(np.tile(np.arange(len(widths)), 2)[None], values[None]).dense(self.size)
        return root.T @ root

    def _band(self, x: Array, intervals: Array, derivative: int) -> Band:
        table = self._table
        rates = table.rates[intervals]
        position = (x - table.origins[intervals]) * rates
        values = np.zeros((self.degree + 1, len(x)))
        for power in range(self.degree, derivative - 1, -1):
            values *= position
            values += (table.polynomials[:, :, power].T * perm(power, derivative)).take(intervals, axis=1)
        return Band(table.starts[intervals][None], (values * rates**derivative if derivative else values)[None])

    @cached_property
    def _table(self) -> _Table:
        breaks, degree = self.breaks, self.degree
        widths = np.diff(breaks)
        inside = self._pieces(breaks[:-1], widths)
        below, above = np.zeros((2, 1, degree + 1, degree + 1))
        below[0, :, :2] = inside[0, :, :2]
        above[0, :, 0], above[0, :, 1] = inside[-1].sum(axis=1), inside[-1] @ np.arange(degree + 1)
        starts = np.arange(-1, len(widths) + 1, dtype=np.int32).clip(0, len(widths) - 1)
        origins = np.concatenate([breaks[:1], breaks])
        return _Table(origins, 1 / widths[starts], starts, np.concatenate([below, inside, above]))

    @cached_property
    def _by_power(self) -> Array:
        return np.ascontiguousarray(self._table.polynomials.swapaxes(1, 2))

    def _pieces(self, lefts: Array, widths: Array) -> Array:
        """The Cox-de Boor recurrence, applied to polynomial coefficients on all intervals at once."""
        pieces = np.zeros((len(widths), self.degree + 1, self.degree + 1))
        pieces[:, 0, 0] = 1
        for order in range(1, self.degree + 1):
            first = np.arange(len(widths))[:, None] + np.arange(order) + self.degree - order + 1
            low, high = self.knots[first], self.knots[first + order]
            rising = pieces[:, :order] * ((lefts[:, None] - low) / (high - low))[:, :, None]
            rising[:, :, 1:] += pieces[:, :order, :-1] * (widths[:, None] / (high - low))[:, :, None]
            pieces[:, :order] -= rising
            pieces[:, 1 : order + 1] += rising
        return pieces
