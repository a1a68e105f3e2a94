"""Which re-expression evens out a variable's rows. It depends on their values alone, and never on the response."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri

from gamformula.arrays import Array
from gamformula.bases.warp import IDENTITY, Warp
from gamformula.rows import QuantileSummary

# Shares of the rows: closer in the tails, short of any outliers, and at most 1% apart, so as to see small clusters.
_LEVELS = ndtr(np.linspace(-1, 1, 193) * ndtri(0.99))
_FEW_LEVELS = _LEVELS[::8]  # which are enough to fit a warp to
_NEIGHBOURS = 2  # stretches on each side, against which one that is far emptier is a gap
# Unevenness is 2 for a uniform variable, 3.4 for a normal, 6.6 for an exponential and 11 for a lognormal. The power
# falls from 1 to 0 between these two, so that similar data get similar fits.
_EVEN, _UNEVEN = 6.0, 12.0
_OVERSHOOT = 2.0, 5.0  # between which the power rises to 1 again. It is under 2 for any power of a uniform variable
_CORE = 0.1  # of the rows, which lie within a warp's width of its centre: a logarithm would spread out the least few
_WIDTHS = 2 ** np.arange(0, 6, 0.5)  # to try, in units of that least width


def evening_warp(summary: QuantileSummary) -> Warp:
    """The identity, unless the rows are crowded into a small part of their range. Then it makes them nearly normal."""
    values, levels = _outline(summary)
    if len(values) <= 2 * _NEIGHBOURS or _unevenness(values, levels) <= _EVEN:
        return IDENTITY
    unevenness = min(_unevenness(values, levels), _unevenness(_without_gaps(values, levels), levels))
    full = Warp(*_most_normal(*_outline(summary, _FEW_LEVELS)), power=0)
    strength = ramp(unevenness, _EVEN, _UNEVEN) * (1 - ramp(_overshoot(full, values, levels), *_OVERSHOOT))
    return replace(full, power=1 - strength) if strength else IDENTITY


def occupied_length(summary: QuantileSummary) -> float:
    """The range of the rows, without their outliers or the gaps between their clusters."""
    return float(np.ptp(_without_gaps(*_outline(summary))))


def gap_ratio(summary: QuantileSummary, warp: Warp) -> float:
    """The range of the rows with those gaps, over that without them, both along `warp`."""
    values, levels = _outline(summary)
    return float(np.ptp(warp(values)) / np.ptp(_without_gaps(warp(values), levels))) if len(values) > 1 else 1.0


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low` and 1 from `high`, and between them linear in the logarithm."""
    return float(np.interp(np.log(max(value, low)), np.log([low, high]), [0, 1]))


def _outline(summary: QuantileSummary, wanted: Array = _LEVELS) -> tuple[Array, Array]:
    """The distinct values at about these levels, with the share of the rows below each.

    The commonest value counts only as much as the next, since a point mass needs no resolution.
    """
    counts = summary.rows - np.append(0, summary.rows[:-1])
    commonest = counts.argmax()
    counts[commonest] = 0
    counts[commonest] = max(counts.max(), 1)
    through = counts.cumsum()
    picked = np.unique(through.searchsorted(wanted * through[-1]))
    return summary.values[picked], (through[picked] - counts[picked] / 2) / through[-1]


def _unevenness(values: Array, levels: Array) -> float:
    """The range, over the shortest stretch that holds half of the rows."""
    half = (levels[-1] - levels[0]) / 2
    starts = np.linspace(levels[0], levels[0] + half, len(_FEW_LEVELS))
    shortest = (np.interp(starts + half, levels, values) - np.interp(starts, levels, values)).min()
    return float((values[-1] - values[0]) / shortest)


def _without_gaps(values: Array, levels: Array) -> Array:
    """With clusters moved together. A running median of the length per row leaves a steadily thinning tail as it is."""
    if len(values) <= 2 * _NEIGHBOURS:
        return values
    shares = np.diff(levels)
    sparsity = np.pad(np.diff(values) / shares, _NEIGHBOURS, "reflect")
    typical = np.sort(sliding_window_view(sparsity, 2 * _NEIGHBOURS + 1))[:, _NEIGHBOURS]
    return np.append(0, (typical * shares).cumsum())


def _overshoot(warp: Warp, values: Array, levels: Array) -> float:
    """How much denser than typical rows the warp leaves the farthest. A tail thins out, but far clusters do not."""
    shares = np.diff(levels)
    sparsity = np.diff(warp(values)) / shares
    order = np.argsort(-np.abs(values[1:] + values[:-1] - 2 * warp.centre))
    farthest = order[: shares[order].cumsum().searchsorted(_CORE) + 1]
    typical, far = (
        np.quantile(sparsity[at], 0.5, weights=shares[at], method="inverted_cdf") for at in (order, farthest)
    )
    return float(typical / far)


def _most_normal(values: Array, levels: Array) -> tuple[float, float]:
    """The centre and width at which asinh of the values is most correlated with their normal scores."""
    below, above = (np.interp(levels + side * _CORE, levels, values, -np.inf, np.inf) for side in (-1, 1))
    least = np.minimum(values - below, above - values)
    widths = least[:, None] * _WIDTHS
    logs = np.arcsinh((values - values[:, None, None]) / widths[..., None])
    logs -= logs.mean(axis=-1, keepdims=True)
    correlations = logs @ ndtri(levels) / np.linalg.norm(logs, axis=-1)
    at, width = np.unravel_index(correlations.argmax(), correlations.shape)
    return float(values[at]), float(widths[at, width])
