"""Pieces of log-likelihoods, written so that large arguments do not cancel."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from gamformula.arrays import Array

LOG_TWO_PI = float(np.log(2 * np.pi))
TINY = float(np.finfo(float).tiny)

# Stirling's series in 1/x^2, highest power first; its error is below 1e-15 from 10 upwards.
_STIRLING_SERIES = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
# The Bernoulli numbers B(12), B(10), ..., B(2), which give 13 digits of polygamma from 10 upwards.
_BERNOULLI = np.array([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6])
_SHIFT = 10  # steps of the recurrence, which takes any x that far


def _paired_steps(x: Array) -> tuple[Array, Array]:
    """The sum of x + k and x + 9 - k, and for k up to 4 their products, which halve the work of the recurrence."""
    steps = np.arange(_SHIFT // 2)
    return 2 * x + (_SHIFT - 1), np.add.outer(steps * (_SHIFT - 1.0 - steps), x * (x + (_SHIFT - 1)))


def _series(coefficients: Any, x: Array) -> Array:
    """`np.polyval`, without its temporary arrays."""
    total = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    return total + coefficients[-1]


def stirling_error(x: Array | float) -> Array:
    """log Gamma(x) less Stirling's approximation, (x - 1/2) log x - x + log(2 pi) / 2."""
    is_small, near = np.less(x, _SHIFT), np.minimum(x, _SHIFT)
    far = x + is_small * float(_SHIFT)
    reciprocal = 1 / far
    error = reciprocal * _series(_STIRLING_SERIES, reciprocal * reciprocal)
    if not is_small.any():
        return error
    shift = (near + (_SHIFT - 0.5)) * np.log(near + _SHIFT) - (near - 0.5) * np.log(near) - _SHIFT
    return error + is_small * (shift - np.log(_paired_steps(near)[1].prod(axis=0)))


def digamma(x: Array) -> Array:
    """The derivative of log Gamma. SciPy's version of this, and of the next two, is several times slower."""
    far, (total, products) = 1 / (x + _SHIFT), _paired_steps(x)
    tail = far * (0.5 + far * _series(_BERNOULLI / np.arange(12, 1, -2), far * far))
    return -np.log(far) - tail - total * np.reciprocal(products, out=products).sum(axis=0)


def trigamma(x: Array) -> Array:
    far, (total, products) = 1 / (x + _SHIFT), _paired_steps(x)
    tail, inverses = (
        far * (1 + far * (0.5 + far * _series(_BERNOULLI, far * far))),
        np.reciprocal(products, out=products),
    )
    return tail + total * total * np.einsum("k...,k...->...", inverses, inverses) - 2 * inverses.sum(axis=0)


def tetragamma(x: Array) -> Array:
    far, (total, products) = 1 / (x + _SHIFT), _paired_steps(x)
    tail = far * far * (1 + far * (1 + far * _series(_BERNOULLI * np.arange(13, 2, -2), far * far)))
    inverses = np.reciprocal(products, out=products)
    squares = inverses * inverses
    return -tail - 2 * total * (
        total * total * np.einsum("k...,k...->...", squares, inverses) - 3 * squares.sum(axis=0)
    )


def x_log_ratio(x: Array, y: Array | float) -> Array:
    """x log(x / y), which is 0 at x = 0. Several times faster than scipy's `xlogy`."""
    return x * np.log(np.maximum(x / y, TINY))


def bernoulli_divergence(p: Array, q: Array) -> Array:
    """The Kullback-Leibler divergence of probability `q` from probability `p`."""
    return x_log_ratio(p, q) + x_log_ratio(1 - p, 1 - q)


def saturated_poisson(y: Array) -> Array:
    """The log probability of each count under a Poisson distribution with that count as its mean."""
    return x_log_ratio(y, 1.0) - y - gammaln(y + 1)


def is_unweighted(weights: Array) -> bool:
    """Whether these are the broadcast ones that stand for no weights, which takes no look at the rows."""
    return weights.strides == (0,) and len(weights) > 0 and weights[0] == 1


def weighted_sum(values: Array, weights: Array) -> float:
    return float((values * weights).sum())


def weighted_moments(y: Array, weights: Array) -> tuple[float, float]:
    """The mean and the variance."""
    mean = float(np.average(y, weights=weights))
    return mean, float(np.average((y - mean) ** 2, weights=weights))
