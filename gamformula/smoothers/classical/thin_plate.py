"""`bs="tp"` and `"ts"`: thin-plate regression splines (Wood 2003)."""

from math import comb

import numpy as np
from scipy import linalg
lazy from scipy.sparse.linalg import eigsh

from gamformula.arrays import Array
from gamformula.bases import Radial
from gamformula.bases.radial import monomials, radial_matrix
from gamformula.smoothers.classical.margin import SHRINKAGE, Margin, MarginRequest
from gamformula.smoothers.classical.subsample import r_subsample, text_order
from gamformula.smoothers.sample import Sample
from gamformula.smoothers.surface import isotropic_scaling
from gamformula.smoothers.tabulation import tabulated

_MOST_KNOTS = 2000  # mgcv's
_DEFAULT_WIGGLY = {1: 8, 2: 27, 3: 100}  # mgcv's number of penalised functions, for one, two, and more variables
_HIGHEST_ORDER = 6  # the radial functions of higher ones lose most of their digits
_FINENESS = 5  # of the first grid to try; see `tabulated`
_LANCZOS_FROM = 5  # knots for each function, from where finding only the leading eigenvectors is the faster
_MOST_POINTS = 2_000_000  # held in memory to draw them from; of more, a random share is held
_TOLERANCE = 0.5  # standard errors, if the misfit were as large as the noise and all of the error lay along it


def thin_plate(asked: MarginRequest) -> Margin:
    keys, sample, dimension = asked.keys, asked.request.sample, len(asked.keys)
    order = _order(asked)
    asked.note_outliers()
    n_polynomials = comb(order + dimension - 1, dimension)
    size = asked.size(n_polynomials + _DEFAULT_WIGGLY[min(dimension, 3)], n_polynomials + 1, asked.knots is None)
    centres, scales = isotropic_scaling(asked.request, keys)
    if asked.knots is None:
        points = _default_knots(sample, keys, centres, scales)
    else:
        points, size = _given_knots(asked, size)
    if size < n_polynomials:
        raise asked.request.data_error(f"{' and '.join(keys)} has too few distinct values for this basis.")
    knots = (points - centres) / scales
    power = 2 * order - dimension
    values, vectors = _leading_eigenpairs(radial_matrix(knots, knots, power), size)
    # Of the many bases of this null space, RQ gives mgcv's, on which the size of its `sp` depends.
    allowed = linalg.rq((monomials(knots, order).T @ vectors)[::-1])[1][: size - n_polynomials].T
    radial = Radial(keys, centres, scales, knots, vectors @ allowed, order, power)
    # A relative error e in the basis moves the fit by up to e times the signal that it leaves unfitted. That can be
    # as large as the noise, of which a standard error is sqrt(size / rows).
    basis, table = tabulated(radial, sample, _FINENESS, _TOLERANCE * np.sqrt(size / sample.n_rows))
    penalty = linalg.block_diag(allowed.T @ (values[:, None] * allowed), np.zeros((n_polynomials, n_polynomials)))
    polynomials = table[:, size - n_polynomials :]
    linear = monomials(np.full((1, dimension), 2.0), order)[0] == 2  # at (2, 2, ...), a monomial is 2^degree
    margin = Margin("thin plate", basis, table, penalty, n_polynomials, polynomials[:, 0], polynomials[:, linear])
    mean_squares = np.einsum("ij,ij->j", table, sample.moments(basis)[1] @ table)
    return margin.changed(np.diag(mean_squares**-0.5))


def shrinking_thin_plate(asked: MarginRequest) -> Margin:
    return thin_plate(asked).shrunk("thin plate, shrinking", np.array(SHRINKAGE))


def _default_knots(sample: Sample, keys: tuple[str, ...], centres: Array, scales: Array) -> Array:
    """The distinct points, or some of them."""
    if len(keys) == 1:
        return sample[keys[0]].at_ranks(r_subsample(sample[keys[0]].n_distinct, _MOST_KNOTS))[:, None]
    points = sample.some_points(keys, _MOST_POINTS)
    if len(points) > _MOST_KNOTS:  # mgcv draws from the centred points, sorted as text
        points = points[text_order((points - centres) / scales)]
    return points[r_subsample(len(points), _MOST_KNOTS)]


def _order(asked: MarginRequest) -> int:
    dimension = len(asked.keys)
    if not asked.m or asked.m == (None,):
        return (dimension + 1) // 2 + 1
    if len(asked.m) > 1 or asked.m[0] not in range(dimension // 2 + 1, _HIGHEST_ORDER + 1):
        raise asked.request.formula_error(f"m must be one whole number from {dimension // 2 + 1} to {_HIGHEST_ORDER}.")
    return int(asked.m[0])


def _given_knots(asked: MarginRequest, size: int) -> tuple[Array, int]:
    assert asked.knots is not None
    points = np.unique(asked.knots.reshape(len(asked.knots), -1), axis=0)
    if points.shape[1] != len(asked.keys):
        raise asked.request.formula_error("knots= needs a list() with one vector per variable, all of one length.")
    if len(points) < (asked.k or 0):
        raise asked.request.formula_error(f"knots= has {len(points)} points, where at least k={size} are needed.")
    return points, min(size, len(points))


def _leading_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """Those largest in magnitude, in decreasing order of value."""
    if len(matrix) <= _LANCZOS_FROM * count:
        values, vectors = np.linalg.eigh(matrix)
    else:
        values, vectors = eigsh(matrix, count, v0=np.random.default_rng(0).normal(size=len(matrix)))
    leading = np.argsort(-np.abs(values))[:count]
    leading = leading[np.argsort(-values[leading])]
    return values[leading], vectors[:, leading]
