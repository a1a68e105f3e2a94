"""The deviance, the scale and the likelihood, from passes over the fitted rows."""

from typing import NamedTuple

import numpy as np

from gamformula.bases import Chunk, Source, Span
from gamformula.engine.passes import ETA, OFFSET, TRIALS, WEIGHTS, Y, baseline
from gamformula.families import Family, Response
from gamformula.families.exponential import ExponentialFamily


class Misfit(NamedTuple):
    deviance: float
    pearson: float
    skew: float  # Fletcher's (2012) mean of V'(y - mu) / V
    response: Span
    n_proportions: int  # strictly between 0 and 1; counted for binomial families, as is
    n_misclassified: int

    @classmethod
    def of(cls, rows: Source, family: Family) -> "Misfit":
        n_rows = rows.n_rows

        def add_up(chunk: Chunk) -> Misfit:
            y, weights, mu = chunk.columns[Y], chunk.columns[WEIGHTS], family.link.inverse(chunk.columns[ETA])
            residuals = y - mu
            pearson = np.einsum("i,i,i->", weights, residuals, residuals / family.variance(mu))
            misfit = cls(pearson, pearson, 0.0, Span.of(y), 0, 0)
            if family.linear:
                return misfit
            if isinstance(family, ExponentialFamily) and not family.known_scale:
                misfit = misfit._replace(skew=(family.variance_growth(mu) * residuals).sum() / n_rows)
            if family.mean_range == (0, 1):
                counts = (int(np.count_nonzero(flags)) for flags in ((y > 0) & (y < 1), np.abs(residuals) >= 0.5))
                misfit = misfit._replace(n_proportions=next(counts), n_misclassified=next(counts))
            return misfit._replace(deviance=family.reported_deviance(y, mu, weights).sum())

        return cls(*rows.total(add_up))

    def scale(self, df_resid: float, fletcher: bool) -> float:
        if df_resid < 1e-6:
            return np.nan
        return float(self.pearson / df_resid / (1 + max(self.skew, -0.9) * fletcher))


def response_means(rows: Source) -> tuple[float, float, float]:
    """The weighted mean response, the total weight, and the mean offset."""

    def add_up(chunk: Chunk) -> list[float]:
        y, weights = chunk.columns[Y], chunk.columns[WEIGHTS]
        offset = chunk.columns[OFFSET].sum() if OFFSET in chunk.columns else 0
        return [np.einsum("i,i->", y, weights), weights.sum(), offset]

    total, weight, offset = rows.total(add_up)
    return total / weight, weight, offset / rows.n_rows


def log_likelihood(rows: Source, family: Family, scale: float) -> float:
    def add_up(chunk: Chunk) -> list[float]:
        response = Response(chunk.columns[Y], chunk.columns[WEIGHTS], chunk.columns.get(TRIALS))
        with np.errstate(all="ignore"):
            return [family.loglik(response, family.link.inverse(chunk.columns[ETA]), scale)]

    return np.inf if scale == 0 else float(rows.total(add_up)[0])


def unexplained_variance(rows: Source, family: Family, mean: float) -> float:
    """The variance of the weighted residuals over that of the weighted response."""

    def add_up(chunk: Chunk) -> list[object]:
        y, fitted = chunk.columns[Y], family.link.inverse(chunk.columns[ETA])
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
    for _ in range(200):
        deviance, score, information = totals(level + step)
        if deviance < best and information > 0:
            level, step, best = level + step, score / information, deviance
            if step * score < 1e-13 * deviance:
                break
        elif abs(step) < 1e-12 * (1 + abs(level)):
            break
        else:
            step /= 2
    return level
