"""Radial basis functions with their polynomials: what thin-plate splines are made of."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from math import factorial, gamma, pi

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Columns
from gamformula.bases.panels import TERMS, Panel
from gamformula.bases.warp import Warp, warped
from gamformula.linalg.band import Band

_CELLS_AT_ONCE = 40_000  # of the points-by-knots matrix, so that it stays in cache
_LINE_REACH = 1e5  # reaches, which hold the tail of a warped variable; saved surfaces depend on the value
_PANELS_FROM_KNOTS, _PANELS_FROM_POINTS = 3 * TERMS, 4000  # below either, plain sums are the faster


@dataclass(frozen=True, eq=False)
class Radial:
    """Combinations of radial functions at `knots`, then the monomials of degree below `order`.

    With `warps`, both are functions of the warped variables, and each variable that is warped follows as it is.
    """

    keys: tuple[str, ...]
    centres: Array
    scales: Array
    knots: Array  # (knots, variables), centred, scaled, warped and along the `axes`
    combinations: Array  # (knots, functions)
    order: int
    power: int  # of the distance; 2 * order - variables for a thin plate
    reach: float | None = None  # see `drawn_in`
    warps: tuple[Warp, ...] = ()  # of the centred and scaled variables
    axes: Array | None = None  # (variables, axes): the linear map after which distances are measured

    @property
    def size(self) -> int:
        return self.combinations.shape[1] + len(_exponents(len(self.keys), self.order)) + len(self.warped_variables)

    @property
    def warped_variables(self) -> list[int]:
        return [variable for variable, warp in enumerate(self.warps) if not warp.is_identity]

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        return Band.full(self.at(np.array([columns[key] for key in self.keys]).T).T)

    def at(self, points: Array) -> Array:
        """The (points, functions) matrix."""
        scaled = (points - self.centres) / self.scales
        points = drawn_in(warped(scaled, self.warps), self.reach)
        count = self.combinations.shape[1]
        matrix = np.empty((self.size, len(points)))
        lines = drawn_in(scaled[:, self.warped_variables], self.reach and _LINE_REACH * self.reach)
        matrix[count:] = np.vstack([monomials(points, self.order).T, lines.T])
        if self.axes is not None:
            points = points @ self.axes
        if self._modes is not None:
            _deflate(points, self.knots, self._modes, self.power, matrix[:count])
        elif len(self.keys) == 2 and len(self.knots) > _PANELS_FROM_KNOTS and len(points) > _PANELS_FROM_POINTS:
            matrix[:count] = self._panel.at(points)
        else:
            _add_up(points, self.knots, self.combinations, self.power, matrix[:count])
        return matrix.T

    @cached_property
    def _modes(self) -> Array | None:
        """If the combinations are a `deflation`, its modes."""
        modes = self.combinations[:, len(self.knots) :]
        return modes if modes.size and np.allclose(self.combinations, deflation(modes), 0, 1e-14) else None

    @cached_property
    def _panel(self) -> Panel:
        return Panel.around(self.knots, self.combinations, partial(_add_up, power=self.power))


def deflation(modes: Array) -> Array:
    """Combinations that are cheap to evaluate: each knot's function less its part in a few modes, then those modes."""
    return np.hstack([np.eye(len(modes)) - modes @ modes.T, modes])


def _deflate(points: Array, knots: Array, modes: Array, power: int, out: Array) -> None:
    for at, radial in _in_batches(points, knots, power):
        out[len(knots) :, at] = leading = modes.T @ radial
        np.subtract(radial, modes @ leading, out=out[: len(knots), at])


def _add_up(points: Array, knots: Array, weights: Array, power: int, out: Array | None = None) -> Array:
    """The (functions, points) sums of the radial functions, with (knots, functions) weights."""
    out = np.empty((weights.shape[1], len(points))) if out is None else out
    for at, radial in _in_batches(points, knots, power):
        np.matmul(weights.T, radial, out=out[:, at])
    return out


def _in_batches(points: Array, knots: Array, power: int) -> Iterator[tuple[slice, Array]]:
    """The radial functions as (knots, points), for a few points at a time."""
    # |x - k|^2 as one product. What that loses near a knot is no more than the rounding of the far knots' terms.
    left = np.column_stack([-2 * knots, (knots**2).sum(axis=1), np.ones(len(knots))])
    right = np.vstack([points.T, np.ones(len(points)), (points**2).sum(axis=1)])
    step = 1 + _CELLS_AT_ONCE // max(len(knots), 1)
    for start in range(0, len(points), step):
        squares = left @ right[:, start : start + step]
        yield slice(start, start + step), _radial(np.abs(squares, out=squares), points.shape[1], power)


def drawn_in(points: Array, reach: float | None) -> Array:
    """Coordinates beyond `reach` grow logarithmically, so that one far outlier cannot take every digit."""
    if reach is None or np.abs(points).max(initial=0) <= reach:
        return points
    inside = points.clip(-reach, reach)
    return inside + np.sign(points) * np.log1p(np.abs(points - inside))


def squared_distances(points: Array, others: Array) -> Array:
    total = (points[:, :1] - others[:, 0]) ** 2
    for axis in range(1, points.shape[1]):
        total += (points[:, axis, None] - others[:, axis]) ** 2
    return total


def radial_matrix(points: Array, knots: Array, power: int) -> Array:
    return _radial(squared_distances(points, knots), points.shape[1], power)


def _radial(squares: Array, dimension: int, power: int) -> Array:
    """r^power (times log r for an even power), signed and scaled to give the bending energy (Wood 2003)."""
    order = (power + dimension) / 2
    if power % 2:
        values = np.sqrt(squares)
        factor = gamma(-power / 2) / (4**order * pi ** (dimension / 2) * gamma(order))
    else:
        values = np.log(squares + np.finfo(float).tiny)
        factor = (-1) ** (power // 2 + 1) / (4**order * pi ** (dimension / 2) * gamma(order) * factorial(power // 2))
    for _ in range(power // 2):
        values *= squares
    values *= factor
    return values


def monomials(points: Array, order: int) -> Array:
    """The (points, monomials) matrix for degrees below `order`; the constant comes first."""
    exponents = _exponents(points.shape[1], order)
    matrix = np.ones((len(exponents), len(points)))
    for monomial, powers in zip(matrix, exponents, strict=True):
        for axis in np.repeat(np.arange(len(powers)), powers):
            monomial *= points[:, axis]
    return matrix.T


def _exponents(dimension: int, order: int) -> list[tuple[int, ...]]:
    return [powers[::-1] for powers in product(range(order), repeat=dimension) if sum(powers) < order]
