"""What every family offers, and the chain rule that carries its derivatives through the link.

A row's log-likelihood is its saturated log-likelihood less deviance / (2 * scale). The score is -1/2 the deviance's
derivative, the curvature is 1/2 its second derivative, and the information is the curvature's expectation. Methods
with a leading underscore give these for one unit of weight and in mu; public ones are weighted and in eta.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import DataError, GamError
from gamformula.families.distributions import Distribution
from gamformula.families.links import IDENTITY, LOG, Link, ProbabilityLink, resolve_link
from gamformula.families.response import Response, indicator, is_boolean, refuse_rows
from gamformula.families.special import is_unweighted, weighted_sum

Working = tuple[float, Array, Array]
POSITIVE = (0.0, np.inf)
UNIT_INTERVAL = (0.0, 1.0)
# R starts a zero at 0.1 whatever the units. The same share of the mean response serves in any.
STARTING_SHARE = 0.1


@dataclass(frozen=True)
class Family(ABC):
    """A distribution for the response, with a link. `link` may be given by name."""

    link: Link = field(default=IDENTITY, kw_only=True)

    name: ClassVar[str]
    r_arguments: ClassVar[tuple[str, ...]] = ("link",)
    # From each key in a saved file, which may never change, to the field that it holds.
    saved_fields: ClassVar[dict[str, str]] = {}
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    canonical_link: ClassVar[Link | None] = None
    known_scale: ClassVar[bool] = False
    extended: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    is_normal: ClassVar[bool] = False
    is_binomial: ClassVar[bool] = False  # its mean is a probability
    is_count: ClassVar[bool] = False  # its mean is a rate
    has_mean_as_best_constant: ClassVar[bool] = True
    overdispersed: ClassVar[str | None] = None  # what to use instead, if the data can vary more than it allows

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", resolve_link(self.link))
        if self.mean_range == POSITIVE and isinstance(self.link, ProbabilityLink):
            raise GamError(f"The {self.link.name} link is for proportions, not the {self.name} family. Try link=log.")

    @property
    def label(self) -> str:
        """The name for summaries."""
        return self.name[0].upper() + self.name[1:]

    @property
    def canonical(self) -> bool:
        """Whether observed and expected weights are the same."""
        return self.link == self.canonical_link

    @property
    def is_least_squares(self) -> bool:
        """Whether the fit is plain weighted least squares."""
        return False

    @property
    def can_separate(self) -> bool:
        """Whether an end of the mean's range, where a response may lie, takes an infinite linear predictor."""
        return isinstance(self.link, ProbabilityLink) or (self.link == LOG and self.mean_range[0] == 0)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which `family_from_dict` rebuilds the family."""
        parameters = {key: getattr(self, attribute) for key, attribute in self.saved_fields.items()}
        return {"name": self.name, "link": self.link.to_dict(), **parameters}

    # The response

    def prepare(
        self, values: Array, weights: Array | None, name: str, levels: tuple[str, ...] | None = None
    ) -> Response:
        """Check and code a response: numbers, the two columns of cbind(), or codes into `levels`."""
        weights = np.broadcast_to(1.0, len(values)) if weights is None else np.asarray(weights, dtype=float)
        if levels is not None:
            return self._from_levels(values, levels, weights, name)
        values = np.asarray(values, dtype=float)
        columns = values if values.ndim == 2 else values[:, None]
        for column in columns.T:
            refuse_rows("response_not_finite", ~np.isfinite(column), column, weights, name, self.name)
        if columns.shape[1] == 1:
            return self._from_numbers(columns[:, 0], weights, name)
        return self._from_columns(columns, weights, name)

    def _from_numbers(self, y: Array, weights: Array, name: str) -> Response:
        return Response(y, weights)

    def _from_levels(self, codes: Array, levels: tuple[str, ...], weights: Array, name: str) -> Response:
        if is_boolean(levels):
            return self._from_numbers(indicator(codes, levels, "True"), weights, name)
        raise DataError(
            f"The response {name!r} is text or a factor, but the {self.name} family needs numbers. "
            'Convert it to numbers, or use family="binomial" for a response with two levels.'
        )

    def _from_columns(self, columns: Array, weights: Array, name: str) -> Response:
        raise DataError(
            f"The response {name!r} has {columns.shape[1]} columns, but the {self.name} family needs one. "
            'For cbind(successes, failures), use family="binomial".'
        )

    def start(self, y: Array, weights: Array) -> Array:
        """R's starting means, with a stand-in wherever the link cannot take them."""
        mu = self._start(y, weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            is_allowed = self.link.allows(self.link(mu))
        if is_allowed.all():
            return mu
        stand_in = 0.5 if isinstance(self.link, ProbabilityLink) else STARTING_SHARE * (np.abs(mu).mean() or 1.0)
        return np.where(is_allowed, mu, stand_in)

    def _start(self, y: Array, weights: Array) -> Array:
        return y

    # Fitting

    def working(self, y: Array, eta: Array, weights: Array) -> Working:
        """The total deviance, and each row's score and expected weight.

        Where eta is invalid for the link or the family, the deviance is infinite and the arrays are zero.
        """
        with np.errstate(all="ignore"):
            deviance, score, information = self._working(y, eta)
            if not is_unweighted(weights):
                for values in (deviance, score, information):
                    values *= weights
            total = float(deviance.sum())
            if np.isfinite(total + score.sum() + information.sum()):
                return total, score, information
        return np.inf, np.zeros(len(y)), np.zeros(len(y))

    def _working(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """Deviance, score and information in eta, as new arrays. Families override this with shorter formulas."""
        mu = self.link.inverse(eta)
        slope = self.link.slope(eta)
        low, high = self.mean_range
        deviance = self._deviance(y, mu)
        deviance[~(self.link.allows(eta) & (mu > low) & (mu < high))] = np.inf
        return deviance, self._score(y, mu) * slope, self._information(mu) * slope * slope

    @np.errstate(all="ignore")  # a trial step can overflow here, and is then rejected for its deviance
    def observed(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Each row's observed (Newton) weight, which may be negative, and its derivative in eta."""
        if self.canonical:
            return self.working(y, eta, weights)[2], self.expected_slope(eta, weights)
        weight, change = self._observed(y, eta)
        return (weight, change) if is_unweighted(weights) else (weights * weight, weights * change)

    def _observed(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """For one unit of weight, as new arrays. Families override this with shorter formulas."""
        if self.link == IDENTITY:
            return self._curvature(y, eta)
        mu = self.link.inverse(eta)
        slope = self.link.slope(eta)
        # With score s and curvature c in mu, the weight is c mu'^2 - s mu''. Since ds/dmu = -c, its derivative is
        # c' mu'^3 + 3 c mu' mu'' - s mu'''.
        second, third = self.link.bends(eta)
        curvature, curvature_slope = self._curvature(y, mu)
        score = self._score(y, mu) * slope
        curvature = curvature * slope * slope
        change = curvature_slope * slope * slope * slope + 3 * curvature * second - score * third
        return curvature - score * second, change

    @np.errstate(all="ignore")
    def expected_slope(self, eta: Array, weights: Array) -> Array:
        """The derivative in eta of each row's expected weight."""
        mu = self.link.inverse(eta)
        slope = self.link.slope(eta)
        growth = self._information_growth(mu) * slope + 2 * self.link.bends(eta)[0]
        return self._information(mu) * slope * slope * growth * weights

    @abstractmethod
    def _deviance(self, y: Array, mu: Array) -> Array: ...

    @abstractmethod
    def _score(self, y: Array, mu: Array) -> Array: ...

    @abstractmethod
    def _curvature(self, y: Array, mu: Array) -> tuple[Array, Array]:
        """The curvature and its derivative."""

    @abstractmethod
    def _information(self, mu: Array) -> Array: ...

    @abstractmethod
    def _information_growth(self, mu: Array) -> Array | float:
        """The derivative of the information's logarithm."""

    # Likelihood

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """The response's variance at unit scale and weight."""

    def unit_deviance(self, y: Array, mu: Array, weights: Array) -> Array:
        """Each row's share of the deviance that fitting minimises."""
        return weights * self._deviance(y, mu)

    def reported_deviance(self, y: Array, mu: Array, weights: Array) -> Array:
        """Each row's share of the deviance that R prints: its squared deviance residual."""
        return np.maximum(self.unit_deviance(y, mu, weights), 0.0)

    @abstractmethod
    def saturated_loglik(self, y: Array, weights: Array, scale: float) -> float:
        """The log-likelihood at zero deviance, as it enters the REML and ML criteria of Wood (2011)."""

    def loglik(self, response: Response, mu: Array, scale: float) -> float:
        """The log-likelihood in R's AIC, which is -2 * loglik + 2 * (model df + n_extra). It adds over rows."""
        scale = 1.0 if self.known_scale else scale
        saturated = self.saturated_loglik(response.y, response.weights, scale)
        return saturated - self._total_deviance(response, mu) / (2 * scale)

    def loglik_scale(self, deviance: float, n_rows: int, weight: float, scale: float, mgcv: bool) -> float:
        """The scale that R puts in `loglik`: the fit's `scale`, or one estimated afresh from the deviance."""
        return scale

    def _total_deviance(self, response: Response, mu: Array) -> float:
        return weighted_sum(self._deviance(response.y, mu), response.weights)

    @abstractmethod
    def distribution(self, mu: Array, weights: Array, scale: float) -> Distribution:
        """The fitted distribution of each row's response."""

    # Estimated parameters other than the scale

    @property
    def parameters(self) -> Array:
        """The parameters to estimate, on an unconstrained scale."""
        return np.empty(0)

    @property
    def parameter_bounds(self) -> tuple[Array, Array]:
        """The range of `parameters` over which the formulas stay accurate."""
        return np.empty(0), np.empty(0)

    def with_parameters(self, parameters: Array) -> Self:
        return self

    def initialised(self, y: Array, weights: Array) -> Self:
        """The family with starting values taken from the data, where the user gave none."""
        return self

    @property
    def pilot(self) -> Family | None:
        """The family whose fit sizes the automatic bases first, if this one can take a missed feature for outliers."""
        return None

    def relaxed(self) -> Self:
        """The starting values for a more flexible model, after this one was fitted."""
        return self

    @property
    def n_extra(self) -> int:
        """How many parameters AIC counts beyond the coefficients."""
        return len(self.parameters) + (0 if self.known_scale else 1)
