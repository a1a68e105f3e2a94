"""The linear algebra of penalised least squares."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gamformula.arrays import Array


class Inverse(NamedTuple):
    matrix: Array
    log_determinant: float  # of the matrix that was inverted


def invert(gram: Array, penalty: Array) -> Inverse:
    """Invert G + diag(penalty). Raises LinAlgError unless that is positive definite."""
    if not len(gram):
        return Inverse(gram, 0.0)
    hessian = gram.copy()
    hessian.flat[:: len(gram) + 1] += penalty
    root, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    log_determinant = 2 * np.log(root.diagonal()).sum()
    half = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    return Inverse(half.T @ half, float(log_determinant))


def paired_traces(first: Array, second: Array, diagonals: Array) -> Array:
    """tr(P_j A P_k B) for symmetric A and B, and every pair of diagonal matrices given as columns."""
    return diagonals.T @ ((first * second) @ diagonals)


def newton_step(gradient: Array, hessian: Array) -> Array:
    """A descent step: Newton's, with negative curvature reflected."""
    scales = np.maximum(np.abs(hessian.diagonal()), 1e-3 * np.abs(gradient) + 1e-300) ** -0.5
    values, vectors = np.linalg.eigh(hessian * scales * scales[:, None])
    return -scales * (vectors @ (vectors.T @ (scales * gradient) / np.maximum(np.abs(values), 1e-7)))
