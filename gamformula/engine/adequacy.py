"""Whether an automatic term's basis limits its fit."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Chunk, Source
from gamformula.engine.passes import working
from gamformula.families import Family

_FEWEST_CELLS = 32  # any basis can follow a pattern coarser than this


class Grid(NamedTuple):
    """Cells along a smooth's variables, with its `by`."""

    edges: Mapping[str, Array]
    by: str | None
    level: int | None
    significant: float  # the z-score that counts as a pattern


def finest_patterns(rows: Source, family: Family, grids: Sequence[Grid]) -> list[int]:
    """For each grid, how many cells it takes to show the finest pattern left in the residuals, or 0 for none."""

    def add_up(chunk: Chunk) -> list[Array]:
        scores, totals = working(chunk, family)[1], []
        shared = _with_squares(scores)
        for edges, by, level, _ in grids:
            parts, shape = shared, [len(cuts) + 1 for cuts in edges.values()]
            if by is not None:
                parts = _with_squares(scores * (chunk.columns[by] if level is None else chunk.columns[by] == level))
            totals.append(chunk.cell_sums(chunk.cells(edges), parts, prod(shape)).reshape(2, *shape))
        return totals

    totals = rows.total(add_up) if grids else []
    return [
        _finest_pattern(sums, squares, grid.significant) for (sums, squares), grid in zip(totals, grids, strict=True)
    ]


def _with_squares(values: Array) -> Array:
    both = np.tile(values, (2, 1))
    both[1] *= values
    return both


def _finest_pattern(sums: Array, squares: Array, significant: float) -> int:
    """A pattern that the basis cannot resolve makes neighbouring cells' sums agree once cells are small enough,
    and disagree when they are twice the size. Smooth misfit, which a larger basis would not cure, agrees at both.
    """
    correlation, significance = _neighbour_agreement(sums, squares)
    while sums.size >= _FEWEST_CELLS and min(sums.shape) >= 8:
        cells, sums, squares = sums.size, _halved(sums), _halved(squares)
        coarser, coarser_significance = _neighbour_agreement(sums, squares)
        if significance > significant and coarser < 0.6 * correlation:
            return cells
        correlation, significance = coarser, coarser_significance
    return 0


def _neighbour_agreement(sums: Array, squares: Array) -> tuple[float, float]:
    """The correlation of neighbouring cells' standardised sums, and its z-score, which needs no equal variances."""
    scores = sums / np.sqrt(squares + 1e-300)
    views = [scores.swapaxes(axis, 0) for axis in range(scores.ndim)]
    products = np.concatenate([(view[1:] * view[:-1]).ravel() for view in views])
    total = products.sum()
    return total / (scores.ndim * np.vdot(scores, scores) + 1e-300), total / (products @ products + 1e-300) ** 0.5


def _halved(cells: Array) -> Array:
    for axis, size in enumerate(cells.shape):
        cells = np.add.reduceat(cells, np.arange(0, size, 2), axis)
    return cells
