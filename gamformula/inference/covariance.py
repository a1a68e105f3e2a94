"""The covariance of the coefficients, from the linear operator of the fit: coefficients = R X'Wz."""

from collections.abc import Sequence

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Chunk, Predictor
from gamformula.errors import GamError
from gamformula.inference.training import Training

_ROUGH_SHARE = 1.0


def smoothing_bias(
    operator: Array, influence: Array, penalty: Array, local: Sequence[slice], coefficients: Array, scale: float
) -> Array:
    """The allowance for what smoothing removes from the true functions.

    For penalised terms it is the Bayesian one, R S R' (Nychka 1988). A local smoother has no prior, so it is given
    the square of its estimated bias, what smoothing the fit once more would remove, and that estimate's variance.
    """
    joint = operator[:, : len(penalty)]
    bias = scale * (joint * penalty) @ joint.T
    for block in local:
        removed = -influence[:, block]
        removed[block] += np.eye(block.stop - block.start)
        estimate = removed @ coefficients[block]
        variance = scale * influence[block] @ operator[block].T
        bias += np.outer(estimate, estimate) + _ROUGH_SHARE * removed @ variance @ removed.T
    return bias


def robust_meat(
    predictor: Predictor, training: Training, scores: Array, cov_type: str, groups: Array | None, df_resid: float
) -> Array:
    """The variance of B'Wz from the rows' own scores, with statsmodels' small-sample factors."""
    n_rows = training.n_rows
    if groups is None:
        rows = predictor.rows(training.columns | {"~scores": scores}, n_rows)
        meat = rows.total(lambda chunk: [chunk.matrix().gram(chunk.columns["~scores"] ** 2)])[0]
        return meat * (n_rows / df_resid if cov_type == "HC1" else 1)
    from scipy import sparse

    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise GamError('cov_type="cluster" needs at least two groups.')

    def by_group(chunk: Chunk) -> list[object]:
        entries = chunk.columns["~scores"], (chunk.columns["~groups"], np.arange(chunk.n_rows))
        return [sparse.csr_array(entries, shape=(n_groups, chunk.n_rows)) @ chunk.sparse()]

    sums = predictor.rows(training.columns | {"~scores": scores, "~groups": groups}, n_rows).total(by_group)[0]
    return (sums.T @ sums).toarray() * n_groups / (n_groups - 1) * (n_rows - 1) / df_resid
