"""Stand-ins made of B-splines for radial functions, which cost a logarithm per knot and row."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from gamformula.arrays import Array
from gamformula.bases import Basis, Radial, Spline, Tensor
from gamformula.bases.radial import deflation, radial_matrix
from gamformula.linalg.matrix import LibraryMatrix
from gamformula.smoothers.sample import Sample

_FROM_ROWS = 20_000  # below which the radial functions themselves are the faster
_MOST_TABULATED = 150  # functions of one variable, beyond which the same is true
_LEAST_BREAKS, _BREAKS_PER_FUNCTION = 60, 6  # of a curve, which follow it far more closely than its noise
_UNRESOLVED = 1e-12  # a relative singular value that is rounding error, and has no relative error of its own
_MOST_BREAKS = 44  # per variable of a surface, whose Gram matrix then takes 36 MB for each chunk
_REFINEMENT = 1.5  # of a grid that proves too coarse, which cuts the error to about a third
_LEADING_MODES = 16
_DEFLATED_FROM = 8 * _LEADING_MODES  # knots; with fewer, the modes cost as much as they save
_MOST_CANCELLATION = 1e10  # in a sum of squares, which leaves the roughest function six digits
_SITES_PER_FUNCTION = 4  # at which the error is measured


def tabulated(radial: Radial, sample: Sample, fineness: float, tolerance: float) -> tuple[Basis, Array]:
    """A basis, and the coefficients in it of `radial`'s functions.

    A surface on many rows is interpolated on a grid, with at least `fineness` breaks per function along each axis, if
    one can be found whose relative error over the rows is within `tolerance`.
    """
    if len(radial.keys) == 1 and radial.power == 3 and radial.size <= _MOST_TABULATED:  # a natural cubic spline already
        return _interpolated(radial, sample, max(_LEAST_BREAKS, _BREAKS_PER_FUNCTION * radial.size))
    if len(radial.keys) == 2 and radial.order == 2 and sample.n_rows >= _FROM_ROWS:
        sites = sample.enough_sites(radial.keys, _SITES_PER_FUNCTION * radial.size)
        exact = radial.at(sites.points)
        columns = dict(zip(radial.keys, sites.points.T, strict=True))
        for count in _grid_sizes(fineness * radial.size**0.5):
            basis, table = _interpolated(radial, sample, count)
            values = LibraryMatrix([basis.evaluate(columns, len(exact))], [basis.size]).times(table)
            if _relative_error(exact, values, sites.counts) <= tolerance:
                return basis, table
    if sample.n_rows >= _FROM_ROWS and _DEFLATED_FROM <= len(radial.knots) <= radial.size:
        return _deflated(radial)
    return radial, np.eye(radial.size)


def _deflated(radial: Radial) -> tuple[Basis, Array]:
    """With a function for each knot, combining them on every row costs as much as the Gram matrix. So the table does.

    The knots' own functions are too alike for that, until the leading modes that they share are taken out.
    """
    terms = radial_matrix(radial.knots, radial.knots, radial.power)
    values, vectors = np.linalg.eigh(terms)
    modes = vectors[:, np.argsort(-np.abs(values))[:_LEADING_MODES]]
    cheap, table = deflation(modes), np.vstack([radial.combinations, modes.T @ radial.combinations])
    of_parts = ((terms @ cheap) ** 2).sum(axis=0) @ table**2
    of_wholes = ((terms @ radial.combinations) ** 2).sum(axis=0)
    if (of_parts > _MOST_CANCELLATION * of_wholes).any():
        return radial, np.eye(radial.size)
    return replace(radial, combinations=cheap), block_diag(table, np.eye(radial.size - table.shape[1]))


def _grid_sizes(least: float) -> list[int]:
    """The numbers of breaks to try, coarsest first."""
    if least >= _MOST_BREAKS:
        return [_MOST_BREAKS]
    return [round(least), *_grid_sizes(_REFINEMENT * least)]


def _interpolated(radial: Radial, sample: Sample, count: int) -> tuple[Basis, Array]:
    splines = [Spline.between(key, sample.breaks(key, count)) for key in radial.keys]
    table = radial.at(grid_points([spline.breaks for spline in splines]))
    table = table.reshape(*(len(spline.breaks) for spline in splines), -1)
    for axis, spline in enumerate(splines):
        table = np.moveaxis(np.tensordot(spline.interpolator(), table, (1, axis)), 0, axis)
    return Tensor.of(*splines), table.reshape(-1, radial.size)


def _relative_error(exact: Array, approximate: Array, counts: Array) -> float:
    """The root mean square error of an orthonormal basis of the columns of `exact`, with `counts` as weights."""
    root = np.sqrt(counts)[:, None] / np.abs(exact).max(axis=0).clip(1)  # no one long tail may hide the other columns
    _, sizes, directions = np.linalg.svd(root * exact, full_matrices=False)
    resolved = sizes > _UNRESOLVED * sizes[0]
    errors = root * (approximate - exact) @ directions[resolved].T / sizes[resolved]
    return float(np.sqrt((errors**2).sum() / resolved.sum()))


def grid_points(axes: list[Array]) -> Array:
    """Every combination of one value from each axis, as (points, axes), in the order of a tensor product."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
