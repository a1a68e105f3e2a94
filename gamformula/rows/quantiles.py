"""The distribution of one variable, in a size that does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array

_EXACT_UP_TO = 16_384  # distinct values, all of which are kept
_KEPT = 4096  # beyond that, evenly spread in rank, which places any quantile to 0.025%
_KEPT_IN_TAIL = 1024  # more, spaced geometrically: the tails hold much of the range, and any outliers
TAIL_SHARE = 1 / 8


@dataclass(frozen=True, eq=False)
class QuantileSummary:
    values: Array  # the distinct values, increasing; of very many, an even spread, both tails and the gaps
    ranks: Array  # of each among all the distinct values, from 0
    rows: Array  # how many rows are at or below each

    @classmethod
    def of(cls, column: Array) -> QuantileSummary:
        ordered = np.sort(column)
        is_last = np.append(ordered[1:] != ordered[:-1], True)  # of its run of equal values
        has_ties = not is_last.all()
        values = ordered[is_last] if has_ties else ordered
        ranks = np.arange(len(values)) if len(values) <= _EXACT_UP_TO else with_gaps(values, _spread(len(values)))
        positions = np.flatnonzero(is_last)[ranks] if has_ties else ranks
        return cls(values[ranks], ranks, positions + 1)

    @classmethod
    def thinned(cls, values: Array, ranks: Array, rows: Array) -> QuantileSummary:
        """From more steps than are worth keeping."""
        if ranks[-1] < _EXACT_UP_TO:
            return cls(values, ranks, rows)
        kept = with_gaps(values, ranks.searchsorted(_spread(int(ranks[-1]) + 1)))
        return cls(values[kept], ranks[kept], rows[kept])

    @property
    def n_distinct(self) -> int:
        return int(self.ranks[-1]) + 1

    @property
    def ends(self) -> Array:
        return self.values[[0, -1]]

    def quantiles(self, levels: Array | float) -> Array:
        """Data values at these fractions of the rows."""
        return self.values[self.rows.searchsorted(np.rint(np.asarray(levels) * (self.rows[-1] - 1)) + 1)]

    def at_ranks(self, ranks: Array) -> Array:
        """The distinct values at these ranks, which may be fractional."""
        return np.interp(ranks, self.ranks, self.values)


def with_gaps(values: Array, places: Array) -> Array:
    """These places among increasing `values`, and both sides of any gap that takes over half the way between two.

    Interpolation would otherwise put knots and rows where there are none.
    """
    places = _in_order(places)
    kept = values[places]
    halves = kept[1:] / 2 - kept[:-1] / 2
    above = values.searchsorted(kept[:-1] + halves).clip(1)
    above = above[values[above] - values[above - 1] > halves]
    return _in_order(np.concatenate([places, above - 1, above]))


def _spread(count: int) -> Array:
    """The ranks to keep, of `count` distinct values."""
    even = np.rint(np.linspace(0, count - 1, _KEPT)).astype(int)
    tail = np.geomspace(1, int(count * TAIL_SHARE), _KEPT_IN_TAIL).astype(int)
    return _in_order(np.concatenate([even, tail, count - 1 - tail]))


def _in_order(places: Array) -> Array:
    """As `np.unique`, but several times as fast on a few runs that are already in order."""
    places = np.sort(places, kind="stable")
    return places[np.append(True, places[1:] > places[:-1])]
