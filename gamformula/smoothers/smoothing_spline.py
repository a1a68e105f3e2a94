"""`s(x)` and `s(x, df=)`: the cubic smoothing spline, on enough knots that their number does not matter."""

from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Spline
from gamformula.bases.warp import Warp
from gamformula.rows import QuantileSummary
from gamformula.smoothers.breaks import apart
from gamformula.smoothers.penalties import centre, demmler_reinsch
from gamformula.smoothers.protocol import Penalised, Plan, Request, Room, SmoothKind
from gamformula.smoothers.resolution import smoothing_sample
from gamformula.smoothers.shapes import shape_conditions

MOST_KNOTS = 1000  # the Demmler-Reinsch basis then takes about a second
KNOTS_PER_DF = 6  # with a given df, so that the penalty and not the knots limits the fit
_LEAST_KNOTS_FOR_DF = 40
# The best edf grows as the fifth root of the rows, and the first basis with it, so that few fits need a second.
_LEAST_FIRST_KNOTS, _FIRST_KNOTS_FACTOR, _FIRST_KNOTS_POWER = 22, 3.7, 1 / 5
_RANK_KNOTS_BELOW = 25  # df, from where R's few knots would limit the fit
_R_KNOTS = {50: 50, 200: 100, 800: 140, 3200: 200}  # by distinct values, as smooth.spline takes them
_R_ROUNDS_DOWN = 50  # distinct values, where rounding error costs R's gam a knot
_WHOLE = 1e-9  # lets 2^log2(100) be 100


def plan_smoothing_spline(request: Request, df: float | None) -> Plan:
    (key,) = request.keys
    sample = smoothing_sample(request, "df")
    n_distinct = sample[key].n_distinct
    count = min(_knots_wanted(request, df), MOST_KNOTS)
    if df is not None and df > MOST_KNOTS / 2:
        raise request.formula_error(f"df can be at most {MOST_KNOTS // 2}.")
    by_rank = request.dialect.rank_knots and df is not None and df < _RANK_KNOTS_BELOW
    basis = Spline.between(key, _rank_breaks(sample[key]) if by_rank else sample.breaks(key, count))
    span = np.ptp(basis.breaks)
    constant = np.ones(basis.size)
    line = basis.line(origin=basis.breaks[len(basis.breaks) // 2])[:, None] / span
    shape = request.option("shape")

    def shaped(block: Penalised) -> Penalised:
        return replace(block, conditions=shape_conditions(shape, line[:, 0], block.transform)) if shape else block

    def blocks(gram: Array, means: Array | None) -> list[Penalised]:
        smooth = np.column_stack([constant, line])
        if df == 1 or len(basis.breaks) == 2:
            return [shaped(Penalised.free(smooth if means is None else centre(line, constant, means)))]
        # The line stands in for the two outermost B-splines, so that no rounding ever penalises it.
        penalty = _curvature(basis, sample.warp(key))[1:-1, 1:-1]
        block = roughness_block(np.eye(basis.size)[:, 1:-1], penalty, smooth, gram, means, df)
        return [shaped(replace(block, tapered=df is None and shape is None))]

    return Plan(
        "cubic spline",
        basis,
        blocks,
        constant,
        line,
        kind=SmoothKind.SHAPED if shape else SmoothKind.SMOOTH,
        room=Room.of(
            fixed=df is not None, complete=min(n_distinct, request.budget) <= count, at_limit=count == MOST_KNOTS
        ),
    )


def _curvature(basis: Spline, warp: Warp) -> Array:
    """The integral of f''(x)^2 / u'(x)^3, where u is the warp scaled to a range of 1.

    A wiggle then costs what it would in a spline of u, and yet the functions that cost nothing are the lines in x.
    """
    places = warp(basis.breaks)
    return basis.curvature((np.diff(basis.breaks) / np.diff(places)) ** 3) * np.ptp(places) ** 3


def _knots_wanted(request: Request, df: float | None) -> int:
    if df is not None:
        return max(_LEAST_KNOTS_FOR_DF, int(KNOTS_PER_DF * df))
    first = max(_LEAST_FIRST_KNOTS, int(_FIRST_KNOTS_FACTOR * request.sample.n_rows**_FIRST_KNOTS_POWER))
    return min(first * 2**request.growth, request.budget)


def roughness_block(
    wiggly: Array, penalty: Array, smooth: Array, gram: Array, means: Array | None, df: float | None
) -> Penalised:
    """The block of unpenalised `smooth` functions, the constant first, and `wiggly` ones under one penalty."""
    modes, roughness = demmler_reinsch(wiggly, penalty, smooth, gram)
    free = smooth if means is None else smooth[:, 1:]
    penalties = np.append(np.zeros(free.shape[1]), roughness)[:, None]
    return Penalised(centre(np.hstack([free, modes]), smooth[:, 0], means), penalties, df=df, scan=df is None)


def _rank_breaks(summary: QuantileSummary) -> Array:
    """Evenly spaced in rank, as many as R takes. That starves a long tail, and moves R's fit there by up to 0.01 sd."""
    n = summary.n_distinct
    beyond = max(n - max(_R_KNOTS), 0) ** (1 / 5)
    count = 2 ** np.interp(n, list(_R_KNOTS), np.log2(list(_R_KNOTS.values()))) + beyond
    count = min(int(count + _WHOLE) - (n == _R_ROUNDS_DOWN), n)
    return apart(summary.at_ranks(np.arange(count) * (n - 1) // (count - 1)))
