"""The bootstrap, by random weights (Rubin 1981): it suits every family, and never loses a rare level.

Where there are clusters, PSUs or series, it resamples those.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.model_data import CLUSTER, SERIES, WEIGHTS, ModelData
from gamformula.data.survey import Strata
from gamformula.errors import ConvergenceWarning, ExtrapolationWarning, GamError, ignoring
from gamformula.inference import prediction
from gamformula.inference.coefficients import Coefficients
from gamformula.inference.covariance.design_smoothness import solve_under_design
from gamformula.inference.estimands.bands import Bands
from gamformula.inference.estimands.effects import effect
from gamformula.inference.model import FittedModel, StoredStatistics, check_alpha
from gamformula.inference.points import points_for
from gamformula.inference.training import fit_model, training_of
from gamformula.linalg.sparse import factorise_sparse
from gamformula.progress import showing_progress

_ABSENT = 1e-6  # the weight of a cluster that was not drawn. Zero would lose any level that it alone has
_FEWEST_SERIES = 10  # with which 95% intervals of a mean already cover only 90%


class Bootstrap:
    """Refits of a model, from `bootstrap()`. Intervals are percentiles of the refits."""

    def __init__(self, model: FittedModel, refits: list[FittedModel]) -> None:
        self._model = model
        self._refits = refits

    def __len__(self) -> int:
        return len(self._refits)

    def __repr__(self) -> str:
        return f"<Bootstrap: {len(self)} refits of {self._model.formula}>"

    @property
    def params(self) -> pd.DataFrame:
        """The parametric coefficients, one row per refit."""
        return pd.DataFrame([Coefficients(refit).params() for refit in self._refits])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for the parametric coefficients, in columns 0 and 1."""
        check_alpha(alpha)
        return self.params.quantile([alpha / 2, 1 - alpha / 2]).T.set_axis([0, 1], axis=1)

    def effect(self, label: str, at: Any = None, simultaneous: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """As the fit's own `effect`, with the bootstrap's standard errors and band."""

        def effect_of(model: FittedModel) -> pd.DataFrame:
            return effect(model, self._model.supports, label, at, Bands(alpha))

        frame = effect_of(self._model)
        draws = self._draws(lambda refit: effect_of(refit)["estimate"])
        return frame.assign(**_bands(frame["estimate"].to_numpy(), draws, alpha, simultaneous))

    def predict(
        self, data: Any = None, type: str = "response", *, alpha: float = 0.05, offset: Any = None
    ) -> pd.DataFrame:
        """Predictions, as `estimate`, `se`, `lower` and `upper`."""
        prediction.check_type(type, ("response", "link"))
        check_alpha(alpha)
        points = points_for(self._model, data, self._model.terms, offset)

        def predict(model: FittedModel) -> Array:
            eta = prediction.linear_predictor(model, points, (), errors=False)[0]
            return model.family.link.inverse(eta) if type == "response" else eta

        estimate = predict(self._model)
        columns = {"estimate": estimate} | _bands(estimate, self._draws(predict), alpha, simultaneous=False)
        return pd.DataFrame({name: points.filled(values) for name, values in columns.items()}, points.index)

    def _draws(self, compute: Callable[[FittedModel], Any]) -> Array:
        with ignoring(ExtrapolationWarning):  # the fit itself has warned
            return np.array([compute(refit) for refit in self._refits])


def bootstrap(model: FittedModel, count: int, seed: Any) -> Bootstrap:
    training = training_of(model, "bootstrap()")
    if not isinstance(count, Integral) or count < 2:
        raise GamError(f"The number of refits must be a whole number, 2 or more, not {count!r}.")
    generator = np.random.default_rng(seed)
    if model.cov_type == "HAC":
        raise GamError('The bootstrap takes rows to be independent, which cov_type="HAC" says they are not.')
    spec, data, noise = training.spec, training.data, training.solution.noise
    if noise.dependence and model.n_clusters is None:
        raise GamError(
            f"The bootstrap takes rows to be independent, and {next(iter(noise.dependence))} found that they are not. "
            'Name their groups in cov_type="cluster", or model the dependence.'
        )
    spec = spec if noise else replace(spec, noise="independent")  # or it would find that of the random weights
    spec = spec if spec.survey is None else solve_under_design(spec, data)[0]
    # Random weights double the noise that the choice of smoothness sees, so let each df count twice.
    spec = replace(spec, gamma=2 * spec.gamma, cov_type="nonrobust")
    strata, units = _units(model, data)
    refits = []
    with showing_progress("Bootstrapping"):
        for _ in range(count):
            if strata is None:
                multipliers = generator.exponential(size=model.nobs)
            else:
                multipliers = _resampled(strata, generator)[units]
            refit = fit_model(spec, data.with_column(WEIGHTS, training.weights * multipliers))
            if refit.converged:
                coefficients = refit.coefficients + _from_other_groups(model, refit, generator)
                refits.append(replace(refit, coefficients=coefficients, statistics=StoredStatistics()))  # without rows
    if len(refits) < 2:
        raise GamError(
            "The refits did not converge, so there is no bootstrap. Raise max_cycles, or simplify the model."
        )
    if len(refits) < count:
        message = f"{count - len(refits)} of the {count} refits did not converge, and are left out."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return Bootstrap(model, refits)


def _units(model: FittedModel, data: ModelData) -> tuple[Strata | None, Array | None]:
    """What is resampled, and which of those each row is in. None stands for the rows themselves."""
    if model.correlation is None:
        strata = data.strata if model.n_clusters is None else Strata.single(model.n_clusters)
        return strata, data.columns.get(CLUSTER)
    series, codes = np.unique(data.columns[SERIES], return_inverse=True)
    if len(series) < _FEWEST_SERIES:
        raise GamError(
            f"With correlated errors the bootstrap resamples whole series, and needs {_FEWEST_SERIES} of them, not "
            f"{len(series)}. Use posterior() for draws."
        )
    return Strata.single(len(series)), codes


def _from_other_groups(model: FittedModel, refit: FittedModel, generator: np.random.Generator) -> Array | float:
    """Weights move the rows, but not the random effects behind them. So draw new means u for those, which add RSu."""
    original, solution = (training_of(each, "bootstrap()").solution for each in (model, refit))
    is_random, places = _random_coefficients(model), _random_coefficients(refit)
    if not is_random.any():
        return 0.0
    noise = generator.normal(0, np.sqrt(original.scale), (np.count_nonzero(is_random), 1))
    means = np.zeros(len(places))
    means[places] = factorise_sparse(original.penalty.among(is_random).matrix).correlate(noise)[:, 0]
    return solution.operator @ solution.penalty.times(means)


def _random_coefficients(model: FittedModel) -> Array:
    marks = np.zeros(len(model.coefficients), bool)
    for term in model.random_effects:
        marks[term.coefficients] = True
    return marks & training_of(model, "bootstrap()").solution.penalty.penalised


def _resampled(strata: Strata, generator: np.random.Generator) -> Array:
    """Each PSU's multiplier in the rescaled bootstrap (Rao, Wu and Yue 1992), which draws n - 1 of a stratum's n."""
    n_drawn, of_psu = strata.n_drawn, strata.of_psu
    drawn_strata = np.repeat(np.arange(len(n_drawn)), n_drawn - 1)
    starts = np.cumsum(n_drawn) - n_drawn
    counts = np.bincount(starts[drawn_strata] + generator.integers(n_drawn[drawn_strata]), minlength=n_drawn.sum())
    places = starts[of_psu] + pd.Series(of_psu).groupby(of_psu).cumcount().to_numpy()  # the rest are outside the domain
    spread = np.sqrt(1 - strata.fractions)[of_psu]
    return np.maximum(1 + spread * (counts[places] * strata.replication[of_psu] - 1), _ABSENT)


def _bands(estimate: Array, draws: Array, alpha: float, simultaneous: bool) -> dict[str, Array]:
    se = draws.std(axis=0, ddof=1)
    lower, upper = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    if simultaneous:
        varying = se > 0  # a separated level's is NaN
        largest = (np.abs(draws - estimate)[:, varying] / se[varying]).max(axis=1, initial=0)
        half = se * np.quantile(largest, 1 - alpha)
        lower, upper = np.minimum(lower, estimate - half), np.maximum(upper, estimate + half)
    return {"se": se, "lower": lower, "upper": upper}
