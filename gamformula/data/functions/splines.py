"""poly(), ns() and bs(): bases with the same columns as R's, learned at fitting and replayed at prediction."""

from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from gamformula.arrays import Array
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.step import Step
from gamformula.errors import DataError, ExtrapolationWarning, warn


def poly(step: Step) -> Vector:
    values = step.numbers()
    degree = step.options.get("degree", 1)
    if step.options.get("raw"):
        return Vector("number", values[:, None] ** np.arange(1, degree + 1))
    centre, first, recurrence = step.learn(lambda: _orthogonalise(step.finite(values), degree, step))
    shifted = values - centre
    columns = [np.zeros(len(values)), np.full(len(values), first)]
    previous = 0.0
    for shift, norm in recurrence:
        columns.append(((shifted - shift) * columns[-1] - previous * columns[-2]) / norm)
        previous = norm
    return Vector("number", np.column_stack(columns[2:]))


def _orthogonalise(values: Array, degree: int, step: Step) -> tuple[float, float, Array]:
    """Find the three-term recurrence of the polynomials that are orthonormal over `values` (Stieltjes' procedure)."""
    distinct = len(np.unique(values))
    if distinct <= degree:
        raise DataError(f"{step.text} needs more than {degree} distinct values, and has {distinct}. Lower the degree.")
    centre = float(values.mean())
    first = len(values) ** -0.5
    shifted = values - centre
    before = np.zeros(len(values))
    current = np.full(len(values), first)
    norm = 0.0
    recurrence = np.empty((degree, 2))
    for row in recurrence:
        shift = (shifted * current) @ current
        following = (shifted - shift) * current - norm * before
        norm = float(np.linalg.norm(following))
        before = current
        current = following / norm
        row[:] = shift, norm
    return centre, first, recurrence


def bs(step: Step) -> Vector:
    values = step.numbers()
    degree = step.options.get("degree", 3)
    dropped = 0 if step.options.get("intercept") else 1
    knots = step.learn(lambda: _knots(step.finite(values), degree, degree + 1 - dropped, step))
    outside = np.count_nonzero((values < knots[0]) | (values > knots[-1]))
    if outside and not (step.memory.is_fitting or step.memory.is_rereading):
        message = (
            f"{step.text} is extrapolated as a polynomial for {outside:,} rows outside {knots[0]:g} to {knots[-1]:g}."
        )
        warn(message, ExtrapolationWarning, stacklevel=2)
    weights = np.eye(len(knots) - degree - 1)[:, dropped:]
    return Vector("number", _spline(knots, weights, degree)(values))


def ns(step: Step) -> Vector:
    values = step.numbers()
    dropped = 0 if step.options.get("intercept") else 1
    knots = step.learn(lambda: _knots(step.finite(values), 3, 2 - dropped, step))
    weights = np.eye(len(knots) - 4)[:, dropped:]
    # Keep the combinations of B-splines that have no curvature at either end.
    curvature = _spline(knots, weights, 3)(knots[[0, -1]], nu=2)
    spline = _spline(knots, weights @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:], 3)
    inside = np.clip(values, knots[0], knots[-1])
    basis = spline(inside)
    beyond = inside != values
    basis[beyond] += (values - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return Vector("number", basis)


def _spline(knots: Array, weights: Array, degree: int) -> Any:
    return BSpline(knots, weights, degree)


def _knots(values: Array, degree: int, least_df: int, step: Step) -> Array:
    """Return the whole knot sequence, with the ends repeated."""
    low, high = step.options.get("Boundary.knots", (values.min(), values.max()))
    inner = np.sort(np.array(step.vector("knots", ()), dtype=float))
    df = step.options.get("df", least_df + len(inner))
    if df < least_df:
        raise DataError(f"{step.text} needs df of at least {least_df}. Raise df, or lower the degree.")
    values = values[(values >= low) & (values <= high)]
    distinct = len(np.unique(values))
    if low == high or ("df" in step.options and distinct < df):
        raise DataError(f"{step.text} has only {distinct} distinct values to work with. Lower df, or use a factor.")
    if "df" in step.options:
        inner = _off_the_ends(np.quantile(values, np.linspace(0, 1, df - least_df + 2)[1:-1]), low, high)
    if ((inner <= low) | (inner >= high)).any():
        raise DataError(f"The knots of {step.text} must lie strictly between {low:g} and {high:g}. Give other knots=.")
    return np.concatenate([np.full(degree + 1, float(low)), inner, np.full(degree + 1, float(high))])


def _off_the_ends(knots: Array, low: float, high: float) -> Array:
    """Ties can put a quantile on the boundary. As in R, move it an eighth of the way to the next knot."""
    knots = np.where(knots == low, low + (knots[knots > low].min(initial=high) - low) / 8, knots)
    return np.where(knots == high, high - (high - knots[knots < high].max(initial=low)) / 8, knots)
