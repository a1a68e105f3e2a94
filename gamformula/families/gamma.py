"""Positive responses with a constant coefficient of variation."""

from dataclasses import dataclass, field

import numpy as np

from gamformula.arrays import Array
from gamformula.families.distributions import Distribution, ScipyDistribution
from gamformula.families.exponential import PowerVarianceFamily
from gamformula.families.links import INVERSE, Link
from gamformula.families.response import Response
from gamformula.families.special import LOG_TWO_PI, stirling_error, weighted_sum


@dataclass(frozen=True)
class Gamma(PowerVarianceFamily):
    """R's `Gamma`."""

    link: Link = field(default=INVERSE, kw_only=True)

    name = "Gamma"
    power = 2.0
    canonical_link = INVERSE

    def _deviance(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        # Without weights there is one shape, and no need to evaluate it for every row.
        shape = weights[:1] / scale if (weights == weights[:1]).all() else weights / scale
        return float(_saturated(y, shape).sum())

    def loglik(self, response: Response, mu: Array, scale: float) -> float:
        # In R's AIC a weight repeats its row, although in the REML criterion it divides the dispersion.
        saturated = weighted_sum(_saturated(response.y, 1 / scale), response.weights)
        return saturated - self._total_deviance(response, mu) / (2 * scale)

    def loglik_scale(self, deviance: float, n_rows: int, weight: float, scale: float, mgcv: bool) -> float:
        return scale if mgcv else deviance / weight

    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        shape = weights / scale
        return ScipyDistribution("gamma", shape, scale=mu / shape)


def _saturated(y: Array, shape: Array | float) -> Array:
    return (np.log(shape) - LOG_TWO_PI) / 2 - stirling_error(shape) - np.log(y)
