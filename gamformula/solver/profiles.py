"""The criterion along the whole range of one smoothing parameter, which shows the minima that a search has missed.

Multiplying one penalty P by f adds (f - 1) P to H = X'WX + S. Let P^(1/2) H^-1 P^(1/2) = U diag(e) U', with
B = H^-1 P^(1/2) U and g = 1 + (f - 1) e. Then the inverse becomes H^-1 - B diag((f - 1) / g) B' (Woodbury's identity),
and the determinant is multiplied by the product of g. So one eigendecomposition refits the model for every f.
"""

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.penalty import Penalty

_RIPPLE = 1e-3  # in log-likelihood: a dip no deeper than this can be rounding error on a plateau


def profile(
    criterion: Criterion, working: WorkingModel, penalty: Penalty, inverse: Square, part: Array, factors: Array
) -> Array:
    """The criterion, up to a constant, with this diagonal `part` of the penalty times each factor.

    The weights are held, and must be Fisher's. `inverse` is that of X'WX + S.
    """
    at = np.flatnonzero(part)
    basis, growth = _update(inverse, part, factors)
    gains = (factors[:, None] - 1) / growth
    coefficients = inverse @ working.sums
    sums = working.sums @ basis
    deviance = working.deviance(coefficients) + coefficients @ penalty.times(coefficients) + gains @ sums**2
    new_penalty = np.maximum(penalty.times(np.ones(len(part))) - part, 0)[at] + factors[:, None] * part[at]
    if criterion.method == "ML":
        growth = _update(penalty.factorise(working.hessian, penalised_only=True).inverse, part, factors)[1]
    if criterion.method != "GCV":
        return (
            criterion.deviance_term(np.maximum(deviance, working.floor)) + np.log(growth / new_penalty).sum(axis=1) / 2
        )
    refits = coefficients - (gains * sums) @ basis.T
    deviance -= (refits[:, at] ** 2 * new_penalty).sum(axis=1)
    refits[:, at] = 0
    deviance -= [refit @ penalty.times(refit) for refit in refits]
    edf = len(part) - penalty.trace_with(inverse) - gains @ (basis * (working.hessian @ basis)).sum(axis=0)
    if criterion.scale_df is None:  # UBRE
        return deviance / 2 + criterion.gamma * edf
    spare = np.maximum(criterion.n_rows - criterion.gamma * edf, np.finfo(float).tiny)
    return criterion.n_rows * (np.log(np.maximum(deviance, working.floor)) / 2 - np.log(spare))


def lowest_beyond_a_rise(values: Array) -> int:
    """The position of the least value that lies past a higher one, or 0 if there is none.

    Of a plateau it is the near edge, since a search that starts far along one finds no slope to follow.
    """
    beyond = values < np.maximum.accumulate(values) - _RIPPLE
    lowest = values.min(where=beyond, initial=np.inf)
    return int((beyond & (values <= lowest + _RIPPLE)).argmax())


def _update(inverse: Square, part: Array, factors: Array) -> tuple[Array, Array]:
    """B, and g for each factor."""
    at = np.flatnonzero(part)
    root = np.sqrt(part[at])
    columns = inverse[:, at] * root
    values, vectors = np.linalg.eigh(root[:, None] * columns[at])
    values = values.clip(0, 1)
    return columns @ vectors, 1 - values + factors[:, None] * values
