"""What smoothers may ask about the rows before the fit. No answer depends on the rows' order."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Constant
from gamformula.bases.warp import IDENTITY, Warp
from gamformula.rows import Chunk, QuantileSummary, Source
from gamformula.smoothers.breaks import around, balanced_breaks, subdivided
from gamformula.smoothers.evening import evening_warp
from gamformula.smoothers.sites import PointSample, Sites, exact_sites, merged_sites

_TAIL = 0.01  # of the rows at each end, which may be outliers and are left out of a variable's spread
_COARSEST_GRID = 16  # breaks along each axis: few enough that a far outlier's gap is a large part of the grid
_MOST_HALVINGS = 10  # of its cells, after which the points that still share one are as good as tied


class Sample:
    def __init__(self, rows: Source, levels: Mapping[str, Sequence[str]]) -> None:
        self.rows = rows
        self.n_rows = rows.n_rows
        self.levels = levels  # of each factor
        self._summaries: dict[str, QuantileSummary] = {}
        self._standardisations: dict[str, tuple[float, float]] = {}
        self._exact_sites: dict[tuple[str, ...], Sites] = {}
        self._grids: dict[tuple[tuple[str, ...], int], Sites] = {}
        self._warps: dict[str, Warp] = {}
        self._evened: dict[tuple[str, ...], Sample] = {}

    def evened(self, keys: tuple[str, ...]) -> Sample:
        """The same rows, with breaks, spreads and standardisations taken along warps of any uneven variables."""
        if keys not in self._evened:
            warps = {key: warp for key in keys if not (warp := evening_warp(self[key])).is_identity}
            evened = copy(self)
            if warps:
                evened._warps, evened._standardisations, evened._grids = warps, {}, {}
            evened._evened = {}
            self._evened[keys] = evened
        return self._evened[keys]

    def warp(self, key: str) -> Warp:
        return self._warps.get(key, IDENTITY)

    def warps(self, keys: Sequence[str], centres: Array, scales: Array) -> tuple[Warp, ...]:
        """For the variables once they are centred and scaled. If none is warped, there are none."""
        if self._warps.keys().isdisjoint(keys):
            return ()
        return tuple(self.warp(key).standardised(*each) for key, *each in zip(keys, centres, scales, strict=True))

    def where(self, key: str, code: int) -> Sample:
        return Sample(self.rows.where(key, code), self.levels)

    def prepare(self, keys: Sequence[str]) -> None:
        """Find these variables' distributions in one go, ahead of the questions that need them."""
        keys = [key for key in dict.fromkeys(keys) if key not in self._summaries]
        self._summaries.update(zip(keys, self.rows.summaries(keys) if keys else (), strict=True))

    def __getitem__(self, key: str) -> QuantileSummary:
        if key not in self._summaries:
            self.prepare([key])
        return self._summaries[key]

    def evenly(self, key: str, count: int) -> Array:
        """Evenly spaced values from the least to the greatest."""
        return np.linspace(self[key].values[0], self[key].values[-1], count)

    def medians(self, keys: Sequence[str]) -> Array:
        return np.array([self[key].quantiles(0.5) for key in keys])

    def spread(self, key: str) -> float:
        """The range without its tails, or all of it when that leaves nothing."""
        warp = self.warp(key)
        low, high = warp(self[key].quantiles(np.array([_TAIL, 1 - _TAIL])))
        return float(high - low or np.ptp(warp(self[key].ends)))

    def standardisation(self, keys: Sequence[str]) -> tuple[Array, Array]:
        """Means and standard deviations."""
        if new := [key for key in keys if key not in self._standardisations]:
            origins, n = self._warped_medians(new), self.n_rows

            def add_up(chunk: Chunk) -> list[Array]:
                offsets = np.array([self.warp(key)(chunk.columns[key]) for key in new]) - origins[:, None]
                return [offsets.sum(axis=1), np.einsum("ij,ij->i", offsets, offsets)]

            sums, squares = self.rows.total(add_up)
            found = zip(origins + sums / n, np.sqrt((squares - sums**2 / n) / (n - 1)), strict=True)
            self._standardisations.update(zip(new, found, strict=True))
        means, deviations = np.array([self._standardisations[key] for key in keys]).T
        return means, deviations

    def robust_standardisation(self, keys: Sequence[str]) -> tuple[Array, Array]:
        """As `standardisation`, but from the bulk of a variable whose standard deviation is all far outliers."""
        means, deviations = self.standardisation(keys)
        spreads = np.array([self.spread(key) for key in keys])
        swamped = deviations > spreads
        return np.where(swamped, self._warped_medians(keys), means), np.where(swamped, spreads / 4, deviations)

    def _warped_medians(self, keys: Sequence[str]) -> Array:
        return np.array([self.warp(key)(self[key].quantiles(0.5)) for key in keys])

    def distinct_points(self, keys: Sequence[str]) -> Array:
        """As (points, variables). Ask only after `count_distinct` has shown that they are few."""
        return self[keys[0]].values[:, None] if len(keys) == 1 else self.sites(keys).points

    def some_points(self, keys: Sequence[str], most: int) -> Array:
        """The distinct points, sorted, as (points, variables). Of more than `most`, that many at random."""

        def add_up(chunk: Chunk) -> list[PointSample]:
            return [PointSample((np.column_stack([chunk.columns[key] for key in keys]),), most)]

        return self.rows.total(add_up)[0].distinct()

    def count_distinct(self, keys: Sequence[str], enough: float) -> int:
        """The number of distinct points: exact up to `enough`, and otherwise some number above it."""
        most = max(self[key].n_distinct for key in keys)
        return most if most > enough or len(keys) == 1 else len(self.distinct_points(keys))

    def breaks(self, key: str, count: int) -> Array:
        """About `count` data values, ends included, evenly spaced in the mean of rank and position."""
        return balanced_breaks(self[key], count, self.warp(key))

    def sites(self, keys: Sequence[str], edges: Sequence[Array] | None = None) -> Sites:
        """The cells between `edges` that hold rows, or without them the distinct points."""
        summaries = {key: self[key] for key in keys}
        if edges is not None:
            return merged_sites(self.rows, summaries, edges)
        if tuple(keys) not in self._exact_sites:
            self._exact_sites[tuple(keys)] = exact_sites(self.rows, summaries)
        return self._exact_sites[tuple(keys)]

    def enough_sites(self, keys: Sequence[str], least: int) -> Sites:
        """The cells of a grid that is refined until `least` of them hold rows, or until it parts all the points.

        Clustered or correlated rows leave most of a grid empty, so its size cannot be set in advance.
        """
        for halvings in range(_MOST_HALVINGS + 1):
            sites = self._grid_sites(tuple(keys), halvings)
            if len(sites.points) >= least or sites.distinct.max() == 1:
                break
        return sites

    def share_filled(self, keys: Sequence[str]) -> float:
        """The share of a coarse grid's cells that hold rows."""
        return self._grid_sites(tuple(keys), 0).share_filled

    def _grid_sites(self, keys: tuple[str, ...], halvings: int) -> Sites:
        if (keys, halvings) not in self._grids:
            edges = [around(subdivided(self.breaks(key, _COARSEST_GRID), 2**halvings)) for key in keys]
            self._grids[keys, halvings] = self.sites(keys, edges)
        return self._grids[keys, halvings]

    def moments(self, basis: Basis) -> tuple[Array, Array]:
        """The means over the rows of a basis's functions, and of their products."""
        (gram,) = self.rows.using([Constant(), basis]).total(lambda chunk: [chunk.matrix().gram(np.ones(chunk.n_rows))])
        return gram[0, 1:] / self.n_rows, gram[1:, 1:] / self.n_rows
