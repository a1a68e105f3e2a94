"""The results of a fit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import Any

import pandas as pd
lazy from scipy.sparse import csr_array

from gamformula.data.columns.attaching import with_columns
from gamformula.data.columns.tables import is_dask
from gamformula.errors import GamError
from gamformula.families import Family
from gamformula.inference import prediction
from gamformula.inference.coefficients import Coefficients
from gamformula.inference.diagnostics.concurvity import concurvity
from gamformula.inference.diagnostics.interactions import rank_interactions
from gamformula.inference.estimands.bands import Bands
from gamformula.inference.estimands.contrasts import Contrast, contrast
from gamformula.inference.estimands.derivatives import derivative
from gamformula.inference.estimands.differences import difference
from gamformula.inference.estimands.effects import effect
from gamformula.inference.estimands.groups import group_effects
from gamformula.inference.model import FittedModel
from gamformula.inference.points import points_for, weights_for
from gamformula.inference.prediction import Prediction
from gamformula.inference.refits.bootstrap import Bootstrap, bootstrap
from gamformula.inference.refits.dropping import drop_each
from gamformula.inference.training import training_of
from gamformula.notes import Note
from gamformula.spec import ModelSpec
lazy from gamformula.data.distributed import LazyPrediction, lazy_augment, lazy_predict
lazy from gamformula.report.check import Check, check_model
lazy from gamformula.report.document import Document
lazy from gamformula.report.page import write_report
lazy from gamformula.report.plots import plot_terms
lazy from gamformula.report.summary import summarise
lazy from gamformula.storage import read, save


class GamResults:
    """A fitted model, from `gam(...).fit()`. It never changes."""

    def __init__(self, fitted: FittedModel, model: Any, spec: ModelSpec | None = None) -> None:
        self._fitted = fitted
        self._model = model
        self._spec = spec

    def __repr__(self) -> str:
        return f"<GamResults: {self.formula}; {self.family.name}, {self.nobs:,} rows>"

    # The model

    @property
    def model(self) -> Any:
        """The model that was fitted."""
        return self._model

    @property
    def formula(self) -> str:
        return self._fitted.formula

    @property
    def family(self) -> Family:
        """The family, with any estimated parameter such as `theta`."""
        return self._fitted.family

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the fit warned about. Each is text, with a `code` and `fields` for programs to read."""
        return self._fitted.notes

    # Parametric coefficients

    @cached_property
    def _coefficients(self) -> Coefficients:
        return Coefficients(self._fitted)

    @property
    def params(self) -> pd.Series:
        """The parametric coefficients, in R's order; NaN where one is aliased."""
        return self._coefficients.params()

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return self._coefficients.errors()

    @property
    def tvalues(self) -> pd.Series:
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        return pd.Series(self._fitted.pvalues(self.tvalues.to_numpy(), self._fitted.coefficient_df), self.params.index)

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals use Student's t rather than the normal distribution."""
        return self._fitted.use_t

    @property
    def df_params(self) -> pd.Series:
        """The degrees of freedom of each one's t, which are infinite where the distribution is normal."""
        own = self._fitted.coefficient_df
        return pd.Series(
            (self._fitted.denominator_df or float("inf")) if own is None else own, self.params.index, float
        )

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals of level 1 - alpha for `params`, in columns 0 and 1."""
        half = self._fitted.critical_value(alpha, self._fitted.coefficient_df) * self.bse
        return pd.DataFrame({0: self.params - half, 1: self.params + half})

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`."""
        return self._coefficients.parametric_covariance()

    # Terms

    def smooth_table(self) -> pd.DataFrame:
        """One row per smooth: its edf, the test of any effect, and the test of any departure from a line."""
        return self._fitted.smooth_table.copy()

    def term_table(self) -> pd.DataFrame:
        """`smooth_table()` with a row for each parametric term too, so that a factor gets one joint test."""
        parametric = self._fitted.parametric_table
        parametric = parametric.rename(columns={"df": "edf"}).assign(ref_df=parametric["df"])
        return pd.concat([self._fitted.smooth_table, parametric]).loc[[term.label for term in self._fitted.terms]]

    @property
    def sp(self) -> pd.Series:
        """The smoothing parameters; those that `sp=` can take are in mgcv's units, and the others are NaN."""
        return self._fitted.sp()

    def variance_components(self, alpha: float = 0.05) -> pd.DataFrame:
        """The variance and standard deviation of each random effect, and of the noise where it is estimated.

        `lower` and `upper` are an interval of level 1 - alpha for the standard deviation.
        """
        return self._fitted.variance_components(alpha)

    def correlations(self, alpha: float = 0.05) -> pd.DataFrame:
        """The correlations of a group's random effects, and the parameters of correlated errors, with intervals."""
        return self._fitted.correlations(alpha)

    def random_effects(self, term: str | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each group's random intercept and slopes, with standard errors and intervals: for one term, or for all."""
        return group_effects(self._fitted, term, alpha)

    # Goodness of fit

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fitted.nobs

    @property
    def deviance(self) -> float:
        return self._fitted.deviance

    @property
    def null_deviance(self) -> float:
        return self._fitted.goodness.null_deviance

    @property
    def df_resid(self) -> float:
        """The rows less the effective degrees of freedom."""
        return self._fitted.df_resid

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of the whole model."""
        return self._fitted.edf

    @property
    def scale(self) -> float:
        """The dispersion: 1 where the family fixes it, and the residual variance of a Gaussian model."""
        return self._fitted.scale

    @property
    def llf(self) -> float:
        """The log-likelihood at the fit; NaN for a quasi family."""
        return self._fitted.goodness.llf

    @property
    def aic(self) -> float:
        """AIC, corrected for the choice of smoothness as in mgcv."""
        return self._fitted.aic

    @property
    def bic(self) -> float:
        return self._fitted.bic

    @property
    def rsquared_adj(self) -> float:
        return self._fitted.goodness.rsquared_adj

    @property
    def deviance_explained(self) -> float:
        """The share of the null deviance."""
        return self._fitted.deviance_explained

    rsquared = deviance_explained  # the name that statsmodels' summary_col looks for; the same for a Gaussian model

    # Convergence

    @property
    def converged(self) -> bool:
        return self._fitted.converged

    @property
    def n_cycles(self) -> int:
        return len(self._fitted.history)

    @property
    def history(self) -> pd.DataFrame:
        """Per cycle: the deviance, the change in the fit relative to the response's spread, and step halvings."""
        index = pd.RangeIndex(1, self.n_cycles + 1, name="cycle")
        frame = pd.DataFrame(self._fitted.history.copy(), index, ["deviance", "change", "halvings"])
        return frame.astype({"halvings": int})

    # The rows

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means."""
        training = training_of(self._fitted, "fittedvalues")
        return pd.Series(training.mu, training.data.index, copy=True)

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted means."""
        return training_of(self._fitted, "resid").y - self.fittedvalues

    @property
    def resid_deviance(self) -> pd.Series:
        training = training_of(self._fitted, "resid_deviance")
        return pd.Series(training.deviance_residuals(), training.data.index)

    @property
    def resid_pearson(self) -> pd.Series:
        training = training_of(self._fitted, "resid_pearson")
        return pd.Series(training.pearson_residuals(), training.data.index)

    # Prediction

    def predict(
        self, data: Any = None, type: str = "response", exclude: str | Collection[str] = (), *, offset: Any = None
    ) -> Any:
        """Predict for new rows, or for those of the fit.

        Parameters
        ----------
        data : data frame or dict, optional
            The result has its length and index, with NaN where an input is missing.
        type : {"response", "link", "terms"}
            A Series of means or of linear predictors, or a DataFrame with one centred column per term.
        exclude : labels, optional
            Terms to leave out, such as a random effect. Their columns are then not needed.
        offset : array or column name, optional
            For a model whose offset was given as an array.
        """
        prediction.check_type(type, ("response", "link", "terms"))
        if is_dask(data):
            on_rows = partial(self._portable().predict, type=type, exclude=exclude, offset=offset)
            return lazy_predict(on_rows, data, self._fitted.recipe, offset=offset)
        kept, excluded = prediction.without(self._fitted, exclude)
        points = points_for(self._fitted, data, kept, offset, offsets=type != "terms")
        if type == "terms":
            return prediction.term_contributions(self._fitted, kept, points)
        eta = prediction.linear_predictor(self._fitted, points, excluded, errors=False)[0]
        return pd.Series(points.filled(self.family.link.inverse(eta) if type == "response" else eta), points.index)

    def get_prediction(
        self,
        data: Any = None,
        type: str = "response",
        exclude: str | Collection[str] = (),
        *,
        offset: Any = None,
        weights: Any = None,
    ) -> Prediction | LazyPrediction:
        """Predict with standard errors and intervals; call `summary_frame()` on the result.

        The arguments are those of `predict`. `weights` are the new observations' (for a binomial model, their
        trials), and bear only on the interval for an observation.
        """
        prediction.check_type(type, ("response", "link"))
        if is_dask(data):
            given = {"offset": offset, "weights": weights}
            on_rows = partial(self._portable().get_prediction, type=type, exclude=exclude, **given)
            return LazyPrediction(on_rows, data, self._fitted.recipe, **given)
        kept, excluded = prediction.without(self._fitted, exclude)
        points = points_for(self._fitted, data, kept, offset)
        weights = weights_for(self._fitted, data, points, weights)
        eta, se = prediction.linear_predictor(self._fitted, points, excluded, errors=True)
        return Prediction(self._fitted, points, eta, se, weights, type == "response")

    def augment(
        self,
        data: Any,
        type: str = "response",
        exclude: str | Collection[str] = (),
        *,
        name: str = "predicted",
        intervals: bool = False,
        alpha: float = 0.05,
        offset: Any = None,
        weights: Any = None,
    ) -> Any:
        """`data` with its predictions in a new column `name`, as the same kind of frame; lazily for a Dask frame.

        `intervals` adds the rest of `get_prediction().summary_frame(alpha)`, as `name` followed by `_se`, `_ci_lower`,
        `_ci_upper`, `_obs_ci_lower` and `_obs_ci_upper`. The other arguments are those of `get_prediction`.
        """
        prediction.check_type(type, ("response", "link"))
        if is_dask(data):
            given = {"offset": offset, "weights": weights}
            augment = partial(self._portable().augment, type=type, exclude=exclude, name=name, **given)
            return lazy_augment(partial(augment, intervals=intervals, alpha=alpha), data, **given)

        def columns(rows: Any) -> dict[str, Any]:
            if not intervals:
                return {name: self.predict(rows, type, exclude, offset=offset).to_numpy()}
            table = self.get_prediction(rows, type, exclude, offset=offset, weights=weights).summary_frame(alpha)
            return {name + f"_{key}".removeprefix("_mean"): column.to_numpy() for key, column in table.items()}

        return with_columns(data, columns)

    def _portable(self) -> GamResults:
        """The fit without its rows or its model, to send to workers."""
        return GamResults(self._fitted.without_rows(), None)

    # Effects

    def effect(self, label: str, at: Any = None, simultaneous: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """A term's centred contribution to the linear predictor, with its band.

        Parameters
        ----------
        label : str
            The term, as in the summary, or shortened to `"s(age)"` where that is unambiguous. A column's name, such as
            `"age"`, stands for all the terms that read that column alone.
        at : values, dict or data frame, optional
            Where to evaluate it. Variables left out run over their range.
        simultaneous : bool
            Make the band hold at all these points at once, rather than at each.

        Returns
        -------
        DataFrame of the variables, `estimate`, `se`, `lower` and `upper`.
        """
        return effect(self._fitted, self._fitted.supports, label, at, Bands(alpha, simultaneous))

    def derivative(
        self,
        label: str,
        at: Any = None,
        simultaneous: bool = False,
        *,
        alpha: float = 0.05,
        variable: str | None = None,
    ) -> pd.DataFrame:
        """The slope of the linear predictor along a column, or of one term along its variable.

        A column's slope is per unit of that column, through every term that reads it. Numbers that it interacts with
        are held at `at` or at their mean, and factors get a curve per level. A surface named by its label needs the
        `variable` to move along. The other arguments and the result are as in `effect`.
        """
        return derivative(self._fitted, label, at, variable, Bands(alpha, simultaneous))

    def difference(
        self,
        label: str,
        first: Any = None,
        second: Any = None,
        at: Any = None,
        simultaneous: bool = False,
        *,
        alpha: float = 0.05,
        group_means: bool = True,
    ) -> pd.DataFrame:
        """The linear predictor at level `first` less that at `second`, along a smooth with a factor `by`.

        Without levels it gives every pair. Other variables that the factor interacts with are held at `at`, or else
        at their mean or commonest level, and the frame shows them. With `group_means=False` only this smooth counts.
        """
        levels = [level for level in (first, second) if level is not None]
        return difference(self._fitted, label, levels, at, group_means, Bands(alpha, simultaneous))

    def contrast(
        self, variable: str, start: Any, end: Any, at: Mapping[str, Any] | None = None, *, alpha: float = 0.05
    ) -> Contrast:
        """The change in the outcome when a column goes from `start` to `end`, through every term that reads it.

        It is a difference, or under a logit or log link a ratio. Variables that the column interacts with are
        held at the values in `at`, or else at their mean or commonest level.
        """
        if not isinstance(at, Mapping | None):
            raise GamError('at= must be a dict of single values, such as {"weight": 70}.')
        return contrast(self._fitted, variable, start, end, at or {}, alpha)

    # Other models of the same data

    def update(self, formula: str | None = None, **changes: Any) -> GamResults:
        """Refit with changes, as in R: `fit.update(". ~ . + s(z)")`, where a dot stands for what was there.

        `changes` are any arguments of `gam` or `fit`, such as `data`, `family` or `method`.
        """
        if self._spec is None:
            raise GamError("update() needs the data, which a saved model does not keep. Call gam() again.")
        return self._model.updated(self._spec, formula, changes)

    def drop1(self) -> pd.DataFrame:
        """Refit without each term that no interaction contains: the df lost, the deviance and AIC, and a test."""
        return drop_each(self._fitted)

    def rank_interactions(self) -> pd.DataFrame:
        """The pairs of variables whose interaction the fit misses, worst first, each with the `term` to add.

        The p-values allow for the shapes tried within a pair, not for the number of pairs.
        """
        return rank_interactions(self._fitted)

    def bootstrap(self, n: int = 200, seed: Any = None) -> Bootstrap:
        """Refit `n` times with random weights. The result has `effect`, `predict`, `params` and `conf_int`."""
        return bootstrap(self._fitted, n, seed)

    # Reports

    def summary(self, alpha: float = 0.05) -> Document:
        """The tables of the fit. Print it, or export it with `as_html()`, `as_latex()`, `to_docx()` and their like."""
        return summarise(self._fitted, alpha)

    def plot(self, terms: str | Collection[str] | None = None, **options: Any) -> Any:
        """Draw each term, or those named, with its band; returns the matplotlib figure.

        Parameters
        ----------
        terms : labels, optional
        **options
            `scale` ("link" or "response"), `residuals`, `rug`, `simultaneous`, `alpha`, `sharey`, `ax`, `ncols`,
            `figsize`, and `pyplot` (False keeps the figure out of pyplot, as a server should).
        """
        return plot_terms(self._fitted, terms, **options)

    def check(self, *, seed: int = 0) -> Check:
        """Diagnostics: print the result for its tables, and call its `plot()` for the residual plots."""
        return check_model(self._fitted, seed=seed)

    def concurvity(self, full: bool = True) -> pd.DataFrame:
        """How far the other terms can imitate each one, from 0 to 1: all of them together, or pair by pair."""
        return concurvity(self._fitted, full)

    def report(self, path: str | PathLike[str], alpha: float = 0.05) -> None:
        """Write one self-contained HTML page: tables, plots, diagnostics and a methods paragraph."""
        write_report(self._fitted, path, alpha)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit, without its rows, to a file of JSON and arrays that `gamformula.load` reads."""
        save(self._fitted, path)

    # For users' own calculations

    @property
    def coefficients(self) -> pd.Series:
        """Every coefficient: the parametric ones that are not aliased, then each smooth's."""
        return self._coefficients.all()

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of `coefficients`."""
        return self._coefficients.covariance()

    def prediction_matrix(self, data: Any = None, *, sparse: bool = False) -> pd.DataFrame | csr_array:
        """The matrix whose product with `coefficients` is the linear predictor, less any offset.

        With `sparse` it is SciPy's `csr_array`, for random effects of many levels.
        """
        points = points_for(self._fitted, data, self._fitted.terms, None, offsets=False)
        return self._coefficients.sparse_matrix(points) if sparse else self._coefficients.matrix(points)

    def posterior(self, n: int = 1000, data: Any = None, type: str = "response", *, seed: Any = None) -> pd.DataFrame:
        """`n` draws, one per column: of `coefficients`, or with `data` of the predictions there."""
        prediction.check_type(type, ("response", "link"))
        if data is None:
            return self._coefficients.draws(n, seed)
        points = points_for(self._fitted, data, self._fitted.terms, None)
        eta = self._coefficients.link_draws(points, n, seed)
        return pd.DataFrame(points.filled(self.family.link.inverse(eta) if type == "response" else eta), points.index)


@dataclass(frozen=True)
class SavedModel:
    """What is left of a model without its data: the names that statsmodels' tables look for."""

    formula: str
    endog_names: str
    exog_names: list[str]


def load(path: str | PathLike[str], *, context: Mapping[str, Any] | None = None) -> GamResults:
    """Read a model written by `GamResults.save`. No code in the file is ever run.

    Parameters
    ----------
    path : str or Path
    context : dict, optional
        The functions that the formula calls, as given to `gam`. Constants are in the file.

    Returns
    -------
    Results that predict, summarise and plot as the original did. What needs the rows raises a `GamError`.

    Raises
    ------
    GamError
        If the file is cut short, damaged, not a model or of a newer format, or if a function is not given.
    """
    fitted = read(path, context)
    return GamResults(fitted, SavedModel(fitted.formula, fitted.response, list(fitted.names)))
