"""Vertical limits that a band cannot flatten by exploding where there are no data."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.report.plots.view import Trace, View

_FEWEST_ROWS = 4  # a point known less well than the mean of this many rows does not set the limits
_STRETCH = 0.35  # of the well-known range: how far the rest may widen it on each side
_BELOW, _ABOVE = 0.08, 0.04  # margins, with room for the rug


class Heights(NamedTuple):
    known: Array
    everything: Array
    largest_effect: float


def heights_of(view: View, traces: Sequence[Trace]) -> Heights:
    fitted = view.fitted
    noise = view.level.se * np.sqrt(fitted.description.nobs) or np.sqrt(fitted.estimates.scale)
    # Concurvity can leave a whole term vague, so its own best part always counts as known.
    errors = _finite(trace.se for trace in traces)
    best = np.quantile(errors, 0.1) if len(errors) else 0
    most = max(noise / np.sqrt(_FEWEST_ROWS), 3 * best)
    known = [_ends(trace.where(~(trace.se > most))) for trace in traces]
    everything, largest = [_ends(trace) for trace in traces], float(np.abs(_finite(known)).max(initial=0))
    if view.partial_residuals is not None and len(residuals := _finite([view.partial_residuals[1]])):
        known.append(np.quantile(residuals, [0.01, 0.99]))
        everything.append(residuals)
    return Heights(_finite(known), _finite(everything), largest)


def limits(panels: Sequence[Heights]) -> tuple[float, float] | None:
    """None if there is no range to show."""
    known = np.concatenate([panel.known for panel in panels])
    everything = np.concatenate([panel.everything for panel in panels])
    if not len(known) or not np.ptp(known) > 1e-12 * np.abs(known).max():
        return None
    reach = _STRETCH * np.ptp(known)
    low, high = max(everything.min(), known.min() - reach), min(everything.max(), known.max() + reach)
    return float(low - _BELOW * (high - low)), float(high + _ABOVE * (high - low))


def _ends(trace: Trace) -> Array:
    return np.concatenate([trace.estimate, trace.lower, trace.upper])


def _finite(parts: Iterable[Array]) -> Array:
    values = np.concatenate(list(parts))
    return values[np.isfinite(values)]
