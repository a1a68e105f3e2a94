"""The distribution of one variable, in a size that does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.survey import grid_steps

_EXACT_UP_TO = 16_384  # distinct values
_KEPT = 4096  # evenly spread in rank, beyond that


@dataclass(frozen=True, eq=False)
class Marginal:
    values: Array  # the distinct values, increasing; of very many, an even spread and more of both tails
    ranks: Array  # of each among all the distinct values, from 0
    rows: Array  # how many rows are at or below each

    @classmethod
    def of(cls, column: Array, compiled: bool = False) -> "Marginal":
        if compiled and (steps := grid_steps(column, _EXACT_UP_TO)) is not None:
            return cls.thinned(*steps)
        ordered = np.sort(column)
        last = np.append(ordered[1:] != ordered[:-1], True)
        count = int(np.count_nonzero(last))
        ranks = kept_ranks(count)
        places = ranks if count == len(column) else np.flatnonzero(last)[ranks]
        return cls(ordered[places], ranks, places + 1)

    @classmethod
    def thinned(cls, values: Array, ranks: Array, rows: Array) -> "Marginal":
        """From more steps than are worth keeping."""
        kept = ranks.searchsorted(kept_ranks(int(ranks[-1]) + 1))
        kept = kept[np.append(True, kept[1:] > kept[:-1])]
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


def kept_ranks(count: int) -> Array:
    if count <= _EXACT_UP_TO:
        return np.arange(count)
    tail = np.geomspace(1, count // 8, _KEPT // 4).astype(int)  # the tails hold much of the range, and any outliers
    ranks = np.concatenate([np.rint(np.linspace(0, count - 1, _KEPT)).astype(int), tail, count - 1 - tail])
    ranks.sort(kind="stable")  # which merges the three runs
    return ranks[np.append(True, ranks[1:] > ranks[:-1])]
