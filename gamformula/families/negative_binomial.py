"""Overdispersed counts, with variance mu + mu^2 / theta."""

from dataclasses import dataclass, field

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.families.base import POSITIVE
from gamformula.families.distributions import CountDistribution, Distribution, ScipyDistribution
from gamformula.families.exponential import ExponentialFamily
from gamformula.families.extended import ExtendedFamily
from gamformula.families.links import LOG, Link
from gamformula.families.poisson import count_notes
from gamformula.families.response import Response, refuse_rows
from gamformula.families.special import (
    pooled_counts,
    saturated_poisson,
    stirling_error,
    weighted_moments,
    weighted_sum,
    x_log_ratio,
)

_STARTING_THETAS = (0.1, 10.0)  # at a large theta the likelihood is too flat to guide a search


@dataclass(frozen=True)
class NegativeBinomial(ExtendedFamily, ExponentialFamily):
    """mgcv's `nb`."""

    link: Link = field(default=LOG, kw_only=True)

    name = "nb"
    is_count = True
    mean_range = POSITIVE
    known_scale = True
    free_limits = ((np.log(1e-6), np.log(1e8)),)

    @property
    def _size(self) -> float:
        return self._shape[0]

    @property
    def label(self) -> str:
        return f"Negative binomial({self._size:.4g})"

    def _from_numbers(self, y: Array, weights: Array, name: str) -> Response:
        refuse_rows("response_negative", y < 0, y, weights, name, self.name)
        return Response(y, weights, notes=count_notes(y, weights, name))

    def _start(self, y: Array, weights: Array) -> Array:
        return np.where(y == 0, 1 / 6, y)  # as in mgcv

    def _guess(self, y: Array, weights: Array) -> tuple[float]:
        mean, variance = weighted_moments(y, weights)
        theta = mean**2 / (variance - mean) if variance > mean else np.inf
        return (float(np.clip(theta, *_STARTING_THETAS)),)

    def variance(self, mu: Array) -> Array:
        return mu * (1 + mu / self._size)

    def _variance_ratios(self, mu: Array) -> tuple[Array, Array]:
        shifted = mu + self._size
        return 1 / mu + 1 / shifted, 2 / (mu * shifted)

    def _deviance(self, y: Array, mu: Array) -> Array:
        # log((y + theta) / (mu + theta)), accurate both when theta dwarfs the counts and when they dwarf it.
        residual = y - mu
        log_ratio = np.copysign(np.log1p(np.abs(residual) / (np.minimum(y, mu) + self._size)), residual)
        return 2 * (x_log_ratio(y, mu) - (y + self._size) * log_ratio)

    def _working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if self.link != LOG:
            return super()._working(y, eta)
        mu = self.link.inverse(eta)
        share = self._size / (self._size + mu)  # of the variance, that is Poisson's
        return self._deviance(y, mu), (y - mu) * share, mu * share

    def _observed(self, y: Array, eta: Array) -> tuple[Array, Array]:
        if self.link != LOG:
            return super()._observed(y, eta)
        mu = self.link.inverse(eta)
        inverse = 1 / (self._size + mu)
        weight = (y + self._size) * (self._size * inverse) * (mu * inverse)
        return weight, weight * (self._size - mu) * inverse

    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        counts, totals = pooled_counts(y, weights)
        size = self._size
        beyond_poisson = stirling_error(counts + size) - stirling_error(size) - np.log1p(counts / size) / 2
        return weighted_sum(saturated_poisson(counts) + beyond_poisson, totals)

    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        return CountDistribution(ScipyDistribution("nbinom", self._size, self._size / (self._size + mu)))


@dataclass(frozen=True)
class FixedNegativeBinomial(NegativeBinomial):
    """mgcv's `negbin`: an ordinary exponential family, because theta is known."""

    name = "negbin"
    extended = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.estimated:
            raise GamError('negbin() needs a positive theta, as in "negbin(2.5)". To estimate theta, use "nb".')
