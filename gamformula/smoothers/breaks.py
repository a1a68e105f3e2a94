"""Where to cut a variable's range, for knots and for the cells of a grid."""

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.warp import IDENTITY, Warp
from gamformula.rows import QuantileSummary

_TIE_BREAK = 1e-7 * np.pi  # keeps evenly spaced data off exact halves, where rounding would let the units decide
_CAPPING_ROUNDS = 8  # capping the widest steps shortens the whole, and so lowers the cap; it soon settles
_SAME_WITHIN = 1e-7  # of a typical gap: knots this close make a spline's penalty singular to rounding
_ROUNDING_STEPS = 8  # of floating point, which is as much as arithmetic on equal values parts them by


def balanced_breaks(summary: QuantileSummary, count: int, warp: Warp = IDENTITY) -> Array:
    """About `count` data values, ends included, evenly spaced in the mean of rank and position along `warp`.

    Ranks alone starve the long tail of a skewed variable, and positions alone its bulk.
    """
    values, ranks = summary.values, summary.ranks
    if len(values) > count:
        places = warp(values)
        steps = (ranks[1:] - ranks[:-1]) / ranks[-1] + (places[1:] - places[:-1]) / (places[-1] - places[0])
        for _ in range(_CAPPING_ROUNDS):  # a gap can use only one interval, however wide it is
            if steps.max() <= (widest := steps.sum() / (count - 1)):
                break
            steps = np.minimum(steps, widest)
        along = np.concatenate([[0], steps.cumsum()])
        picked = np.interp(np.arange(count) * (along[-1] / (count - 1)), along, np.arange(len(values)))
        values = values[np.rint(picked + _TIE_BREAK).astype(int)]
    return apart(values)


def between(values: Array) -> Array:
    """Edges just above each of the inner `values`, so that no data value lies on an edge."""
    return values[1:-1] + _TIE_BREAK * np.diff(values)[1:]


def around(values: Array) -> Array:
    """Edges that give each of `values` a cell of its own: just past halfway, where no evenly spaced data lie."""
    return values[:-1] + (0.5 + _TIE_BREAK) * np.diff(values)


def subdivided(breaks: Array, parts: float) -> Array:
    """With about `parts` times as many intervals. A whole number cuts each into equal parts."""
    places = np.linspace(0, len(breaks) - 1, round((len(breaks) - 1) * parts) + 1)
    return np.interp(places, np.arange(len(breaks)), breaks)


def apart(values: Array) -> Array:
    """Without repeats, or values that differ from a neighbour by mere rounding, as 0.1 + 0.2 does from 0.3."""
    if len(values) < 3:
        return values
    gaps = values[1:] - values[:-1]
    typical = np.sort(gaps)[len(gaps) * 3 // 4]
    least_gap = max(_SAME_WITHIN * typical, _ROUNDING_STEPS * np.spacing(np.abs(values[:-1]).min()))
    kept = values[np.append(True, gaps > least_gap)]
    return np.append(kept[:-1], values[-1]) if len(kept) > 1 else values[[0, -1]]
