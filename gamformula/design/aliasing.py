"""Finding the functions that others before them already express."""

import numpy as np

from gamformula.arrays import Array


def gram_root(gram: Array) -> Array:
    """A matrix A with A'A = `gram`, without the directions that are only rounding error."""
    sizes = np.sqrt(np.maximum(np.diag(gram), 0))
    scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = values > 1e-13 * values.max(initial=0)
    return (vectors[:, kept] * np.sqrt(values[kept])).T * sizes


def independent(columns: Array, least: Array) -> Array:
    """Mark each column that differs by more than `least` from every combination of the marked ones before it."""
    if len(columns) >= columns.shape[1] and (np.abs(np.diag(np.linalg.qr(columns, "r"))) > least).all():
        return np.ones(columns.shape[1], bool)
    kept, found, rank = np.zeros(columns.shape[1], bool), np.empty(columns.T.shape), 0
    for index, column in enumerate(columns.T):
        for _ in range(2):  # the second pass restores the orthogonality that the first loses
            column = column - found[:rank].T @ (found[:rank] @ column)
        if (size := np.linalg.norm(column)) > least[index]:
            kept[index], found[rank], rank = True, column / size, rank + 1
    return kept
