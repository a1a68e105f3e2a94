"""Predictions, with their standard errors and intervals."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import special

from gamformula.arrays import Array
from gamformula.bases import Columns
from gamformula.design import Term
from gamformula.errors import GamError
from gamformula.families.links import IDENTITY
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.model import Contribution, FittedModel
from gamformula.inference.points import Points
from gamformula.rows import Chunk, Rows


def without(model: FittedModel, exclude: str | Collection[str] | None) -> tuple[list[Term], list[Term]]:
    """The terms kept and the terms excluded."""
    labels = [exclude] if isinstance(exclude, str) else exclude or ()
    excluded = list(dict.fromkeys(term for label in labels for term in model.find(label)))
    return [term for term in model.terms if term not in excluded], excluded


def linear_predictor(model: FittedModel, points: Points, excluded: Sequence[Term], errors: bool) -> Array:
    """As `evaluate` gives it, with the offset, and less the centred contributions of some terms."""
    contribution = model.whole
    if excluded:
        removed = {column for term in excluded if term.kind != "parametric" for column in term.coefficients.tolist()}
        kept = [piece for piece in model.pieces if piece.column not in removed or not piece.matrix.size]
        # A parametric term is a view of the orthogonal coefficients that all of them share, so it is subtracted.
        kept += [-piece for term in excluded if term.kind == "parametric" for piece in term.pieces]
        contribution = model.contribution(tuple(kept), errors)
    values = evaluate(contribution, points.columns, points.n_rows, errors)
    if errors and model.undetermined is not None:
        estimand = Estimand.predicted(model, contribution.predictor.pieces, points.columns, points.n_rows)
        values[1, estimand.moves_along(model.undetermined)] = np.nan
    if points.offset is not None:
        values[0] += points.offset
    return values


def evaluate(contribution: Contribution, columns: Columns, n_rows: int, errors: bool) -> Array:
    """One row of values, and with `errors` a second of standard errors."""
    if not n_rows or not contribution.predictor.bases:
        return np.zeros((2 if errors else 1, n_rows))

    def on(chunk: Chunk) -> Array:
        matrix = chunk.matrix()
        values = matrix.times(contribution.coefficients)
        if not errors or contribution.covariance is None:
            return values[None]
        return np.stack([values, np.sqrt(np.maximum(matrix.quadratic(contribution.covariance), 0))])

    return contribution.predictor.rows(columns, n_rows).collect(on)


def term_contributions(model: FittedModel, terms: Sequence[Term], points: Points) -> pd.DataFrame:
    columns = {}
    for source in dict.fromkeys(term.source for term in terms):
        pieces = tuple(piece for term in terms if term.source == source for piece in term.pieces)
        values = evaluate(model.contribution(pieces, covariance=False), points.columns, points.n_rows, False)[0]
        columns[source] = points.filled(values)
    return pd.DataFrame(columns, points.index)


class Prediction:
    """Predictions with their uncertainty, as `get_prediction` returns them."""

    def __init__(
        self, model: FittedModel, points: Points, eta: Array, se: Array, weights: Array, on_response: bool
    ) -> None:
        self._model = model
        self._points = points
        self._eta = eta
        self._se = se
        self._weights = weights
        self._on_response = on_response

    @property
    def predicted_mean(self) -> Array:
        """The predictions, on the scale asked for."""
        return self._points.filled(self._to_scale(self._eta))

    @property
    def se_mean(self) -> Array:
        """Their standard errors; on the response scale, by the delta method."""
        slope = np.abs(self._model.family.link.slope(self._eta)) if self._on_response else 1
        return self._points.filled(self._se * slope)

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        """Intervals as (rows, 2): for the mean or, with `obs`, for a new observation."""
        critical = float(self._model.critical_value(alpha))
        if obs:
            return self._points.filled(self._observation_interval(critical))
        ends = (self._eta + side * critical * self._se for side in (-1, 1))
        low, high = (response_bound(self._model, self._eta, end) if self._on_response else end for end in ends)
        return self._points.filled(np.column_stack([np.minimum(low, high), np.maximum(low, high)]))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean, its standard error and interval, and the interval for a new observation."""
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]
        values = [self.predicted_mean, self.se_mean, *self.conf_int(False, alpha).T, *self.conf_int(True, alpha).T]
        return pd.DataFrame(dict(zip(names, values, strict=True)), self._points.index, copy=False)

    def __repr__(self) -> str:
        return f"<Prediction for {len(self._points.index):,} rows; see .summary_frame()>"

    def _to_scale(self, eta: Array) -> Array:
        return self._model.family.link.inverse(eta) if self._on_response else eta

    def _observation_interval(self, critical: float) -> Array:
        """The interval for a new observation.

        With f the mean's share of the variance and z the critical value, each end is the noise's quantile at
        z sqrt(1 - f), around a mean that is moved by z sqrt(f) standard errors.

        That is exact for a Gaussian model, and needs one quantile per end where a mixture would need a search.
        """
        model, family = self._model, self._model.family
        if not family.has_likelihood or not (self._on_response or family.link == IDENTITY):
            return np.full((len(self._eta), 2), np.nan)

        @np.errstate(all="ignore")
        def interval(chunk: Chunk) -> Array:
            eta, se, weights = chunk.columns.values()
            error = (se * family.link.slope(eta)) ** 2
            noise = model.scale * family.variance(family.link.inverse(eta)) / weights
            if family.is_least_squares:
                return eta + np.outer([-critical, critical], np.sqrt(error + noise))
            share = error / (error + noise)
            ends = []
            for side in (-critical, critical):
                shift = side * np.sqrt(share) * se * (1 if family.link.increasing else -1)
                mean = response_bound(model, eta, eta + shift)
                distribution = family.distribution(mean, weights, model.scale)
                end = distribution.ppf(special.ndtr(side * np.sqrt(1 - share)))
                ends.append(np.where(np.isnan(end), mean, end))  # a mean at the end of its range has no spread
            return np.array(ends)

        known = ~np.isnan(self._se)
        columns = {"eta": self._eta[known], "se": self._se[known], "weights": self._weights[known]}
        ends = np.full((len(known), 2), np.nan)
        if known.any():
            ends[known] = Rows([], columns, int(known.sum())).collect(interval).T
        return ends


def response_bound(model: FittedModel, eta: Array, end: Array) -> Array:
    """The mean at the `end` of an interval around `eta`, kept within what the link and the family allow."""
    link, (low, high) = model.family.link, model.family.mean_range
    with np.errstate(all="ignore"):
        beyond = ~link.allows(end) | ((end * eta <= 0) & (not link.increasing))  # an inverse link's pole
        limit = np.where((end > eta) == link.increasing, high, low)
        mean = np.clip(np.where(beyond, limit, link.inverse(end)), low, high)
    return np.where(np.isnan(end), np.nan, mean)


def check_type(type: str, allowed: Sequence[str]) -> None:
    if not isinstance(type, str) or type not in allowed:
        hint = " For the model matrix, use prediction_matrix()." if type == "lpmatrix" else ""
        raise GamError(f"type must be {' or '.join(map(repr, allowed))}, not {type!r}.{hint}")
