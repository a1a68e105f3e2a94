"""Non-negative responses with exact zeros, and variance scale * mu ** p for p between 1 and 2."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from gamformula.arrays import Array
from gamformula.families.base import STARTING_SHARE
from gamformula.families.compound_poisson import CompoundPoisson, saturated_log_density
from gamformula.families.distributions import Distribution
from gamformula.families.exponential import PowerVarianceFamily
from gamformula.families.extended import ExtendedFamily, require_between
from gamformula.families.links import LOG, SMALLEST_MEAN, Link
from gamformula.families.special import pooled_counts, weighted_sum


class TweedieFamily(PowerVarianceFamily):
    @property
    def label(self) -> str:
        return f"Tweedie(p={self.power:.4g})"

    def _start(self, y: Array, weights: Array) -> Array:
        return np.where(y > 0, y, STARTING_SHARE * (y.mean() or 1.0))

    def _deviance(self, y: Array, mu: Array) -> Array:
        below, above = 1 - self.power, 2 - self.power
        return 2 * (y**above / (below * above) + mu**below * (mu / above - y / below))

    def _working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if self.link != LOG:
            return super()._working(y, eta)
        below, above = 1 - self.power, 2 - self.power
        of_y, of_mu = self._terms(y, eta)
        return 2 * (y**above / (below * above) + of_mu / above - of_y / below), of_y - of_mu, of_mu

    def _observed(self, y: Array, eta: Array) -> tuple[Array, Array]:
        if self.link != LOG:
            return super()._observed(y, eta)
        below, above = 1 - self.power, 2 - self.power
        of_y, of_mu = self._terms(y, eta)
        return above * of_mu - below * of_y, above**2 * of_mu - below**2 * of_y

    def _terms(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """y mu^(1 - p) and mu^(2 - p), which under the log link take no power. Their difference is the score."""
        ratio = np.exp((1 - self.power) * np.maximum(eta, np.log(SMALLEST_MEAN)))
        return y * ratio, self.link.inverse(eta) * ratio

    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        y, weights = pooled_counts(y, weights)
        is_positive = y > 0  # a zero is certain when its mean is zero
        return weighted_sum(saturated_log_density(y[is_positive], self.power, scale), weights[is_positive])

    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        # tw's scale maximises a likelihood in which weights repeat rows; Tweedie's comes from Pearson residuals.
        return CompoundPoisson(mu, self.power, scale if self.extended else scale / weights)


@dataclass(frozen=True)
class Tweedie(ExtendedFamily, TweedieFamily):
    """mgcv's `tw`. `theta` is the power, and an estimated power stays between `a` and `b`."""

    link: Link = field(default=LOG, kw_only=True)
    a: float = field(default=1.01, kw_only=True)
    b: float = field(default=1.99, kw_only=True)

    name = "tw"
    r_arguments = ("theta", "link", "a", "b")
    saved_fields = ExtendedFamily.saved_fields | {"a": "a", "b": "b"}
    free_limits = ((-16.0, 16.0),)  # logits, which keep the power from rounding to a or b

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, "a", self.a, 1, 2)
        require_between(self, "b", self.b, self.a, 2)
        require_between(self, "theta", self.power, self.a, self.b)

    @property
    def power(self) -> float:
        return self._shape[0]

    def _to_free(self, shape: Array) -> Array:
        return logit((shape - self.a) / (self.b - self.a))

    def _from_free(self, parameters: Array) -> tuple[float, ...]:
        return tuple((self.a + (self.b - self.a) * expit(parameters)).tolist())

    def _guess(self, y: Array, weights: Array) -> tuple[float, ...]:
        return self._shape


@dataclass(frozen=True)
class FixedTweedie(TweedieFamily):
    """mgcv's `Tweedie`: an ordinary exponential family, because the power is known."""

    p: float = 1.0  # mgcv's default, which it also refuses
    link: Link = field(default=LOG, kw_only=True)

    name = "Tweedie"
    r_arguments = ("p", "link")
    saved_fields = {"p": "p"}

    def __post_init__(self) -> None:
        super().__post_init__()
        advice = 'To estimate it use "tw"; for p=1 use "quasipoisson", and for p=2 "Gamma(link=log)".'
        require_between(self, "p", self.p, 1, 2, advice)

    @property
    def power(self) -> float:
        return self.p
