"""What the residuals of a fit add up to."""

from typing import NamedTuple

import numpy as np

from gamformula.data.model_data import ETA, OFFSET, WEIGHTS, Y
from gamformula.families import Family
from gamformula.families.exponential import ExponentialFamily
from gamformula.rows import Chunk, Source, Span


class ResidualSums(NamedTuple):
    deviance: float
    pearson: float
    skew: float  # Fletcher's (2012) mean of V'(y - mu) / V
    response: Span
    n_proportions: int  # strictly between 0 and 1; counted for binomial families, as is
    n_misclassified: int

    @classmethod
    def of(cls, rows: Source, family: Family) -> ResidualSums:
        n_rows = rows.n_rows

        def add_up(chunk: Chunk) -> ResidualSums:
            y, weights, mu = chunk.columns[Y], chunk.columns[WEIGHTS], family.link.inverse(chunk.columns[ETA])
            residuals = y - mu
            pearson = np.einsum("i,i,i->", weights, residuals, residuals / family.variance(mu))
            sums = cls(pearson, pearson, 0.0, Span.of(y), 0, 0)
            if family.is_least_squares:
                return sums
            if isinstance(family, ExponentialFamily) and not family.known_scale:
                sums = sums._replace(skew=(family.variance_growth(mu) * residuals).sum() / n_rows)
            if family.mean_range == (0, 1):
                counts = (int(np.count_nonzero(flags)) for flags in ((y > 0) & (y < 1), np.abs(residuals) >= 0.5))
                sums = sums._replace(n_proportions=next(counts), n_misclassified=next(counts))
            return sums._replace(deviance=family.reported_deviance(y, mu, weights).sum())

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
