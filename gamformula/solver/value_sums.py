"""A fit's residuals, added up at each value of a smooth's variables, and what they say of the noise.

A curve can follow only slow changes from value to value, so the fast ones are noise whatever the truth is. The tests
use those alone, and are built so that neither unequal variances nor one sharp feature can pass for dependence.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special
lazy from scipy import fft

from gamformula.arrays import Array
from gamformula.design import Smooth
from gamformula.families import Family
from gamformula.rows import Chunk, Source
from gamformula.smoothers import Sample
from gamformula.solver.independent_rows import at_last_fit
from gamformula.solver.rival_curve import RivalCurve, band_limited_gain

MOST_VALUES = 4096  # beyond which neighbouring ones share a cell. The largest basis can follow a quarter of them
_SLOW = 0.2  # of the cosines along the values. A curve needs about ten points to a cycle, so only these may be signal
_FITTED = 1.5  # times the edf: the cosines that the fit has taken a part of
_OUTLYING = 20.0  # times the median square, which is three standard deviations
_CLEARLY = 3.0  # in log-likelihood, since a false curve costs more than a missed one: it narrows the bands
_CORRELATIONS = 1 - np.geomspace(1, 0.004, 120)


class Cells(NamedTuple):
    """Each row's cell along a smooth's variables. Dask sends this to its workers."""

    find: Callable[[Chunk], Array]
    size: int
    by: str | None
    level: int | None
    is_merged: bool  # whether a cell may hold several values
    positions: Array | None  # of the cells along a curve

    @classmethod
    def of(cls, smooth: Smooth, sample: Sample) -> Cells:
        if len(smooth.keys) > 1:
            sites = sample.sites(smooth.keys)
            return cls(sites.find, len(sites.points), smooth.by, smooth.level, False, None)
        (key,) = smooth.keys
        is_merged = sample[key].n_distinct > MOST_VALUES
        values = (
            np.unique(sample[key].quantiles(np.arange(MOST_VALUES) / MOST_VALUES)) if is_merged else sample[key].values
        )
        return cls(partial(_along, key, values[1:]), len(values), smooth.by, smooth.level, is_merged, values)

    def multipliers(self, chunk: Chunk) -> Array:
        """What the smooth is multiplied by on each row."""
        if self.by is None:
            return np.ones(chunk.n_rows)
        return chunk.columns[self.by] if self.level is None else (chunk.columns[self.by] == self.level) * 1.0


def _along(key: str, edges: Array, chunk: Chunk) -> Array:
    return chunk.cells({key: edges})


@dataclass(frozen=True, eq=False)
class ValueSums:
    """Over the cells that hold rows, in order. s is a row's score, and w its weight."""

    occupied: Array
    scores: Array  # Σs
    weights: Array  # Σw
    squares: Array  # Σs²
    fourths: Array  # Σs⁴
    pearson: float  # Σs²/w over all the rows
    n_rows: int
    edf: float
    positions: Array | None  # along a curve; None for a surface

    @classmethod
    def of(cls, rows: Source, family: Family, cells: Cells, edf: float) -> ValueSums:
        def add_up(chunk: Chunk) -> list[Array | float]:
            _, scores, weights = at_last_fit(chunk, family)
            multipliers = cells.multipliers(chunk)
            scores, weights = scores * multipliers, weights * multipliers**2
            squares, is_used = scores**2, weights > 0
            sums = chunk.cell_sums(cells.find(chunk), np.array([scores, weights, squares, squares**2]), cells.size)
            return [sums, (squares[is_used] / weights[is_used]).sum(), int(is_used.sum())]

        sums, pearson, n_rows = rows.total(add_up)
        occupied = np.flatnonzero(sums[1] > 0)
        scores, weights, squares, fourths = sums[:, occupied]
        positions = None if cells.positions is None else cells.positions[occupied]
        return cls(occupied, scores, weights, squares, fourths, pearson, n_rows, edf, positions)

    @property
    def count(self) -> int:
        return len(self.occupied)

    @property
    def within(self) -> float:
        """The variance of the rows about their own cell's mean."""
        return max(self.pearson - (self.scores**2 / self.weights).sum(), 0) / max(self.n_rows - self.count, 1)

    @property
    def n_free(self) -> float:
        """The degrees of freedom that the tests have."""
        return self.count - self._n_slow

    def pvalue_of_sharing(self) -> float:
        """Whether a cell's scores have like signs: its squared sum against what random signs would give."""
        share = self.n_free / self.count
        limit = _OUTLYING * np.median(self._fast**2)
        found, own = np.minimum(self._fast**2, limit).sum(), np.minimum(share * self.squares / self.weights, limit)
        pairs = 2 * (np.maximum(self.squares**2 - self.fourths, 0) / self.weights**2).sum() * share**2
        variance = pairs + 2 * (own @ own) * (1 - share) / share
        if not variance > 0:
            return 1.0
        df = 2 * own.sum() ** 2 / variance
        return float(special.chdtrc(df, df * found / own.sum()))

    def pvalue_by_variances(self) -> float:
        """The same by the analysis of variance, which has more power where a few cells hold most of the noise."""
        ratio = (self._fast @ self._fast) / self.n_free / max(self.within, np.finfo(float).tiny)
        return float(special.fdtrc(self.n_free, self.n_rows - self.count, ratio))

    def pvalue_of_correlation(self) -> float:
        """Whether neighbouring cells agree. The products give their own variance, so a few large ones count little."""
        cosines = np.cos(np.pi * np.arange(int(self._n_slow), self.count) / self.count)
        usual, fast = cosines.mean(), self._fast
        products = fast[1:] * fast[:-1] - usual * (fast[1:] ** 2 + fast[:-1] ** 2) / 2
        # The products are correlated, and this is their sum's variance over the sum of their own.
        ratio = 2 * cosines.var() * self.count / len(cosines) / (1 - usual**2) ** 2
        return float(special.ndtr(-products.sum() / (np.sqrt(ratio * products @ products) or np.inf)))

    def variances(self, is_serial: bool) -> tuple[Array, float]:
        """Of each cell's sum, and the correlation between neighbouring ones.

        They come from Whittle's likelihood, on the cosines that the fit has left alone.
        """
        if self.positions is None:
            return self._shape, 0.0
        first = min(int(_FITTED * self.edf) + 2, self.count - 2)
        squares = fft.dct(self.scores / np.sqrt(self._shape), norm="ortho")[first:] ** 2
        rho = _CORRELATIONS[:, None] if is_serial else np.zeros((1, 1))
        spectra = (1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(np.pi * np.arange(first, self.count) / self.count))
        levels = (squares / spectra).mean(axis=1)
        best = (np.log(levels) + np.log(spectra).mean(axis=1)).argmin()
        return self._shape * levels[best], float(rho[best, 0])

    def beyond_any_detail(self) -> ValueSums:
        """Without a finer curve, if that is clearly likelier than an autoregression. Otherwise as they are."""
        if self.positions is None:
            return self
        rival = RivalCurve.of(self.positions, self.scores / self.weights, self.weights**2 / self._shape)
        series = self.scores / np.sqrt(self._shape)
        correlation = max(float(series[1:] @ series[:-1] / (series @ series)), 0.0)
        if max(rival.gain, band_limited_gain(series)) < _CLEARLY - self.count / 2 * np.log1p(-(correlation**2)):
            return self
        scores = self.scores - self.weights * rival.fitted
        removed = ((self.scores**2 - scores**2) / self.weights).sum()
        return replace(self, scores=scores, pearson=self.pearson - removed, edf=max(self.edf, rival.edf))

    @cached_property
    def _shape(self) -> Array:
        """Up to a factor, the variance of each cell's sum when its rows share an effect."""
        weights, left = self.weights, 1 - self.edf / self.count
        shared = max((self.scores @ self.scores / left - self.within * weights.sum()) / (weights @ weights), 0)
        return weights * (self.within + shared * weights) if self.n_rows > self.count else weights

    @property
    def _n_slow(self) -> float:
        return np.ceil(max(_SLOW * self.count, _FITTED * self.edf + 1)) if self.positions is not None else self.edf + 1

    @cached_property
    def _fast(self) -> Array:
        """The standardised sums, without their slow changes."""
        standardised = self.scores / np.sqrt(self.weights)
        if self.positions is None:
            return standardised
        cosines = fft.dct(standardised, norm="ortho")
        cosines[: int(self._n_slow)] = 0
        return fft.idct(cosines, norm="ortho")
