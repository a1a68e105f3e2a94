"""Normal draws with a given covariance, which may be singular."""

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg.arrow import Arrow, Square
from gamformula.linalg.decompositions import least_squares, scaled_eigh
from gamformula.linalg.sparse import factorise_sparse
from gamformula.linalg.tails import Implicit, diagonal_matrix

_RIDGE = 1e-10  # of each variance, so that a singular tail has a factor
_ROUNDING = 1e-13  # of the largest eigenvalue


def covariance_root(covariance: Array) -> Array:
    """A matrix A with AA' = `covariance`."""
    values, vectors, roots = scaled_eigh(covariance)
    roots = np.where(covariance.diagonal() > 0, roots, 0)
    # The symmetric root does not depend on the eigenvectors' signs, so a seed gives the same draws on any machine.
    return roots[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def correlated(covariance: Square, noise: Array) -> Array:
    """A times the noise, for some A with AA' = `covariance`.

    An Arrow's tail is drawn given its head. That has the covariance T + UCU', with T sparse or the inverse of a sparse
    matrix. If y has the covariance T and U'T^-1 U = I, then y + U (sqrt(I + C) - I) U'T^-1 y has this one.
    """
    if not isinstance(covariance, Arrow):
        return covariance_root(covariance) @ noise
    size, tail = len(covariance.head), covariance.tail
    head = covariance_root(covariance.head) @ noise[:size]
    regression = least_squares(covariance.head, np.eye(size)) @ covariance.top
    left, right = np.hstack([covariance.left, -covariance.side]), np.hstack([covariance.right, regression.T])
    if isinstance(tail, Implicit):
        scales = np.sqrt(tail.row_factors * tail.column_factors)[:, None]
        draws = scales * tail.precision.factor.correlate(noise[size:])
        solved = tail.precision.matrix @ (left / scales) / scales
    else:
        variances = covariance.tail_diagonal
        ridged = (tail + tail.T) / 2 + diagonal_matrix(
            _RIDGE * np.where(variances > 0, variances, np.finfo(float).tiny)
        )
        factor = factorise_sparse(ridged)
        draws, solved = ridged @ factor.correlate(noise[size:]), factor.solve(left)
    values, vectors, roots = scaled_eigh(left.T @ solved)
    kept = values > _ROUNDING * values.max(initial=0)
    mixes = vectors[:, kept] / np.sqrt(values[kept]) / roots[:, None]
    directions, duals = left @ mixes, solved @ mixes
    middle = (duals.T @ left) @ (right.T @ duals)
    growth, axes = np.linalg.eigh((middle + middle.T) / 2)
    change = (axes * (np.sqrt(np.maximum(1 + growth, 0)) - 1)) @ axes.T
    return np.vstack([head, regression.T @ head + draws + directions @ (change @ (duals.T @ draws))])
