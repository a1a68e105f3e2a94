"""The finest pattern that a fit leaves in its residuals, along each smooth's variables."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.rows import Chunk, Source

_FEWEST_CELLS = 32  # any basis can follow a pattern coarser than this


class Grid(NamedTuple):
    """Cells along a smooth's variables, with its `by`."""

    edges: Mapping[str, Array]
    by: str | None
    level: int | None
    significant: float  # the z-score that counts as a pattern


def cell_totals(rows: Source, residuals: Callable[[Chunk], Array], grids: Sequence[Grid]) -> list[Array]:
    """For each grid, the residuals' sums and their sums of squares, as (2, cells along each axis)."""

    def add_up(chunk: Chunk) -> list[Array]:
        scores, totals = residuals(chunk), []
        shared = _with_squares(scores)
        for edges, by, level, _ in grids:
            parts, shape = shared, [len(cuts) + 1 for cuts in edges.values()]
            if by is not None:
                parts = _with_squares(scores * (chunk.columns[by] if level is None else chunk.columns[by] == level))
            totals.append(chunk.cell_sums(chunk.cells(edges), parts, prod(shape)).reshape(2, *shape))
        return totals

    return rows.total(add_up) if grids else []


def finest_patterns(totals: Sequence[Array], grids: Sequence[Grid]) -> list[int]:
    """For each grid, how many cells it takes to show the finest pattern left in the residuals, or 0 for none."""
    finest = np.zeros(len(grids), int)
    for shape in {total.shape for total in totals}:  # grids of one shape are judged together
        alike = [index for index, total in enumerate(totals) if total.shape == shape]
        thresholds = np.array([grids[index].significant for index in alike])
        finest[alike] = _finest_patterns(np.array([totals[index] for index in alike]), thresholds)
    return finest.tolist()


def _with_squares(values: Array) -> Array:
    both = np.array([values, values])
    both[1] *= values
    return both


def _finest_patterns(totals: Array, significant: Array) -> Array:
    """From (grids, sums and sums of squares, cells along each axis).

    A pattern that the basis cannot resolve makes neighbouring cells' sums agree once cells are small enough, and
    disagree when they are twice the size. Smooth misfit, which a larger basis would not cure, agrees at both.
    """
    finest, (correlation, significance) = np.zeros(len(totals), int), _neighbour_agreement(totals)
    while (cells := totals[0, 0].size) >= _FEWEST_CELLS and min(totals.shape[2:]) >= 8:
        totals = _halved(totals)
        coarser, coarser_significance = _neighbour_agreement(totals)
        finest = np.maximum(finest, cells * ((significance > significant) & (coarser < 0.6 * correlation)))
        correlation, significance = coarser, coarser_significance
    return finest


def _neighbour_agreement(totals: Array) -> tuple[Array, Array]:
    """The correlation of neighbouring cells' standardised sums, and its z-score, which needs no equal variances."""
    scores = totals[:, 0] / np.sqrt(totals[:, 1] + 1e-300)
    # Skewed residuals, as of rare events, give most cells the same sign. That is no pattern.
    axes, is_occupied = tuple(range(1, scores.ndim)), totals[:, 1] > 0
    scores -= is_occupied * scores.sum(axes, keepdims=True) / np.maximum(is_occupied.sum(axes, keepdims=True), 1)
    views, flat = [scores.swapaxes(axis, 1) for axis in range(1, scores.ndim)], scores.reshape(len(scores), -1)
    products = np.concatenate([(view[:, 1:] * view[:, :-1]).reshape(len(view), -1) for view in views], axis=1)
    total = products.sum(axis=1)
    return total / (len(views) * np.vecdot(flat, flat) + 1e-300), total / (
        np.vecdot(products, products) + 1e-300
    ) ** 0.5


def _halved(totals: Array) -> Array:
    for axis in range(2, totals.ndim):
        totals = np.add.reduceat(totals, np.arange(0, totals.shape[axis], 2), axis)
    return totals
