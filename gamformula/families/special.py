"""Pieces of log-likelihoods, written so that large arguments do not cancel."""

import numpy as np
from scipy.special import gammaln

from gamformula.arrays import Array

LOG_TWO_PI = float(np.log(2 * np.pi))
TINY = float(np.finfo(float).tiny)

# Stirling's series in 1/x^2, highest power first; its error is below 1e-15 from 15 upwards.
_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_STIRLING_FROM = 15.0
# The Bernoulli numbers B(12), B(10), ..., B(2). With ten steps of recurrence they give 13 digits of polygamma.
_BERNOULLI = np.array([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6])
_RECURRENCE_STEPS = 10


def stirling_error(x: Array | float) -> Array:
    """log Gamma(x) less Stirling's approximation, (x - 1/2) log x - x + log(2 pi) / 2."""
    x = np.asarray(x, dtype=float)
    reciprocal = 1 / np.maximum(x, _STIRLING_FROM)
    error = np.asarray(reciprocal * np.polyval(_STIRLING_SERIES, reciprocal * reciprocal))
    is_small = x < _STIRLING_FROM
    small = x[is_small]
    error[is_small] = gammaln(small) - (small - 0.5) * np.log(small) + small - LOG_TWO_PI / 2
    return error


def trigamma(x: Array) -> Array:
    """The second derivative of log Gamma. SciPy's `polygamma` is several times slower."""
    far = 1 / (x + _RECURRENCE_STEPS)
    tail = far * (1 + far * (0.5 + far * np.polyval(_BERNOULLI, far * far)))
    return tail + sum(1 / (x + step) ** 2 for step in range(_RECURRENCE_STEPS))


def tetragamma(x: Array) -> Array:
    """The third derivative of log Gamma."""
    far = 1 / (x + _RECURRENCE_STEPS)
    tail = far * far * (1 + far * (1 + far * np.polyval(_BERNOULLI * np.arange(13, 2, -2), far * far)))
    return -tail - sum(2 / (x + step) ** 2 / (x + step) for step in range(_RECURRENCE_STEPS))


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
    # Not a dot product: BLAS would start its own threads inside the engine's.
    return float((values * weights).sum())


def weighted_moments(y: Array, weights: Array) -> tuple[float, float]:
    """The mean and the variance."""
    mean = float(np.average(y, weights=weights))
    return mean, float(np.average((y - mean) ** 2, weights=weights))
