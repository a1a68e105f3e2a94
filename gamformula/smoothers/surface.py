"""`s(x, z)` and `s(x, z, w)`: a thin-plate spline on knots that fill the data."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from gamformula.arrays import Array
from gamformula.bases import Radial
from gamformula.bases.radial import drawn_in, monomials, radial_matrix
from gamformula.bases.warp import Warp, warped
from gamformula.smoothers.evening import gap_ratio, ramp
from gamformula.smoothers.penalties import centre
from gamformula.smoothers.protocol import Penalised, Plan, Request, Room
from gamformula.smoothers.resolution import adapts, smoothing_sample
from gamformula.smoothers.ridges import find_ridge
from gamformula.smoothers.sample import Sample
from gamformula.smoothers.smoothing_spline import KNOTS_PER_DF, roughness_block
from gamformula.smoothers.tabulation import tabulated

MOST_KNOTS = 800  # every row meets every knot, so a pass costs the square of this
_AS_GIVEN = ("df", "scale")  # options with which the variables are neither warped nor rotated
_FIRST_KNOTS_PER_VARIABLE = 25
_LEAST_KNOTS_FOR_DF = 100
_REACH = 10  # spreads from the centre, beyond which distances are drawn in
# A basis with room to spare leaves only noise, so a relative error e in it moves the fit by about e standard errors.
_TOLERANCE = 0.08
_SITES_PER_KNOT = 4  # to choose among: two along each axis of a surface
# Between each of these pairs, rows go from scattered to clustered.
_CROWDING = 5.0, 15.0  # it is 2 for independent normal variables, and 4.4 at r = 0.9
_GAP_RATIO = 2.0, 4.0  # chance gaps among few rows stay below the first
_HEAD_START, _HEAD_START_ROWS = 3, 10_000  # doublings of the first basis for clusters, on up to that many rows
_FINENESS = 2.2  # of the first grid to try; see `tabulated`
_TIE_BREAK = 1e-8  # on a grid many distances tie, and the cell's number must settle them rather than rounding error
_NO_ENERGY = 1e-13  # against the greatest bending energy: rounding error, from knots that nearly coincide


def plan_surface(request: Request, df: float | None) -> Plan:
    keys, sample = request.keys, smoothing_sample(request, *_AS_GIVEN)
    if df is not None and df > MOST_KNOTS / 2:
        raise request.formula_error(f"df can be at most {MOST_KNOTS // 2}.")
    centres, scales = isotropic_scaling(replace(request, sample=sample), keys)
    reach = _REACH * float(np.max([sample.spread(key) for key in keys] / scales))
    warps = sample.warps(keys, centres, scales)
    place = partial(_placed, centres, scales, warps, reach)
    # A rotated grid moves with every row, and the few knots per axis of three variables would make the fit move too.
    ridge = find_ridge(sample, keys, place) if adapts(request, *_AS_GIVEN) and len(keys) == 2 else None
    frame = (sample, keys) if ridge is None else (ridge.sample, ridge.keys)
    clustering = _clustering(*frame) if adapts(request, "df") else 0.0  # knots alone leave distances as they are
    budget = max(request.budget, 2 * len(keys) + 2)
    count = min(_knots_wanted(request, df, clustering, budget), MOST_KNOTS)
    points = _filling_points(*frame, count, clustering)
    knots, axes = (place(points), None) if ridge is None else (points * ridge.stretches, ridge.axes)
    # In three dimensions the second-order plate has cusps, so take Duchon's (1977) smoother r^3 with the same plane.
    power = len(keys)
    radial = Radial(keys, centres, scales, knots, _unit_energy(knots, power), 2, power, reach, warps, axes)
    basis, table = tabulated(radial, sample, _FINENESS, _TOLERANCE)
    wiggly, smooth = _split(radial, table, np.column_stack([sample[key].ends for key in keys]))
    n_wiggly = wiggly.shape[1]

    def blocks(gram: Array, means: Array | None) -> list[Penalised]:
        if not n_wiggly:
            return [Penalised.free(smooth if means is None else centre(smooth[:, 1:], smooth[:, 0], means))]
        return [roughness_block(wiggly, np.eye(n_wiggly), smooth, gram, means, df)]

    room = Room.of(fixed=df is not None, complete=len(knots) < count or count == budget, at_limit=count == MOST_KNOTS)
    return Plan("thin plate", basis, blocks, smooth[:, 0], smooth[:, 1:], room=room, clustered=clustering > 0)


def _clustering(sample: Sample, keys: tuple[str, ...]) -> float:
    """From 0 to 1. Many clusters crowd the cells of a grid, and a few leave gaps along its axes."""
    sites = sample.enough_sites(keys, _SITES_PER_KNOT * _FIRST_KNOTS_PER_VARIABLE * len(keys))
    gaps = max(gap_ratio(sample[key], sample.warp(key)) for key in keys)
    return max(ramp(sites.crowding, *_CROWDING), ramp(gaps, *_GAP_RATIO))


def _knots_wanted(request: Request, df: float | None, clustering: float, budget: int) -> int:
    if df is not None:
        return max(_LEAST_KNOTS_FOR_DF, int(KNOTS_PER_DF * df))
    # With few knots and few rows in each cluster, a fit gives no sign that it needs more knots. With many rows it does,
    # so the head start shrinks as they quadruple, which keeps its cost level. Each level of a `by` would pay it again.
    most = _HEAD_START - max(np.log2(request.sample.n_rows / _HEAD_START_ROWS) / 2, 0)
    head_start = max(round(most * clustering), 0) if request.term.by is None else 0
    return min(_FIRST_KNOTS_PER_VARIABLE * len(request.keys) * 2 ** (request.growth + head_start), budget)


def _placed(centres: Array, scales: Array, warps: tuple[Warp, ...], reach: float, points: Array) -> Array:
    return drawn_in(warped((points - centres) / scales, warps), reach)


def _split(radial: Radial, table: Array, ends: Array) -> tuple[Array, Array]:
    """The functions with a unit penalty, and those with none: the constant and the variables themselves.

    A warped variable is a curve, so it is penalised, about as much as the smoothest of the radial functions. The
    variable itself takes its place, divided by its range, since a long tail would dwarf the other functions.
    """
    count, dimension = radial.combinations.shape[1], len(radial.keys)
    wiggly, smooth, lines = np.split(table, [count, count + 1 + dimension], axis=1)
    if not (variables := radial.warped_variables):
        return wiggly, smooth
    places, smooth = np.add(variables, 1), smooth.copy()
    wiggly = np.hstack([wiggly, smooth[:, places]])
    smooth[:, places] = lines / np.ptp(radial.at(ends)[:, -len(variables) :], axis=0)
    return wiggly, smooth


def isotropic_scaling(request: Request, keys: tuple[str, ...]) -> tuple[Array, Array]:
    """Centres and scales: standard deviations, unless true distances are asked for."""
    centres, scales = request.sample.robust_standardisation(keys)
    if request.option("scale", request.dialect.standardise):
        return centres, scales
    # A common scale only helps the conditioning, except that it shifts the logarithm of an even dimension's kernel.
    return centres, np.full(len(keys), scales.max() if len(keys) % 2 else 1.0)


def _filling_points(sample: Sample, keys: tuple[str, ...], count: int, clustering: float = 0.0) -> Array:
    """Centroids of cells, each the farthest from those before it, with distance halfway between rank and position.

    One changed choice changes all the later ones. So distances are between the cells, which a few more rows do not
    move, and not between their centroids.
    """
    sites = sample.enough_sites(keys, _SITES_PER_KNOT * count)
    places = sites.places + _TIE_BREAK * np.sin(sites.find.occupied)
    # Evenly spaced knots would go to the outskirts of clusters. These weights make their density the root of the rows'.
    weights = sites.distinct ** (clustering / 2)
    distances = ((places - 0.5) ** 2).sum(axis=0)
    chosen = [int(distances.argmin())]
    distances[:] = np.inf
    while len(chosen) < min(count, len(sites.points)):
        np.minimum(distances, ((places - places[:, chosen[-1], None]) ** 2).sum(axis=0), out=distances)
        chosen.append(int((distances * weights).argmax()))
    return sites.points[chosen]


def _unit_energy(knots: Array, power: int) -> Array:
    """Combinations of the radial functions with finite, orthonormal bending energies."""
    allowed = linalg.null_space(monomials(knots, 2).T)
    energies, modes = np.linalg.eigh(allowed.T @ radial_matrix(knots, knots, power) @ allowed)
    kept = energies > _NO_ENERGY * energies.max(initial=0)
    return allowed @ modes[:, kept] / np.sqrt(energies[kept])
