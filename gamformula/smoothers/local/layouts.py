"""The points on which a local smoother works, and the two ways to hold its fit: as a spline, or point by point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Nearest, Spline, Tensor
from gamformula.bases.radial import monomials, squared_distances
from gamformula.bases.warp import Warp, warped
from gamformula.linalg import Band
from gamformula.rows import Chunk
from gamformula.smoothers.breaks import between, subdivided
from gamformula.smoothers.local.projection import Projection
from gamformula.smoothers.sample import Sample
from gamformula.smoothers.sites import Sites
from gamformula.smoothers.tabulation import grid_points

MOST_SITES = 4000  # a matrix of sites by sites then takes 128 MB, and a fit some seconds
_PAIRS_AT_ONCE = 30_000  # of a target and a site: 240 kB for each array
_FULL_ENOUGH = 0.7  # of the sites allowed, from where a finer grid would not repay its pass over the rows
_MOST_REFINEMENT = 16  # along each axis, since points that differ by mere rounding never fill a grid
_FILLER_WEIGHT = 1e-3  # of a point in a gap, against 1 for a row
_GAP_GRID = {1: 101, 2: 16}  # points along each axis, for a curve and a surface, that may fill a gap
_NEARLY = 0.999  # of half its step: evenly spaced data are often just that far from a point of the grid
_ON_LATTICE = 1e-6  # of a step: evenly spaced values lie on its edges, where rounding must not choose their side
_STIFFNESS = 1e-6  # settles the coefficients that the sites leave open
_MERGED_STIFFNESS = 1e-4  # where rows lie between the sites, and would show what those barely determine


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a local smoother gathers the rows (its sites) and where it fits (its targets), centred and scaled."""

    basis: Basis
    nodes: Array  # one point per basis function, at which a line's value is its coefficient
    sites: Array
    counts: Array  # of rows at each site
    distinct: Array  # of distinct points there
    find_sites: Callable[[Chunk], Array]
    merged: bool  # whether a site may stand for several distinct points
    targets: Array  # the sites, then any points that fill the gaps
    polynomials: Callable[[int], Array]  # the coefficients of the monomials up to a degree
    from_targets: Projection | None = None  # coefficients from values at the targets; None when they are the same
    from_sites: Projection | None = None  # coefficients from values at the sites
    coarse: Layout | None = None  # with one site per basis function, holding the rows that the function covers
    blur: float = 0.0  # the variance that such sharing of rows adds to a window
    warps: tuple[Warp, ...] = ()  # along which distances are measured; the polynomials stay in the variables themselves

    @cached_property
    def batches(self) -> list[Layout]:
        """With a few targets each, so that arrays of (targets, sites) stay in cache."""
        count = min(1 + len(self.targets) * len(self.sites) // _PAIRS_AT_ONCE, len(self.targets))
        return [replace(self, targets=targets) for targets in np.array_split(self.targets, count)]

    @cached_property
    def squares(self) -> Array:
        """Squared distances, as (targets, sites)."""
        return squared_distances(warped(self.targets, self.warps), warped(self.sites, self.warps))

    @cached_property
    def to_data(self) -> Array:
        """Each target's squared distance to the nearest site that has rows."""
        squares = self.squares if self.counts.all() else self.squares[:, self.counts > 0]
        return squares.min(axis=1, keepdims=True)

    def flexible(self, count: int) -> Array:
        """The lines, then cosines in the mean of rank and position, slowest first: `count` in all per variable."""
        lines = self.nodes / np.ptp(self.sites, axis=0)
        cosines = []
        for nodes, sites in zip(self.nodes.T, self.sites.T, strict=True):
            order = np.argsort(sites)
            midranks = np.cumsum(self.counts[order]) - self.counts[order] / 2
            rank = np.interp(nodes, sites[order], midranks / self.counts.sum())
            position = np.clip((nodes - sites.min()) / np.ptp(sites), 0, 1)
            cosines.append(np.cos(np.outer(np.pi / 2 * (rank + position), np.arange(count))))
        # Frequency 0 is the constant, and the lines stand in for frequency 1.
        if len(cosines) == 1:
            return np.column_stack([lines, cosines[0][:, 2:]])
        first, second = cosines
        frequencies = [(i, j) for i in range(count) for j in range(count - i) if i + j > 1]
        frequencies.sort(key=lambda pair: np.hypot(*pair))
        return np.column_stack([lines, *(first[:, i] * second[:, j] for i, j in frequencies)])


def unit_scales(sample: Sample, keys: Sequence[str]) -> Array:
    """Standard deviations for a surface. One variable's scale is a matter of conditioning, so resist outliers."""
    if len(keys) == 1:
        return np.array([sample.spread(keys[0])])
    return sample.robust_standardisation(keys)[1]


def spline_layout(
    sample: Sample, keys: Sequence[str], scales: Array, breaks: Sequence[Array], least_sites: int
) -> Layout:
    """For windows that fade out, whose fit is smooth: the smoother, approximated by splines where the data are."""
    splines = [Spline.between(key, at) for key, at in zip(keys, breaks, strict=True)]
    basis = Tensor.of(*splines)
    centres = sample.medians(keys)
    n_cells = prod(len(at) - 1 for at in breaks)
    allowed = max(least_sites, min(2 ** len(keys) * n_cells, MOST_SITES))  # two to an interval, along each axis
    merged = sample.count_distinct(keys, allowed) > allowed
    if merged:
        parts = (allowed / n_cells) ** (1 / len(keys))
        sites = _filled_grid(sample, keys, lambda finer: [subdivided(at, parts * finer) for at in breaks], allowed)
    else:
        sites = sample.sites(keys)
    fillers = grid_points([subdivided(at, 2 if len(keys) == 1 else 1) for at in breaks])
    targets = np.vstack([sites.points, fillers])
    n_sites = len(sites.points)
    band = basis.evaluate(dict(zip(keys, targets.T, strict=True)), len(targets))
    shape = [spline.size for spline in splines]
    stiffness = _MERGED_STIFFNESS if merged else _STIFFNESS
    at_sites = Band(band.starts[:, :n_sites], band.values[..., :n_sites])
    from_sites = Projection.of(at_sites, sites.counts, shape, stiffness)
    weights = np.append(sites.counts, np.full(len(fillers), _FILLER_WEIGHT))
    from_targets = Projection.of(band, weights, shape, stiffness)
    nodes = grid_points([spline.line(centre) for spline, centre in zip(splines, centres, strict=True)]) / scales
    targets = (targets - centres) / scales

    def polynomials(degree: int) -> Array:
        if degree < 2:
            return monomials(nodes, degree + 1)
        return from_targets.solve(from_targets.shares @ monomials(targets, degree + 1))

    layout = Layout(
        basis, nodes, targets[:n_sites], sites.counts, sites.distinct, sites.find, merged, targets, polynomials
    )
    layout = replace(layout, warps=sample.warps(keys, centres, scales))
    spacings = np.array([np.diff(sample.warp(key)(at)).min() for key, at in zip(keys, breaks, strict=True)]) / scales
    coarse = _coarse(layout, from_sites, spacings)
    return replace(layout, from_targets=from_targets, from_sites=from_sites, coarse=coarse)


def _coarse(layout: Layout, from_sites: Projection, spacings: Array) -> Layout:
    """With one site per basis function, at the centroid of its share of the rows."""
    rows = from_sites.shares  # (functions, sites)
    shares = np.maximum(rows.sum(axis=1), 0)  # rounding can leave a B-spline just below zero
    centroids = layout.nodes.copy()
    centroids[shares > 0] = (rows @ layout.sites)[shares > 0] / shares[shares > 0, None]
    # Rows are shared among B-splines on the way in and on the way out, each time with variance spacing^2 / 3.
    blur = 2 / 3 * np.mean(spacings**2)
    return replace(layout, sites=centroids, counts=shares, targets=layout.nodes, blur=float(blur))


def site_layout(sample: Sample, keys: Sequence[str], scales: Array, n_sites: int, exact_up_to: int) -> Layout:
    """For windows with a hard edge: the fit at each distinct point, or at about `n_sites` when there are too many."""
    centres = sample.medians(keys)
    merged = sample.count_distinct(keys, exact_up_to) > exact_up_to
    if merged:
        per_axis = n_sites ** (1 / len(keys))
        sites = _filled_grid(
            sample, keys, lambda finer: [sample.breaks(key, round(per_axis * finer) + 1) for key in keys], n_sites
        )
        fillers = sites.points[:0]
    else:
        sites = sample.sites(keys)
        fillers = _gap_fillers(sample, keys, sites.points, scales)
    points = (np.vstack([sites.points, fillers]) - centres) / scales
    order = np.lexsort(points.T[::-1])
    points = points[order]
    distinct = np.pad(sites.distinct, (0, len(fillers)))[order]
    warps = sample.warps(keys, centres, scales)
    basis = Nearest(tuple(keys), centres, scales, points, warps if len(keys) > 1 else ())

    def find(chunk: Chunk) -> Array:
        return chunk.band(basis).starts[0]

    (counts,) = sample.rows.total(lambda chunk: [np.bincount(find(chunk), minlength=len(points))])

    def polynomials(degree: int) -> Array:
        return monomials(points, degree + 1)

    return Layout(basis, points, points, counts, distinct, find, merged, points, polynomials, warps=warps)


def _filled_grid(sample: Sample, keys: Sequence[str], grid: Callable[[float], list[Array]], allowed: int) -> Sites:
    """Nearly `allowed` sites, from `grid(1)`, or from a finer one where uneven rows leave many of its cells empty."""
    finer = 1.0
    while True:
        sites = sample.sites(keys, [between(breaks) for breaks in grid(finer)])
        if len(sites.points) >= _FULL_ENOUGH * allowed or finer == _MOST_REFINEMENT:
            return sites
        finer = min(finer * (allowed / len(sites.points)) ** (1 / len(keys)), _MOST_REFINEMENT)


def lattice_breaks(sample: Sample, key: str, spacing: float) -> Array:
    """Evenly spaced along any warp, leaving out those far from any data, so that an outlier costs only a few."""
    warp = sample.warp(key)
    values = warp(sample[key].values)
    count = np.ceil(np.ptp(values) / spacing - _ON_LATTICE)
    spacing = np.ptp(values) / count
    cells = np.floor((values - values[0]) / spacing + _ON_LATTICE)
    cells = cells[np.append(True, cells[1:] > cells[:-1])]
    steps = np.clip(cells[:, None] + np.arange(-1, 3), 0, count)
    return np.unique(warp.inverse(values[0] + spacing * steps))  # at a far outlier, several can round to one break


def _gap_fillers(sample: Sample, keys: Sequence[str], points: Array, scales: Array) -> Array:
    """Points of a grid that have no data near them, for prediction there."""
    axes = [sample.evenly(key, _GAP_GRID[len(keys)]) for key in keys]
    fillers = grid_points(axes)
    half_step = min((axis[1] - axis[0]) / scale for axis, scale in zip(axes, scales, strict=True)) / 2
    to_data = squared_distances(fillers / scales, points / scales).min(axis=1)
    return fillers[to_data > (_NEARLY * half_step) ** 2]
