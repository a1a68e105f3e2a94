"""Whether the model suits its rows: residuals, influence, dispersion, and pattern that a smooth has missed."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy.spatial import KDTree

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.errors import GamError
from gamformula.inference.diagnostics.autocorrelation import COLUMNS, SerialResiduals
from gamformula.inference.model import FittedModel
from gamformula.inference.training import training_of
from gamformula.linalg.arrow import symmetric_part

SIGNIFICANT = 0.01  # a model gets several checks, so 5% would raise too many false alarms
_PATTERN_ROWS = 20_000  # enough to detect a pattern that holds 2% of the residual variance
_NEIGHBOURS = 3  # of each row, in two or more variables
_LEVEL_GAP = 1e3  # standard deviations between a factor's levels, so that neighbours share a level
_JITTER = 1e-9  # standard deviations, which only breaks ties
_NEARLY_FULL = 0.9  # of a basis, from where its size may be what limits the edf
_EXACT_FIT = 1 - 1e-9  # a leverage that is 1 but for rounding
_QQ_TAIL, _QQ_MIDDLE = 200, 600  # points drawn at each end and between them, where more would overlap
_NOTABLE_CORRELATION = 0.05  # below it standard errors are off by under 5%, however significant it is
# Data simulated from seed 0 would otherwise share their random numbers with our own draws.
_STREAM = 0x6A4D_F0E1


def some_rows(n_rows: int, most: int) -> Array:
    """The positions of at most `most` rows, the same on every call. A stride could fall in step with a season."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(_STREAM).choice(n_rows, most, replace=False))


def normal_scores(ranks: Array, count: int) -> Array:
    """Where the values of these ranks, from 1, are expected in a standard normal sample (Blom's rule)."""
    return special.ndtri((ranks - 0.375) / (count + 0.25))


class Diagnostics:
    """`seed` sets the randomisation of the quantile residuals of a discrete response."""

    def __init__(self, model: FittedModel, seed: int = 0) -> None:
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise GamError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        self._model = model
        self._training = training_of(model, "check()")
        self._seed = int(seed)
        self._family = model.family

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Per row: the response, the fit, a residual that is standard normal under the model, and influence."""
        columns = {
            "response": self._training.y,
            "fitted": self._training.mu,
            "linear_predictor": self._training.eta,
            "residual": self._residuals(),
            "leverage": self._leverage,
            "cooks_distance": self._cooks_distance(),
        }
        return pd.DataFrame(columns, self._training.data.index)

    def most_influential(self, count: int) -> Array:
        """The positions of the rows with the largest Cook's distance."""
        distances = -np.nan_to_num(self.rows["cooks_distance"].to_numpy(), nan=-1)
        largest = np.argpartition(distances, min(count, len(distances)) - 1)[:count]
        return largest[np.lexsort((largest, distances[largest]))]

    def qq(self, alpha: float = 0.05) -> pd.DataFrame:
        """Sorted residuals against normal scores, with a pointwise envelope. Of many rows, only the tails are whole."""
        residuals = np.sort(self.rows["residual"].to_numpy())
        count = len(residuals)
        tail = np.arange(min(len(residuals), _QQ_TAIL))
        places = np.arange(count)
        if count > 2 * _QQ_TAIL + _QQ_MIDDLE:
            middle = special.ndtr(np.linspace(-1, 1, _QQ_MIDDLE) * special.ndtri(_QQ_TAIL / count)) * count
            places = np.unique(np.concatenate([tail, middle.astype(int), count - 1 - tail]))
        frame = pd.DataFrame({"theoretical": normal_scores(places + 1, count), "residual": residuals[places]})
        for name, level in ("lower", alpha / 2), ("upper", 1 - alpha / 2):
            # The order statistics of a uniform sample have beta distributions. A quasi family promises no shape.
            end = special.ndtri(special.betaincinv(places + 1, count - places, level))
            frame[name] = end if self._family.has_likelihood else np.nan
        return frame

    def dispersion(self) -> pd.DataFrame:
        """Pearson's statistic and the test of overdispersion. It has no row unless the family sets the variance."""
        family, training, df = self._family, self._training, self._model.df_resid
        binary = family.is_binomial and (training.weights == 1).all()
        frame = pd.DataFrame(columns=["pearson", "df_resid", "ratio", "pvalue"], dtype=float)
        if family.known_scale and not family.extended and not binary and df >= 1 and self._model.survey is None:
            pearson = self._training.solution.residuals.pearson
            frame.loc[self._model.response] = [pearson, df, pearson / df, self._overdispersion(pearson)]
        return frame

    @cached_property
    def autocorrelation(self) -> pd.DataFrame:
        """Of the residuals, before and after whitening. It has no rows unless the errors are correlated."""
        return pd.DataFrame(columns=COLUMNS, dtype=float) if self._serial is None else self._serial.autocorrelation()

    def correlated_lags(self) -> pd.Index:
        """Where the whitened residuals' autocorrelation is beyond chance, allowing for the number of lags."""
        table = self.autocorrelation
        pvalues = 2 * special.ndtr(-table["after"].abs() * np.sqrt(table["pairs"]))
        return table.index[(pvalues * len(table) < SIGNIFICANT) & (table["after"].abs() > _NOTABLE_CORRELATION)]

    def basis(self) -> pd.DataFrame:
        """Per smooth: its edf against its basis, and whether rows that are close along its variables err alike."""
        terms = [term for term in self._model.terms if term.is_curve]
        index = pd.Index([term.label for term in terms], dtype=str)
        return pd.DataFrame(map(self._adequacy, terms), index, ["edf", "basis_size", "k_index", "pvalue", "advice"])

    # Residuals and influence

    @cached_property
    def _pearson(self) -> Array:
        return self._training.pearson_residuals() if self._serial is None else self._serial.innovations

    @cached_property
    def _serial(self) -> SerialResiduals | None:
        return None if self._training.solution.errors is None else SerialResiduals(self._training)

    def _residuals(self) -> Array:
        """Randomised quantile residuals (Dunn and Smyth 1996), or without a distribution scaled deviance ones."""
        family, training, mu, scale = self._family, self._training, self._training.mu, self._model.scale
        if not scale > 0:
            return np.full(len(mu), np.nan)
        if family.is_normal and self._serial is not None:
            return self._pearson / np.sqrt(scale)
        # For a Gaussian model the two are the same, and this one keeps its digits in the tails.
        if family.is_normal or not family.has_likelihood:
            return training.deviance_residuals() * np.sqrt(training.precisions / training.weights / scale)
        distribution = family.distribution(mu, training.precisions, scale)
        levels = distribution.cdf(training.y)
        if distribution.discrete:
            shares = np.random.default_rng([_STREAM, self._seed]).random(len(mu))
            levels = levels - shares * (levels - distribution.cdf_below(training.y))
        return special.ndtri(np.clip(levels, np.finfo(float).epsneg, 1 - np.finfo(float).epsneg))

    @cached_property
    def _leverage(self) -> Array:
        predictor, training = self._model.predictor, self._training
        operator = predictor.expand_both(symmetric_part(training.solution.operator))
        rows = predictor.rows(training.data.columns, training.n_rows)
        weights = self._family.working(training.y, training.eta, training.weights)[2]
        return weights * rows.collect(lambda chunk: chunk.matrix().quadratic(operator))

    def _cooks_distance(self) -> Array:
        """NaN for a row that the model fits exactly, whatever its response."""
        leverage = self._leverage
        left = np.where(leverage < _EXACT_FIT, 1 - leverage, np.nan)
        return (self._pearson / left) ** 2 * leverage / (self._model.scale * leverage.sum() or np.nan)

    def _overdispersion(self, pearson: float) -> float:
        """Farrington's (1996) form of Pearson's test, which holds its level when the counts are small."""
        training, mu, df = self._training, self._training.mu, self._model.df_resid
        # Every variance function with a fixed scale is mu + c * mu^2.
        c = float(self._family.variance(np.ones(1))[0]) - 1
        statistic = pearson - ((1 + 2 * c * mu) * (training.y - mu) / self._family.variance(mu)).sum()
        spread = float(np.maximum(1 + c / training.weights, 0).mean())
        return float(special.chdtrc(df / spread, max(statistic, 0) / spread)) if spread > 0 else np.nan

    # Pattern left along a smooth's variables

    def _adequacy(self, term: Term) -> tuple[float, float, float, float, str]:
        edf = float(self._model.smooth_table.at[term.label, "edf"])
        size = np.nan if term.is_local else float(len(term.coefficients))
        index, pvalue = _neighbour_test(*self._along(term))
        return edf, size, index, pvalue, self._advice(term, edf > _NEARLY_FULL * size, pvalue < SIGNIFICANT)

    def _along(self, term: Term) -> tuple[Array, Array]:
        """Standardised points and their residuals: Pearson's, since deviance residuals do not have mean zero."""
        columns, kinds = self._training.data.columns, self._model.recipe.kinds
        rows = np.arange(self._training.n_rows)
        if term.by is not None and term.level is not None:
            rows = rows[columns[term.by] == term.level]
        rows = rows[some_rows(len(rows), _PATTERN_ROWS)]
        multiplier = columns[term.by][rows] if term.by is not None and term.level is None else 1
        points = np.column_stack([columns[key][rows] for key in term.keys]).astype(float)
        units = [
            1 / _LEVEL_GAP if kinds[key].is_factor else x.std() or 1 for key, x in zip(term.keys, points.T, strict=True)
        ]
        return (points - points.mean(axis=0)) / units, self._pearson[rows] * multiplier

    def _advice(self, term: Term, nearly_full: bool, patterned: bool) -> str:
        smooth = self._training.solution.smooths[term.label]
        has_k = smooth.to_mgcv is not None or term.kind == "random"
        if not patterned:
            limited = nearly_full and has_k and len(term.sp) and smooth.own_df is None
            return "It uses nearly all of its basis. Double k, and see whether the curve changes." if limited else ""
        if term.is_local and not smooth.has_chosen_width:
            remedy = "Narrow its window, or leave the width to the data. If the pattern stays, look"
        elif smooth.own_df is not None and not term.is_local:
            remedy = "Raise df, or leave it to the data. If the pattern stays, look"
        else:
            remedy = "Double k. If the pattern stays, look" if has_k else "Its smoothness was not the limit, so look"
        return f"Pattern is left in the residuals. {remedy} for a missing term or correlated rows."


def _neighbour_test(points: Array, residuals: Array) -> tuple[float, float]:
    """The noise between neighbours as a share of all the noise (mgcv's k-index), and the p-value for its being low.

    Under the model the products of distinct pairs are uncorrelated, so their sum needs no permutations.
    """
    if len(residuals) <= _NEIGHBOURS or not residuals.any():
        return np.nan, np.nan
    first, second = residuals[_neighbours(points)]
    products = first * second
    index = np.mean((first - second) ** 2) / 2 / np.mean(residuals**2)
    return float(index), float(special.ndtr(-products.sum() / (np.linalg.norm(products) or np.nan)))


def _neighbours(points: Array) -> Array:
    """(2, pairs) of rows. Ties are broken at random, because rows are often sorted by their response."""
    points = points + _JITTER * np.random.default_rng(_STREAM).random(points.shape)
    if points.shape[1] == 1:
        order = points[:, 0].argsort()
        return np.stack([order[:-1], order[1:]])
    nearest = KDTree(points).query(points, _NEIGHBOURS + 1)[1]
    own, others = nearest[:, :1], nearest[:, 1:]
    pair_numbers = np.minimum(own, others) * len(own) + np.maximum(own, others)
    return np.stack(np.divmod(np.unique(pair_numbers), len(own)))
