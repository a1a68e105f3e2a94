"""What smoothers may ask about the rows before the fit. No answer depends on the rows' order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Columns, Constant, Rows
from gamformula.bases.rows import in_threads

_CANDIDATES = 4096  # distinct values, evenly spread in rank, that knots are picked from
_TIE_BREAK = 1e-7 * np.pi  # keeps evenly spaced data off exact halves, where rounding would let the units decide


class Sites(NamedTuple):
    """The rows gathered into points: the distinct points, or the centroids of the cells of a grid."""

    points: Array  # (sites, variables)
    counts: Array
    of_row: Array


class Sample:
    def __init__(self, columns: Columns, n_rows: int, levels: Mapping[str, Sequence[str]]) -> None:
        self.columns, self.n_rows, self.levels = columns, n_rows, levels
        self._sorted: dict[str, tuple[Array, Array]] = {}

    def where(self, rows: Array, keys: Sequence[str]) -> "Sample":
        return Sample({key: self.columns[key][rows] for key in keys}, int(rows.sum()), self.levels)

    def sort(self, keys: Sequence[str]) -> None:
        """Sort these columns side by side, ahead of the questions that need it."""
        keys = [key for key in dict.fromkeys(keys) if key not in self._sorted]
        self._sorted.update(zip(keys, in_threads(self._sort, keys, self.n_rows), strict=True))

    def _sort(self, key: str) -> tuple[Array, Array]:
        values = np.sort(self.columns[key])
        new = values[1:] != values[:-1]
        return values, values if new.all() else values[np.append(True, new)]

    def distinct(self, key: str) -> Array:
        self.sort([key] if key not in self._sorted else [])
        return self._sorted[key][1]

    def evenly(self, key: str, count: int) -> Array:
        """Evenly spaced values from the least to the greatest."""
        return np.linspace(self.distinct(key)[0], self.distinct(key)[-1], count)

    def quantiles(self, key: str, levels: Array) -> Array:
        """Data values at these fractions of the rows."""
        self.distinct(key)
        return self._sorted[key][0][np.rint(np.asarray(levels) * (self.n_rows - 1)).astype(int)]

    def spread(self, key: str) -> float:
        """The range without its outermost 1% at each end, or all of it when that leaves nothing."""
        low, high = self.quantiles(key, np.array([0.01, 0.99]))
        return float(high - low or np.ptp(self.distinct(key)))

    def standardisation(self, keys: Sequence[str]) -> tuple[Array, Array]:
        columns = [self.columns[key] for key in keys]
        return np.array([column.mean() for column in columns]), np.array([column.std(ddof=1) for column in columns])

    def points(self, keys: Sequence[str]) -> Array:
        return np.column_stack([self.columns[key] for key in keys])

    def distinct_points(self, keys: Sequence[str]) -> Array:
        return self.distinct(keys[0])[:, None] if len(keys) == 1 else self.sites(keys).points

    def count_distinct(self, keys: Sequence[str], enough: float) -> int:
        """The number of distinct points: exact up to `enough`, and otherwise some number above it."""
        most = max(len(self.distinct(key)) for key in keys)
        return most if most > enough else len(self.distinct_points(keys))

    def breaks(self, key: str, count: int) -> Array:
        """About `count` data values, ends included, evenly spaced in the mean of rank and position.

        Ranks alone starve the long tail of a skewed variable, and positions alone its bulk.
        """
        values = self.distinct(key)
        ranks = np.arange(len(values)) if len(values) <= 2 * _CANDIDATES else _thinned_ranks(len(values))
        values = values[ranks]
        if len(values) > count:
            steps = np.diff(ranks) / ranks[-1] + np.diff(values) / (values[-1] - values[0])
            # A gap can use only one interval, however wide it is.
            for _ in range(8):
                steps = np.minimum(steps, steps.sum() / (count - 1))
            along = np.append(0, steps.cumsum())
            picked = np.interp(np.linspace(0, along[-1], count), along, np.arange(len(values)))
            values = values[np.unique(np.rint(picked + _TIE_BREAK).astype(int))]
        return apart(values)

    def sites(self, keys: Sequence[str], edges: Sequence[Array] | None = None) -> Sites:
        """The cells between `edges` that hold rows, or without them the distinct points."""
        cuts = [self.distinct(key)[1:] for key in keys] if edges is None else edges
        grid = dict(zip(keys, cuts, strict=True))
        cells = Rows([], {key: self.columns[key] for key in keys}, self.n_rows).collect(lambda chunk: chunk.cells(grid))
        shape = [len(cut) + 1 for cut in cuts]
        if np.prod(shape, dtype=float) <= 4 * self.n_rows:
            counts = np.bincount(cells)
            occupied, of_row, counts = np.flatnonzero(counts), (np.cumsum(counts > 0) - 1)[cells], counts[counts > 0]
        else:
            occupied, of_row, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if edges is None:
            places = np.unravel_index(occupied, shape)
            axes = [self.distinct(key)[place] for key, place in zip(keys, places, strict=True)]
        else:
            origins = [self.quantiles(key, np.array(0.5)) for key in keys]
            axes = [
                origin + np.bincount(of_row, self.columns[key] - origin) / counts
                for key, origin in zip(keys, origins, strict=True)
            ]
        return Sites(np.column_stack(axes), counts, of_row)

    def moments(self, basis: Basis) -> tuple[Array, Array]:
        """The means over the rows of a basis's functions, and of their products."""
        gram = Rows([Constant(), basis], self.columns, self.n_rows).unit_gram() / self.n_rows
        return gram[0, 1:], gram[1:, 1:]


def between(values: Array) -> Array:
    """Edges just above each of the inner `values`, so that no data value lies on an edge."""
    return values[1:-1] + _TIE_BREAK * np.diff(values)[1:]


def _thinned_ranks(count: int) -> Array:
    tail = np.geomspace(1, count // 8, _CANDIDATES // 8).astype(int)  # the tails hold much of the range
    even = np.rint(np.linspace(0, count - 1, _CANDIDATES)).astype(int)
    return np.unique(np.concatenate([even, tail, count - 1 - tail]))


def apart(values: Array) -> Array:
    """Without values that differ from a neighbour by mere rounding, as 0.1 + 0.2 does from 0.3."""
    if len(values) < 3:
        return values
    gaps = np.diff(values)
    typical = np.sort(gaps)[len(gaps) * 3 // 4]
    kept = values[np.append(True, gaps > max(1e-7 * typical, 8 * np.spacing(np.abs(values[:-1]).min())))]
    return np.append(kept[:-1], values[-1]) if len(kept) > 1 else values[[0, -1]]
