"""The array type used in annotations, and one solver that several layers need."""

from typing import Any

import numpy as np

# Not NDArray, which from NumPy 2.5 is an alias that loading a model could not check a value against.
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]


def least_squares(gram: Array, sums: Array) -> Array:
    """Solve normal equations that may be singular, whatever the sizes of their columns."""
    if len(gram) == 1:
        return sums / (gram[0, 0] if gram[0, 0] > 0 else np.inf)
    scales = np.maximum(gram.diagonal(), 1e-300) ** -0.5
    return (np.linalg.lstsq(gram * scales * scales[:, None], (sums.T * scales).T, 1e-12)[0].T * scales).T
