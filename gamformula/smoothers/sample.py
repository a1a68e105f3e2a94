"""What smoothers may ask about the rows before the fit. No answer depends on the rows' order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, CellSums, Chunk, Constant, Marginal, Source

_TIE_BREAK = 1e-7 * np.pi  # keeps evenly spaced data off exact halves, where rounding would let the units decide
_LARGEST_TABLE = 1_000_000


@dataclass(frozen=True, eq=False)
class SiteFinder:
    """Gives each row of a chunk its site: the place of its cell among the occupied ones."""

    edges: dict[str, Array]
    occupied: Array

    def __call__(self, chunk: Chunk) -> Array:
        cells, size = chunk.cells(self.edges), prod(len(cuts) + 1 for cuts in self.edges.values())
        if size > min(chunk.n_rows, _LARGEST_TABLE):
            return self.occupied.searchsorted(cells)
        return self.occupied.searchsorted(np.arange(size))[cells]


@dataclass(frozen=True, eq=False)
class Sites:
    """The rows gathered into points: the distinct points, or the centroids of the cells of a grid."""

    points: Array  # (sites, variables)
    counts: Array  # of rows
    distinct: Array  # of distinct points; for a merged surface, the most that there can be
    find: SiteFinder


class Sample:
    def __init__(self, rows: Source, levels: Mapping[str, Sequence[str]]) -> None:
        self.rows, self.n_rows, self.levels = rows, rows.n_rows, levels
        self._marginals: dict[str, Marginal] = {}
        self._standardisations: dict[str, tuple[float, float]] = {}
        self._exact_sites: dict[tuple[str, ...], Sites] = {}

    def where(self, key: str, code: int) -> "Sample":
        return Sample(self.rows.where(key, code), self.levels)

    def sort(self, keys: Sequence[str]) -> None:
        """Find these variables' distributions in one go, ahead of the questions that need them."""
        keys = [key for key in dict.fromkeys(keys) if key not in self._marginals]
        self._marginals.update(zip(keys, self.rows.marginals(keys) if keys else (), strict=True))

    def __getitem__(self, key: str) -> Marginal:
        if key not in self._marginals:
            self.sort([key])
        return self._marginals[key]

    def evenly(self, key: str, count: int) -> Array:
        """Evenly spaced values from the least to the greatest."""
        return np.linspace(self[key].values[0], self[key].values[-1], count)

    def medians(self, keys: Sequence[str]) -> Array:
        return np.array([self[key].quantiles(0.5) for key in keys])

    def spread(self, key: str) -> float:
        """The range without its outermost 1% at each end, or all of it when that leaves nothing."""
        low, high = self[key].quantiles(np.array([0.01, 0.99]))
        return float(high - low or np.ptp(self[key].ends))

    def standardisation(self, keys: Sequence[str]) -> tuple[Array, Array]:
        """Means and standard deviations."""
        if new := [key for key in keys if key not in self._standardisations]:
            origins, n = self.medians(new), self.n_rows

            def add_up(chunk: Chunk) -> list[Array]:
                offsets = np.array([chunk.columns[key] for key in new]) - origins[:, None]
                return [offsets.sum(axis=1), np.einsum("ij,ij->i", offsets, offsets)]

            sums, squares = self.rows.total(add_up)
            found = zip(origins + sums / n, np.sqrt((squares - sums**2 / n) / (n - 1)), strict=True)
            self._standardisations.update(zip(new, found, strict=True))
        means, deviations = np.array([self._standardisations[key] for key in keys]).T
        return means, deviations

    def distinct_points(self, keys: Sequence[str]) -> Array:
        """As (points, variables). Ask only after `count_distinct` has shown that they are few."""
        return self[keys[0]].values[:, None] if len(keys) == 1 else self.sites(keys).points

    def count_distinct(self, keys: Sequence[str], enough: float) -> int:
        """The number of distinct points: exact up to `enough`, and otherwise some number above it."""
        most = max(self[key].n_distinct for key in keys)
        return most if most > enough or len(keys) == 1 else len(self.distinct_points(keys))

    def breaks(self, key: str, count: int) -> Array:
        """About `count` data values, ends included, evenly spaced in the mean of rank and position.

        Ranks alone starve the long tail of a skewed variable, and positions alone its bulk.
        """
        values, ranks = self[key].values, self[key].ranks
        if len(values) > count:
            steps = (ranks[1:] - ranks[:-1]) / ranks[-1] + (values[1:] - values[:-1]) / (values[-1] - values[0])
            for _ in range(8):  # a gap can use only one interval, however wide it is
                if steps.max() <= (widest := steps.sum() / (count - 1)):
                    break
                steps = np.minimum(steps, widest)
            along = np.concatenate([[0], steps.cumsum()])
            picked = np.interp(np.arange(count) * (along[-1] / (count - 1)), along, np.arange(len(values)))
            values = values[np.rint(picked + _TIE_BREAK).astype(int)]
        return apart(values)

    def sites(self, keys: Sequence[str], edges: Sequence[Array] | None = None) -> Sites:
        """The cells between `edges` that hold rows, or without them the distinct points."""
        if edges is not None:
            return self._sites(keys, edges, exact=False)
        if tuple(keys) not in self._exact_sites:
            self._exact_sites[tuple(keys)] = self._sites(keys, [self[key].values[1:] for key in keys], exact=True)
        return self._exact_sites[tuple(keys)]

    def _sites(self, keys: Sequence[str], edges: Sequence[Array], exact: bool) -> Sites:
        grid, origins = dict(zip(keys, edges, strict=True)), self.medians(keys)

        def add_up(chunk: Chunk) -> list[CellSums]:
            offsets = [] if exact else [chunk.columns[key] - origin for key, origin in zip(keys, origins, strict=True)]
            return [CellSums.of(chunk.cells(grid), np.array([np.ones(chunk.n_rows), *offsets]))]

        (found,) = self.rows.total(add_up)
        counts, places = found.sums[0].astype(int), np.unravel_index(found.cells, [len(cuts) + 1 for cuts in edges])
        if exact:
            points = np.column_stack([self[key].values[place] for key, place in zip(keys, places, strict=True)])
            return Sites(points, counts, np.ones_like(counts), SiteFinder(grid, found.cells))
        room = prod(self._distinct_between(key, grid[key])[place] for key, place in zip(keys, places, strict=True))
        return Sites(
            origins + (found.sums[1:] / counts).T, counts, np.clip(room, 1, counts), SiteFinder(grid, found.cells)
        )

    def _distinct_between(self, key: str, edges: Array) -> Array:
        below = np.floor(np.interp(edges, self[key].values, self[key].ranks)) + 1
        return np.diff(below, prepend=0, append=self[key].n_distinct)

    def moments(self, basis: Basis) -> tuple[Array, Array]:
        """The means over the rows of a basis's functions, and of their products."""
        (gram,) = self.rows.using([Constant(), basis]).total(lambda chunk: [chunk.matrix().gram(np.ones(chunk.n_rows))])
        return gram[0, 1:] / self.n_rows, gram[1:, 1:] / self.n_rows


def between(values: Array) -> Array:
    """Edges just above each of the inner `values`, so that no data value lies on an edge."""
    return values[1:-1] + _TIE_BREAK * np.diff(values)[1:]


def apart(values: Array) -> Array:
    """Without repeats, or values that differ from a neighbour by mere rounding, as 0.1 + 0.2 does from 0.3."""
    if len(values) < 3:
        return values
    gaps = values[1:] - values[:-1]
    typical = np.sort(gaps)[len(gaps) * 3 // 4]
    kept = values[np.append(True, gaps > max(1e-7 * typical, 8 * np.spacing(np.abs(values[:-1]).min())))]
    return np.append(kept[:-1], values[-1]) if len(kept) > 1 else values[[0, -1]]
