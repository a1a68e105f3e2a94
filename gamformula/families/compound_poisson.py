"""The Tweedie distribution for powers between 1 and 2: the sum of a Poisson number of gamma variables.

The number has mean `rate` = mu^(2-p) / (scale (2-p)), and each summand has `shape` = (2-p) / (p-1). The density is a
series over that number j (Dunn and Smyth 2005). At mu = y, and times y, its terms are

    sqrt(shape) / (2 pi) * exp(-(1 + shape) (j log(j / rate) - j + rate) - e(j) - e(j shape)),

where e is the error of Stirling's formula. They peak at j = rate with variance rate / (1 + shape), and depend on y
through the rate alone.
"""

from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv, gammaln
lazy from scipy.optimize.elementwise import find_root

from gamformula.arrays import Array
from gamformula.families.distributions import Distribution, Seed
from gamformula.families.interpolation import interpolated, is_worth_a_grid
from gamformula.families.special import LOG_TWO_PI, TINY, stirling_error

_BLOCK = 1024  # rates summed at once, which bounds the memory
# Above this rate the terms form a bell clear of j = 0, and a few evenly spaced ones give the sum to 1e-15.
_BELL_FROM = 50.0
_BELL_NODES = np.arange(-14.0, 15.0)
_NODES_PER_DEVIATION = 1.4
_GRID_STEP = 0.004  # in log(rate), times 1 + shape: cubic interpolation is then good to about 1e-11
_NEGLIGIBLE_LOG = -100.0  # relative to the peak; a floor here spares exp its slow path for results that underflow
# The leading terms reach past the peak by some deviations, and further for a small rate, whose tail is not normal.
_SERIES_DEVIATIONS = 9
_SERIES_EXTRA_TERMS = 12
_MIXTURE_DEVIATIONS = 8  # the same two allowances, for the Poisson probabilities in the distribution function
_QUANTILE_TOLERANCE = 1e-10  # relative


def _rate_and_shape(mu: Any, power: float, scale: Array | float) -> tuple[Array, float]:
    return mu ** (2 - power) / (scale * (2 - power)), (2 - power) / (power - 1)


def saturated_log_density(y: Array, power: float, scale: float) -> Array:
    """The log density of each positive y when its mean is y."""
    if len(y) == 0:
        return np.empty(0)
    unit_rate, shape = _rate_and_shape(1.0, power, scale)
    log_y = np.log(y)
    log_rate = (2 - power) * log_y + np.log(unit_rate)
    step = _GRID_STEP / (1 + shape)
    if is_worth_a_grid(log_rate, step):
        series = interpolated(lambda grid: _log_series(np.exp(grid), shape), log_rate, step)
    else:
        distinct, inverse = np.unique(y, return_inverse=True)
        series = _log_series(_rate_and_shape(distinct, power, scale)[0], shape)[inverse]
    return series + (np.log(shape) / 2 - LOG_TWO_PI) - log_y


def _log_series(sorted_rates: Array, shape: float) -> Array:
    sums = []
    small, large = np.split(sorted_rates, [np.searchsorted(sorted_rates, _BELL_FROM)])
    for rates, log_terms in ((small, _leading_terms), (large, _bell_terms)):
        for start in range(0, len(rates), _BLOCK):
            terms = log_terms(rates[start : start + _BLOCK], shape)
            peak = terms.max(axis=0)
            sums.append(peak + np.log(np.exp(np.maximum(terms - peak, _NEGLIGIBLE_LOG)).sum(axis=0)))
    return np.concatenate(sums)


def _leading_terms(rates: Array, shape: float) -> Array:
    """Log terms from j = 1, one column per rate."""
    deviation = np.sqrt(rates[-1] / (1 + shape))
    last = rates[-1] + _SERIES_DEVIATIONS * deviation + _SERIES_EXTRA_TERMS / (1 + shape) + 2
    j = np.arange(1.0, last)[:, None]
    shared = (1 + shape) * j * (1 - np.log(j)) - stirling_error(j) - stirling_error(j * shape)
    return shared + (1 + shape) * (j * np.log(rates) - rates)


def _bell_terms(rates: Array, shape: float) -> Array:
    """Log terms around the peak, each standing for `stride` of its neighbours."""
    stride = np.maximum(np.sqrt(rates / (1 + shape)) / _NODES_PER_DEVIATION, 1.0)
    j = np.maximum(np.rint(rates) + stride * _BELL_NODES[:, None], 1.0)
    gap = j - rates
    divergence = j * np.log1p(gap / rates) - gap
    return np.log(stride) - (1 + shape) * divergence - stirling_error(j) - stirling_error(j * shape)


class CompoundPoisson(Distribution):
    """The Tweedie distribution: continuous, but for an atom at zero."""

    discrete = True

    def __init__(self, mu: Array, power: float, scale: Array | float) -> None:
        self._rate, self._shape = _rate_and_shape(np.asarray(mu, dtype=float), power, scale)
        self._unit = mu / (self._rate * self._shape)  # the scale of each gamma summand

    def cdf(self, y: Array | float) -> Array:
        return np.where(np.less(y, 0), 0.0, self._standard_cdf(np.maximum(y, 0) / self._unit, self._rate))

    def cdf_below(self, y: Array | float) -> Array:
        return np.where(np.less_equal(y, 0), 0.0, self.cdf(y))

    def _standard_cdf(self, x: Array, rate: Array) -> Array:
        """P(Y / unit <= x), as a Poisson mixture of gamma distributions. Wide mixtures are thinned."""
        stride = np.where(rate > _BELL_FROM, np.maximum(np.floor(np.sqrt(rate / (1 + self._shape)) / 2), 1), 1)
        reach = _MIXTURE_DEVIATIONS * np.sqrt(rate) + _MIXTURE_DEVIATIONS
        first = np.maximum(np.floor(rate - reach), 0)
        steps = (rate + reach - first) / stride
        log_rate = np.log(rate)
        total = np.zeros(np.broadcast(x, rate).shape)
        mass = np.zeros(np.shape(rate))
        for step in range(int(np.max(steps, initial=0, where=np.isfinite(steps))) + 1):
            j = first + step * stride
            probability = np.exp(j * log_rate - rate - gammaln(j + 1))
            total += probability * np.where(j == 0, 1.0, gammainc(j * self._shape, x))
            mass += probability
        return total / mass

    def ppf(self, q: Array | float) -> Array:
        level, rate, unit = np.broadcast_arrays(q, self._rate, self._unit)
        quantile = np.where(level <= np.exp(-rate), 0.0, np.where(level == 1, np.inf, np.nan))
        is_inside = (level > np.exp(-rate)) & (level < 1)
        quantile[is_inside] = unit[is_inside] * self._standard_ppf(level[is_inside], rate[is_inside])
        return quantile

    def _standard_ppf(self, level: Array, rate: Array) -> Array:
        # Cantelli's inequality bounds the quantile on both sides; a single summand also bounds it from below.
        mean = rate * self._shape
        deviation = np.sqrt(rate * self._shape * (1 + self._shape))
        odds = np.sqrt(level / (1 - level))
        single = gammaincinv(self._shape, (level - np.exp(-rate)) / -np.expm1(-rate)) / 2
        lower = np.maximum(np.maximum(mean - deviation / odds, single), TINY)
        root = find_root(
            lambda log_x, level, rate: self._standard_cdf(np.exp(log_x), rate) - level,
            (np.log(lower), np.log(mean + deviation * odds)),
            args=(level, rate),
            tolerances={"xatol": _QUANTILE_TOLERANCE},
        )
        # The bracket fails only when the quantile is too small to represent.
        return np.where(root.success, np.exp(root.x), lower)

    def rvs(self, random_state: Seed = None) -> Array:
        generator = np.random.default_rng(random_state)
        return generator.gamma(generator.poisson(self._rate) * self._shape, self._unit)
