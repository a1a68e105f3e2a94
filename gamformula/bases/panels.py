"""Sums of very many radial functions in the plane, at the cost of a few (after Beatson and Newsam 1992).

On a square, the functions whose knots are at least a side's length away add up to something smooth, which a
polynomial through Chebyshev points follows to about nine digits. Squares are quartered until few knots are nearer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from gamformula.arrays import Array

_DEGREE = 12  # along each axis. The error falls by a factor of 3 + sqrt(8) with each
TERMS = (_DEGREE + 1) ** 2  # of the polynomial, each of which costs about as much as a knot
_LEAST_WORK = 100_000  # points times knots, which take as long as the calls for four more squares
_DEEPEST = 30  # quarterings, since knots that all but coincide are never parted
_NODES = np.array([*product(chebpts1(_DEGREE + 1), repeat=2)])
_CORNERS = np.array([*product((-1.0, 1.0), repeat=2)])

# From points, knots and their (knots, functions) weights, to the (functions, points) sums.
type Sum = Callable[[Array, Array, Array], Array]


def _polynomials(points: Array) -> Array:
    """As (terms, points), for points from -1 to 1."""
    first, second = chebvander(points, _DEGREE).transpose(1, 2, 0)
    return (first[:, None] * second).reshape(TERMS, -1)


_INTERPOLATOR = np.linalg.inv(_polynomials(_NODES))


@dataclass(frozen=True, eq=False)
class Panel:
    """A square, with the knots near it and the polynomial for all others."""

    add_up: Sum
    centre: Array
    half: float  # of its side
    knots: Array
    weights: Array
    far: Array  # (functions, terms)
    depth: int = 0

    @classmethod
    def around(cls, knots: Array, weights: Array, add_up: Sum) -> Panel:
        low, high = knots.min(axis=0), knots.max(axis=0)
        far = np.zeros((weights.shape[1], TERMS))
        return cls(add_up, (low + high) / 2, float((high - low).max()), knots, weights, far)

    def at(self, points: Array) -> Array:
        """The (functions, points) sums, anywhere."""
        sums = np.empty((len(points), len(self.far)))
        is_inside = np.abs(points - self.centre).max(axis=1) <= self.half
        sums[~is_inside] = self.add_up(points[~is_inside], self.knots, self.weights).T
        self._fill(sums, np.ascontiguousarray(points), np.flatnonzero(is_inside))
        return sums.T

    def _fill(self, sums: Array, points: Array, rows: Array) -> None:
        if not len(rows):
            return
        own = points.take(rows, axis=0)
        if len(self.knots) <= TERMS or len(own) * len(self.knots) <= _LEAST_WORK or self.depth == _DEEPEST:
            sums[rows] = (self.add_up(own, self.knots, self.weights) + self._far_at(own)).T
            return
        corners = 2 * (own[:, 0] > self.centre[0]) + (own[:, 1] > self.centre[1])
        for corner, quarter in enumerate(self._quarters):
            quarter._fill(sums, points, rows[corners == corner])

    def _far_at(self, points: Array) -> Array:
        return self.far @ _polynomials((points - self.centre) / self.half)

    @cached_property
    def _quarters(self) -> list[Panel]:
        quarters, half = [], self.half / 2
        for centre in self.centre + half * _CORNERS:
            nodes = centre + half * _NODES
            is_near = np.abs(self.knots - centre).max(axis=1) < 3 * half
            far = self._far_at(nodes) + self.add_up(nodes, self.knots[~is_near], self.weights[~is_near])
            knots, weights = self.knots[is_near], self.weights[is_near]
            quarters.append(Panel(self.add_up, centre, half, knots, weights, far @ _INTERPOLATOR, self.depth + 1))
        return quarters
