"""The variance of the rows' scores, for sandwich estimates of the covariance."""

import numpy as np

from gamformula.bases import Arrow, Chunk, Predictor, Source, Square, Wide
from gamformula.engine.passes import working
from gamformula.errors import GamError
from gamformula.families import Family

GROUPS = "~groups"  # the column of clusters, numbered from 0


def robust_meat(
    predictor: Predictor, rows: Source, family: Family, cov_type: str, n_groups: int, df_resid: float
) -> Square:
    """The variance of B'Wz from the rows' own scores, with statsmodels' small-sample factors."""
    bases, n_rows = list(predictor.bases.values()), rows.n_rows
    if cov_type != "cluster":
        (meat,) = rows.using(bases).total(lambda chunk: [chunk.matrix().gram(working(chunk, family)[1] ** 2)])
        return meat * (n_rows / df_resid if cov_type == "HC1" else 1)
    from scipy import sparse

    if n_groups < 2:
        raise GamError('cov_type="cluster" needs at least two groups.')

    def by_group(chunk: Chunk) -> list[object]:
        entries = working(chunk, family)[1], (chunk.columns[GROUPS], np.arange(chunk.n_rows))
        return [sparse.csr_array(entries, shape=(n_groups, chunk.n_rows)) @ chunk.sparse()]

    (sums,) = rows.using(bases).total(by_group)
    meat = sums.T @ sums * (n_groups / (n_groups - 1) * (n_rows - 1) / df_resid)
    if not isinstance(bases[-1], Wide):
        return meat.toarray()
    size, tail = predictor.n_functions - bases[-1].size, meat.diagonal()
    if meat[size:, size:].count_nonzero() > np.count_nonzero(tail[size:]):
        raise GamError("With this many levels of a random effect, each cluster must lie within one of them.")
    return Arrow.symmetric(meat[:size, :size].toarray(), meat[size:, :size].toarray(), tail[size:])
