"""Pieces of log-likelihoods, written so that large arguments do not cancel."""

import numpy as np
from scipy.special import gammaln

from gamformula.arrays import Array

LOG_TWO_PI = float(np.log(2 * np.pi))
TINY = float(np.finfo(float).tiny)

# The asymptotic series are summed at x + 10, where six terms give 13 digits. Gamma(x + 1) = x Gamma(x) leads back.
_SHIFT = 10
_ORDERS = np.arange(12, 0, -2)
_BERNOULLI = np.array([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6])  # B(n) for those orders n
_STIRLING_SERIES = _BERNOULLI / (_ORDERS * (_ORDERS - 1))


def _paired_steps(x: Array) -> tuple[Array, Array]:
    """With a = x + k and b = x + 9 - k: a + b, and ab for each k up to 4. Pairs halve the work of the ten steps."""
    last = _SHIFT - 1.0
    k = np.arange(_SHIFT // 2)
    return 2 * x + last, np.add.outer(k * (last - k), x * (x + last))


def _polynomial(coefficients: Array, x: Array) -> Array:
    """`np.polyval`, without a new array for each term."""
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value *= x
        value += coefficient
    return value


def stirling_error(x: Array | float) -> Array:
    """log Gamma(x) less Stirling's approximation, (x - 1/2) log x - x + log(2 pi) / 2."""
    is_small = np.less(x, _SHIFT)
    reciprocal = 1 / np.where(is_small, x + _SHIFT, x)
    error = reciprocal * _polynomial(_STIRLING_SERIES, reciprocal * reciprocal)
    if not is_small.any():
        return error
    # log Gamma(x) = log Gamma(x + 10) - log(x (x + 1) ... (x + 9))
    small = np.minimum(x, _SHIFT)
    approximations = (small + (_SHIFT - 0.5)) * np.log(small + _SHIFT) - (small - 0.5) * np.log(small) - _SHIFT
    steps = np.log(_paired_steps(small)[1].prod(axis=0))
    return error + np.where(is_small, approximations - steps, 0.0)


def trigamma(x: Array) -> Array:
    """The second derivative of log Gamma."""
    r = 1 / (x + _SHIFT)
    shifted = r * (1 + r * (0.5 + r * _polynomial(_BERNOULLI, r * r)))
    # Each pair of steps adds 1/a^2 + 1/b^2 = (a + b)^2 / (ab)^2 - 2 / ab.
    total, products = _paired_steps(x)
    inverses = np.reciprocal(products, out=products)
    return shifted + total * total * np.einsum("k...,k...->...", inverses, inverses) - 2 * inverses.sum(axis=0)


def tetragamma(x: Array) -> Array:
    """The third derivative of log Gamma."""
    r = 1 / (x + _SHIFT)
    shifted = -r * r * (1 + r * (1 + r * _polynomial(_BERNOULLI * (_ORDERS + 1), r * r)))
    # Each pair of steps takes away twice 1/a^3 + 1/b^3 = (a + b)^3 / (ab)^3 - 3 (a + b) / (ab)^2.
    total, products = _paired_steps(x)
    inverses = np.reciprocal(products, out=products)
    squares = inverses * inverses
    cubes = np.einsum("k...,k...->...", squares, inverses)
    return shifted - 2 * total * (total * total * cubes - 3 * squares.sum(axis=0))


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


def pooled_counts(y: Array, weights: Array) -> tuple[Array, Array]:
    """Counts and their total weights, pooled when they are whole and fewer than the rows."""
    if y.max(initial=0) >= len(y) or (y != np.rint(y)).any():
        return y, weights
    totals = np.bincount(y.astype(np.intp), weights)
    return np.arange(len(totals), dtype=float), totals
