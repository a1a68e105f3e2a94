"""The deviance and the scale."""

from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Chunk, Rows
from gamformula.families import Family
from gamformula.families.exponential import ExponentialFamily
from gamformula.inference.training import Training


class Misfit(NamedTuple):
    deviance: float
    pearson: float
    skew: float  # Fletcher's (2012) mean of V'(y - mu) / V

    @classmethod
    def of(cls, training: Training, family: Family, eta: Array) -> "Misfit":
        def add_up(chunk: Chunk) -> list[float]:
            y, weights, mu = chunk.columns["y"], chunk.columns["weights"], family.link.inverse(chunk.columns["eta"])
            pearson = (weights * (y - mu) ** 2 / family.variance(mu)).sum()
            if family.linear:
                return [pearson, pearson, 0.0]
            skewed = isinstance(family, ExponentialFamily) and not family.known_scale
            skew = (family.variance_growth(mu) * (y - mu)).sum() if skewed else 0.0  # type: ignore[attr-defined]
            return [family.reported_deviance(y, mu, weights).sum(), pearson, skew / training.n_rows]

        columns = {"y": training.response.y, "weights": training.response.weights, "eta": eta}
        return cls(*map(float, Rows([], columns, training.n_rows).total(add_up)))

    def scale(self, df_resid: float, fletcher: bool) -> float:
        if df_resid < 1e-6:
            return np.nan
        return self.pearson / df_resid / (1 + max(self.skew, -0.9) * fletcher)


def null_deviance(training: Training, family: Family, intercept: bool) -> float:
    """The deviance of a constant plus any offset; with no intercept, of the offset alone."""
    y, weights = training.response.y, training.response.weights
    offset = np.zeros(len(y)) if training.offset is None else training.offset
    mu = np.full(len(y), np.average(y, weights=weights))
    with np.errstate(all="ignore"):
        if not intercept:
            mu = family.link.inverse(offset)
        elif training.offset is not None or family.name == "scat":  # elsewhere the best constant is the mean
            mu = family.link.inverse(offset + _best_level(family, y, weights, offset))
        return float(family.reported_deviance(y, mu, weights).sum())


def _best_level(family: Family, y: Array, weights: Array, offset: Array) -> float:
    mean = family.start(np.array([np.average(y, weights=weights)]), np.array([weights.sum()]))
    level, step, best = float(family.link(mean)[0] - offset.mean()), 0.0, np.inf
    for _ in range(200):
        deviance, score, information = family.working(y, offset + level + step, weights)
        if deviance < best:
            level, step, gain, best = level + step, score.sum() / information.sum(), best - deviance, deviance
            if gain < 1e-13 * deviance:
                break
        elif abs(step) < 1e-12 * (1 + abs(level)):
            break
        else:
            step /= 2
    return level
