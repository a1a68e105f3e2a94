"""How well a model fits: the null deviance, the likelihood and R-squared, from passes over the fitted rows."""

import numpy as np

from gamformula.data.model_data import ETA, TRIALS, WEIGHTS, Y
from gamformula.families import Family, Response
from gamformula.inference.corrected_df import model_df
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.model import FittedModel, Goodness
from gamformula.rows import Chunk, Source
from gamformula.solver.independent_rows import baseline
from gamformula.solver.residuals import response_means

_LEAST_DF = 1e-6  # a residual df below which the model is saturated, but for rounding
_MOST_STEPS = 200  # in the search for the best constant, counting the halved ones
_TOLERANCE = 1e-13  # of that search, near the precision of a sum of deviances


def goodness_of_fit(model: FittedModel, covariance: Covariance) -> Goodness:
    solution, family = covariance.solution, model.family
    rows = solution.rows
    mean, weight, _ = response_means(rows)
    if not solution.mgcv_conventions and solution.constant is None:  # as in glm, from zero
        level = 0.0
    elif model.has_offset or not family.has_mean_as_best_constant:
        level = best_level(rows, family, solution.shift)
    else:
        level = None  # the best constant is the mean
    errors = solution.errors
    deviance = model.deviance if errors is None else errors.deviance
    scale = family.loglik_scale(deviance, model.nobs, weight, solution.likelihood_scale, solution.mgcv_conventions)
    llf = log_likelihood(rows, family, scale)
    if errors is not None and scale > 0:  # a working correlation has no likelihood
        llf += (model.deviance - deviance) / (2 * scale) + errors.log_determinant if family.is_normal else np.nan
    adjustment = (model.nobs - 1) / model.df_resid if model.df_resid > _LEAST_DF and model.is_linear else np.nan
    return Goodness(
        null_deviance=null_deviance(rows, family, mean, level),
        llf=llf,
        df_model=model_df(model, covariance) + family.n_extra + (0 if errors is None else len(errors.scale_slopes)),
        rsquared_adj=1 - unexplained_variance(rows, family, mean) * adjustment,
    )


def log_likelihood(rows: Source, family: Family, scale: float) -> float:
    def add_up(chunk: Chunk) -> list[float]:
        response = Response(chunk.columns[Y], chunk.columns[WEIGHTS], chunk.columns.get(TRIALS))
        with np.errstate(all="ignore"):
            return [family.loglik(response, family.link.inverse(chunk.columns[ETA]), scale)]

    return np.inf if scale == 0 else float(rows.total(add_up)[0])


def unexplained_variance(rows: Source, family: Family, mean: float) -> float:
    """The variance of the weighted residuals over that of the weighted response."""

    def add_up(chunk: Chunk) -> list[object]:
        y = chunk.columns[Y]
        fitted = family.link.inverse(chunk.columns[ETA])
        residuals = np.sqrt(chunk.columns[WEIGHTS]) * np.array([y - fitted, y - mean])
        return [residuals.sum(axis=1), (residuals**2).sum(axis=1)]

    sums, squares = rows.total(add_up)
    left, total = squares - sums**2 / rows.n_rows
    return float(left / total) if total > 0 else np.nan


def null_deviance(rows: Source, family: Family, mean: float, level: float | None) -> float:
    """The deviance of the constant `mean` or, where a `level` is given, of that linear predictor plus any offset."""

    def add_up(chunk: Chunk) -> list[float]:
        zeros = np.zeros(chunk.n_rows)
        with np.errstate(all="ignore"):
            mu = zeros + mean if level is None else family.link.inverse(zeros + baseline(chunk, level))
            return [family.reported_deviance(chunk.columns[Y], mu, chunk.columns[WEIGHTS]).sum()]

    return float(rows.total(add_up)[0])


def best_level(rows: Source, family: Family, level: float) -> float:
    """The constant that fits best beside the offset, by Fisher scoring from `level`."""

    def totals(level: float) -> list[float]:
        def add_up(chunk: Chunk) -> list[float]:
            eta = np.zeros(chunk.n_rows) + baseline(chunk, level)
            deviance, score, information = family.working(chunk.columns[Y], eta, chunk.columns[WEIGHTS])
            return [deviance, score.sum(), information.sum()]

        return rows.total(add_up)

    step, best = 0.0, np.inf
    for _ in range(_MOST_STEPS):
        deviance, score, information = totals(level + step)
        if deviance < best and information > 0:
            level = level + step
            step = score / information
            best = deviance
            if step * score < _TOLERANCE * deviance:
                break
        elif abs(step) < _TOLERANCE * (1 + abs(level)):
            break
        else:
            step /= 2
    return level
