"""Newton's method within bounds, for criteria that level off as a log parameter goes to infinity."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg.decompositions import scaled_eigh

FLAT = 1e-4  # a gradient this small leaves each edf within about 1e-3 of its limit
LONGEST_STEP = 5.0  # as in mgcv, so that both searches fall into the same minimum
_STRIDE = 3  # saves a third of the evaluations when a term is a line
_MOST_STEPS = 200
_MOST_SHORTENINGS, _SHORTENING = 10, 2.5


class Taylor(NamedTuple):
    """A function's value, gradient and Hessian at a point. Arithmetic on it follows the chain rule."""

    value: float
    gradient: Array
    hessian: Array

    def plus(self, other: Taylor, times: float = 1.0) -> Taylor:
        return Taylor(
            self.value + times * other.value,
            self.gradient + times * other.gradient,
            self.hessian + times * other.hessian,
        )

    def scaled(self, factor: float) -> Taylor:
        return Taylor(factor * self.value, factor * self.gradient, factor * self.hessian)

    def log(self) -> Taylor:
        ratio = self.gradient / self.value
        return Taylor(np.log(self.value), ratio, self.hessian / self.value - np.outer(ratio, ratio))


def minimise(
    function: Callable[[Array], Taylor], start: Array, lower: Array, upper: Array
) -> tuple[Array, Taylor, bool]:
    """A local minimum within the bounds, the function there, and whether the search came to rest."""
    at = np.clip(start, lower, upper)
    here = function(at)
    for _ in range(_MOST_STEPS):
        slope = np.abs(here.gradient)
        curvature = here.hessian.diagonal()
        free = free_to_move(at, here.gradient, lower, upper)
        # On a plateau that bends back down, a small gradient is no sign of a minimum.
        descending = (curvature < -0.5 * slope) & (slope > 1e-4 * FLAT)
        if not (free & ((slope > FLAT) | descending)).any():
            return at, here, True
        # A parameter far out on a plateau has neither slope nor curvature, and its step would be noise.
        free &= descending | (slope > 0.1 * FLAT) | (np.abs(curvature) > FLAT)
        step = newton_step(here.gradient, here.hessian, free)
        # Where the function decays like exp(-x), Newton's step is always 1, so take several at once.
        is_decaying = (np.abs(np.abs(step) - 1) < 0.2) & (slope < 0.1) & (step * here.gradient < 0)
        step[is_decaying] *= _STRIDE
        moved = _line_search(function, at, here, shortened(step, LONGEST_STEP), lower, upper)
        if moved is None:  # nothing but rounding error is left
            return at, here, True
        at, here = moved
    return at, here, False


def free_to_move(at: Array, gradient: Array, lower: Array, upper: Array) -> Array:
    """Marks the parameters that are not pressed against a bound."""
    return ~((at >= upper) & (gradient < 0) | (at <= lower) & (gradient > 0))


def newton_step(gradient: Array, hessian: Array, free: Array) -> Array:
    """-H^-1 g in the `free` parameters. Negative eigenvalues of H are made positive, so that it always descends."""
    gradient, hessian = gradient[free], hessian[np.ix_(free, free)]
    sizes = np.maximum(np.abs(hessian.diagonal()), 1e-3 * np.abs(gradient) + 1e-300)
    values, vectors, roots = scaled_eigh(hessian, sizes)
    step = np.zeros(len(free))
    step[free] = -(vectors @ (vectors.T @ (gradient / roots) / np.maximum(np.abs(values), 1e-7))) / roots
    return step


def shortened(step: Array, longest: float) -> Array:
    return step / max(1.0, np.abs(step).max() / longest)


def _line_search(
    function: Callable[[Array], Taylor], at: Array, here: Taylor, step: Array, lower: Array, upper: Array
) -> tuple[Array, Taylor] | None:
    """The first of ever shorter steps that lowers the function."""
    for _ in range(_MOST_SHORTENINGS):
        trial = np.clip(at + step, lower, upper)
        if np.isfinite(here.value) and abs(here.gradient @ (trial - at)) < 1e-14 * abs(here.value):
            return None
        with suppress(np.linalg.LinAlgError):  # too little penalty for these weights
            there = function(trial)
            if there.value < here.value or not np.isfinite(here.value):
                return trial, there
        step = step / _SHORTENING
    return None
