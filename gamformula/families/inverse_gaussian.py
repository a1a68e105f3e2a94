"""Positive responses whose variance grows as the cube of their mean."""

from dataclasses import dataclass, field

import numpy as np

from gamformula.arrays import Array
from gamformula.families.distributions import Distribution, ScipyDistribution
from gamformula.families.exponential import PowerVarianceFamily
from gamformula.families.links import INVERSE_SQUARE, Link
from gamformula.families.response import Response
from gamformula.families.special import LOG_TWO_PI, weighted_sum


@dataclass(frozen=True)
class InverseGaussian(PowerVarianceFamily):
    """R's `inverse.gaussian`."""

    link: Link = field(default=INVERSE_SQUARE, kw_only=True)

    name = "inverse.gaussian"
    label = "Inverse Gaussian"
    power = 3.0
    canonical_link = INVERSE_SQUARE

    def _deviance(self, y: Array, mu: Array) -> Array:
        return (y / mu - 1) ** 2 / y

    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        return float(_saturated(y, scale / weights).sum())

    def loglik(self, response: Response, mu: Array, scale: float) -> float:
        # R takes deviance / dispersion to equal the total weight. With mgcv's scale that holds only roughly.
        return weighted_sum(_saturated(response.y, scale) - 0.5, response.weights)

    def loglik_scale(self, deviance: float, n_rows: int, weight: float, scale: float, mgcv: bool) -> float:
        return scale if mgcv else deviance / weight

    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        precision = weights / scale
        return ScipyDistribution("invgauss", mu / precision, scale=precision)


def _saturated(y: Array, dispersion: Array | float) -> Array:
    return -(LOG_TWO_PI + np.log(dispersion) + 3 * np.log(y)) / 2
