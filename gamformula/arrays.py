"""The array type used in annotations, and one solver that several layers need."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

# Not NDArray, which from NumPy 2.5 is an alias that loading a model could not check a value against.
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]


def least_squares(gram: Array, sums: Array) -> Array:
    """Solve normal equations that may be singular, whatever the sizes of their columns."""
    if len(gram) <= 1:
        return sums / (gram[0, 0] if gram.size and gram[0, 0] > 0 else np.inf)
    scales = np.maximum(gram.diagonal(), 1e-300) ** -0.5
    values, vectors, _ = lapack.dsyevd(gram * scales * scales[:, None])
    vectors *= scales[:, None]
    return (vectors / np.where(values > 1e-12 * values[-1], values, np.inf)) @ (vectors.T @ sums)
