"""Whether an automatic term's basis limits its fit."""

from collections.abc import Mapping

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Chunk, Columns, Rows

_SIGNIFICANT = 3.5  # standard deviations; a false alarm costs only time


def finest_pattern(columns: Columns, edges: Mapping[str, Array], scores: Array) -> int:
    """How many cells it takes to show the finest pattern left in the rows' scores, or 0 if there is none.

    A pattern that the basis cannot resolve makes neighbouring cells' sums agree once cells are small enough,
    and disagree when they are twice the size. Smooth misfit, which a larger basis would not cure, agrees at both.
    """
    shape = [len(cuts) + 1 for cuts in edges.values()]

    def add_up(chunk: Chunk) -> list[Array]:
        cells, values = chunk.cells(edges), chunk.columns["~scores"]
        return [np.bincount(cells, part, np.prod(shape)).reshape(shape) for part in (values, values * values)]

    sums, squares = Rows([], {key: columns[key] for key in edges} | {"~scores": scores}, len(scores)).total(add_up)
    correlation, significance = _neighbour_agreement(sums, squares)
    while min(sums.shape) >= 8:
        cells, sums, squares = sums.size, _halved(sums), _halved(squares)
        coarser, coarser_significance = _neighbour_agreement(sums, squares)
        if significance > _SIGNIFICANT and coarser < 0.6 * correlation:
            return cells
        correlation, significance = coarser, coarser_significance
    return 0


def _neighbour_agreement(sums: Array, squares: Array) -> tuple[float, float]:
    """The correlation of neighbouring cells' standardised sums, and its z-score, which needs no equal variances."""
    scores = sums / np.sqrt(squares + np.finfo(float).tiny)
    views = [np.moveaxis(scores, axis, 0) for axis in range(scores.ndim)]
    products = np.concatenate([(view[1:] * view[:-1]).ravel() for view in views])
    total, tiny = products.sum(), np.finfo(float).tiny
    return total / (scores.ndim * (scores**2).sum() + tiny), total / np.sqrt(products @ products + tiny)


def _halved(cells: Array) -> Array:
    for axis, size in enumerate(cells.shape):
        cells = np.add.reduceat(cells, np.arange(0, size, 2), axis)
    return cells
