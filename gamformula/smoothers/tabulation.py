"""Stand-ins made of B-splines for radial functions, which cost a logarithm per knot and row."""

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Radial, Spline, Tensor
from gamformula.smoothers.sample import Sample

_FROM_ROWS = 20_000
_MOST_TABULATED = 150  # functions of one variable
_MOST_BREAKS = 44  # per variable of a surface


def tabulated(radial: Radial, sample: Sample, fineness: float) -> tuple[Basis, Array]:
    """A basis, and the coefficients in it of `radial`'s functions.

    A surface on many rows is interpolated on a grid with `fineness` breaks per function along each axis.
    """
    if len(radial.keys) == 1 and radial.power == 3 and radial.size <= _MOST_TABULATED:  # a natural cubic spline already
        counts = max(60, 6 * radial.size)
    elif len(radial.keys) == 2 and radial.order == 2 and sample.n_rows >= _FROM_ROWS:
        counts = min(round(fineness * radial.size**0.5), _MOST_BREAKS)
    else:
        return radial, np.eye(radial.size)
    splines = [Spline.between(key, sample.breaks(key, counts)) for key in radial.keys]
    table = radial.at(grid_points([spline.breaks for spline in splines]))
    table = table.reshape(*(len(spline.breaks) for spline in splines), -1)
    for axis, spline in enumerate(splines):
        table = np.moveaxis(np.tensordot(spline.interpolator(), table, (1, axis)), 0, axis)
    return Tensor.of(*splines), table.reshape(-1, radial.size)


def grid_points(axes: list[Array]) -> Array:
    """Every combination of one value from each axis, as (points, axes), in the order of a tensor product."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
