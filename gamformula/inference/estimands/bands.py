"""Pointwise and simultaneous bands for an estimand, as a tidy frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.model import FittedModel
from gamformula.linalg.roots import covariance_root

RESULTS = ["estimate", "se", "lower", "upper"]
_DRAWS = 10_000  # gives a simultaneous band's multiple to about 0.5%
_BATCH = 1000  # draws at once, which bounds the memory
_NEGLIGIBLE = 1e-6  # a direction's share of the points' variance; most have less, and would only cost draws


@dataclass(frozen=True)
class Bands:
    alpha: float = 0.05
    simultaneous: bool = False

    def around(self, model: FittedModel, estimand: Estimand) -> pd.DataFrame:
        """The `RESULTS` for each quantity."""
        estimate, se = estimand.finite(model)
        critical = model.critical_value(self.alpha, estimand.df(model, se))
        if self.simultaneous and (se > 0).any():
            critical = np.maximum(critical, _simultaneous(model, estimand, se, self.alpha))
        columns = estimate, se, estimate - critical * se, estimate + critical * se
        return pd.DataFrame(dict(zip(RESULTS, columns, strict=True)))


def tidy(points: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The points beside their results. A variable that is itself called "estimate" or "se" gets an underscore."""
    points = points.rename(columns=lambda name: f"{name}_" if name in results else name)
    return pd.concat([points, results], axis=1)


def _simultaneous(model: FittedModel, estimand: Estimand, se: Array, alpha: float) -> float:
    """The quantile of the largest standardised error over the points, from a fixed set of draws."""
    used, jacobian = estimand.dense_jacobian()
    root = jacobian[se > 0] / se[se > 0, None] @ covariance_root(model.covariance[np.ix_(used, used)])
    sizes, axes = np.linalg.eigh(root.T @ root)
    root = root @ axes[:, sizes > _NEGLIGIBLE * len(root)]
    generator = np.random.default_rng(0)
    batches = (generator.standard_normal((root.shape[1], _BATCH)) for _ in range(_DRAWS // _BATCH))
    largest = np.concatenate([np.abs(root @ draws).max(axis=0) for draws in batches])
    if (df := model.denominator_df) is not None:
        largest /= np.sqrt(generator.chisquare(df, _DRAWS) / df)
    return float(np.quantile(largest, 1 - alpha))
