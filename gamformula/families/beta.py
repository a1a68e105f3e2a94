"""Beta regression: proportions with mean mu and variance mu (1 - mu) / (1 + theta)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import digamma, expit, logit

from gamformula.arrays import Array
from gamformula.families.base import UNIT_INTERVAL
from gamformula.families.distributions import Distribution, ScipyDistribution
from gamformula.families.extended import ExtendedFamily, require_between
from gamformula.families.interpolation import interpolated, is_worth_a_grid
from gamformula.families.links import EPSILON, LOGIT, Link
from gamformula.families.response import Response, refuse_rows
from gamformula.families.special import (
    bernoulli_divergence,
    stirling_error,
    tetragamma,
    trigamma,
    weighted_moments,
    weighted_sum,
)
from gamformula.notes import Note

_GRID_STEP = 0.002  # in the logit of the mean: cubic interpolation is then good to about 1e-11
_NEWTON_STEPS = 50
_NEWTON_TOLERANCE = 1e-6  # in the logit; the deviance is flat at its minimum, so its own error is the square of this
_STARTING_MARGIN = 1e-3  # from a mean nearer to 0 or 1, scoring takes a step for every factor of e
_STARTING_PRECISIONS = (0.5, 1e8)  # the moments give 0 for a response of 0s and 1s, and infinity for a constant one


@dataclass(frozen=True)
class Beta(ExtendedFamily):
    """mgcv's `betar`. Responses closer than `eps` to 0 or 1 are moved to that distance."""

    link: Link = field(default=LOGIT, kw_only=True)
    eps: float = field(default=100 * EPSILON, kw_only=True)

    name = "betar"
    r_arguments = ("theta", "link", "eps")
    saved_fields = ExtendedFamily.saved_fields | {"eps": "eps"}
    mean_range = UNIT_INTERVAL
    known_scale = True
    free_limits = ((np.log(1e-4), np.log(1e10)),)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, "eps", self.eps, EPSILON / 2, 0.5)

    @property
    def _precision(self) -> float:
        return self._shape[0]

    @property
    def label(self) -> str:
        return f"Beta regression({self._precision:.4g})"

    def _from_numbers(self, y: Array, weights: Array, name: str) -> Response:
        refuse_rows("response_not_proportion", (y < 0) | (y > 1), y, weights, name, self.name)
        inside = np.clip(y, self.eps, 1 - self.eps)
        is_moved = (inside != y) & (weights > 0)
        if not is_moved.any():
            return Response(inside, weights)
        note = Note("response_moved", name=name, distance=self.eps, rows=int(is_moved.sum()))
        return Response(inside, weights, notes=(note,))

    def _start(self, y: Array, weights: Array) -> Array:
        return np.clip(y, _STARTING_MARGIN, 1 - _STARTING_MARGIN)

    def _guess(self, y: Array, weights: Array) -> tuple[float]:
        mean, variance = weighted_moments(y, weights)
        precision = mean * (1 - mean) / max(variance, EPSILON) - 1
        return (float(np.clip(precision, *_STARTING_PRECISIONS)),)

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu) / (1 + self._precision)

    def _shapes(self, mu: Array) -> tuple[Array, Array]:
        return self._precision * mu, self._precision * (1 - mu)

    def _of_shapes(self, function: Callable[[Array], Array], sign: int, mu: Array) -> Array:
        """The function of the first shape, plus or minus that of the second."""

        def on_grid(logits: Array) -> Array:
            return function(self._precision * expit(logits)) + sign * function(self._precision * expit(-logits))

        if is_worth_a_grid(logits := LOGIT(mu), _GRID_STEP):
            return interpolated(on_grid, logits, _GRID_STEP)
        left, right = self._shapes(mu)
        return function(left) + sign * function(right)

    def _deviance(self, y: Array, mu: Array) -> Array:
        """The part of -2 log density that depends on mu, as a sum of terms that are never negative.

        It does not fall to zero, because the best mean for a row has no closed form. `reported_deviance` does.
        """
        divergence = self._precision * bernoulli_divergence(mu, y)
        return 2 * (divergence + self._of_shapes(stirling_error, 1, mu)) - np.log(4 * mu * (1 - mu))

    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        constant = np.log(self._precision / (8 * np.pi)) / 2 + stirling_error(self._precision)
        return weighted_sum(constant - np.log(y * (1 - y)), weights)

    def reported_deviance(self, y: Array, mu: Array, weights: Array) -> Array:
        return weights * np.maximum(self._deviance(y, mu) - self._deviance(y, self._best_mean(y)), 0.0)

    def _best_mean(self, y: Array) -> Array:
        """The mean that makes each row most likely, by Newton's method on its logit."""
        eta = logit((self._precision * y + 0.5) / (self._precision + 1))
        for _ in range(_NEWTON_STEPS):
            mu = expit(eta)
            step = self._score(y, mu) / (self._information(mu) * mu * (1 - mu))
            eta += np.clip(step, -1, 1)
            if np.abs(step).max(initial=0) < _NEWTON_TOLERANCE:
                break
        return expit(eta)

    def _score(self, y: Array, mu: Array) -> Array:
        return self._precision * (LOGIT(y) - self._of_shapes(digamma, -1, mu))

    def _curvature(self, y: Array, mu: Array) -> tuple[Array, Array]:
        return self._information(mu), self._information_slope(mu)

    def _information(self, mu: Array) -> Array:
        return self._precision**2 * self._of_shapes(trigamma, 1, mu)

    def _information_slope(self, mu: Array) -> Array:
        return self._precision**3 * self._of_shapes(tetragamma, -1, mu)

    def _information_growth(self, mu: Array) -> Array:
        return self._information_slope(mu) / self._information(mu)

    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        return ScipyDistribution("beta", *self._shapes(mu))
