"""The noise that the data have, against which automatic terms judge detail.

Three ordinary things make residuals look like fine signal: more variance than the family allows, an effect shared by
rows with the same value, and correlation along a variable. To a smooth, each multiplies the variance of the slow
functions that it is made of by one factor, its inflation. Its criterion then counts each degree of freedom that often.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from gamformula.arrays import Array
from gamformula.design import Smooth
from gamformula.families import Family
from gamformula.rows import Chunk, Source
from gamformula.smoothers import Sample
from gamformula.solver.independent_rows import at_last_fit
from gamformula.solver.residuals import ResidualSums
from gamformula.solver.value_sums import MOST_VALUES, Cells, ValueSums

_FALSE_ALARMS = 0.01  # the share of fits to independent rows in which any test may find something
_STILL_THERE = 0.05  # a p-value that keeps a finding, so that it does not come and go from one fit to the next
NOTABLE = 1.15  # an inflation below this changes standard errors by under 7%
_FEW_VALUES = 60  # evenly spaced, such as hours, weeks or minutes, each of which may have an effect of its own
_FEWEST_VALUES = 12  # with fewer, their own effects cannot be told from a curve
_FEWEST_FOR_SERIES = 30
_FEWEST_FREE = 4  # degrees of freedom for a test
_REPEATED = 1.5  # rows to a value, on average


@dataclass(frozen=True, eq=False)
class Dependence:
    """The scores' sums over the cells have these `variances`, and follow an autoregression from cell to cell."""

    keys: tuple[str, ...]
    cells: Cells
    sums: ValueSums
    variances: Array
    correlation: float
    is_shared: bool  # whether it is best told as an effect of each value, rather than as a series

    @property
    def long_run_variance(self) -> float:
        """Of a slow function's score, for each unit of its information."""
        return self.variances.sum() / self.sums.weights.sum() * (1 + self.correlation) / (1 - self.correlation)

    @property
    def df(self) -> float:
        """Of that estimate. An estimated correlation adds 4(1 + ρ) / (1 − ρ) to the 2 in its logarithm's variance."""
        from_correlation = 2 * (1 + self.correlation) / (1 - self.correlation) if self.correlation else 0
        return max((self.sums.count - self.sums.edf - 1) / (1 + from_correlation), 1)


@dataclass(frozen=True, eq=False)
class Noise:
    dispersion: float | None = None  # where the family would fix it at 1
    dependence: Mapping[str, Dependence] = field(default_factory=dict)  # by the label of a smooth
    too_fine: frozenset[str] = frozenset()  # smooths that leave detail which their basis must grow to follow

    def __bool__(self) -> bool:
        return self.dispersion is not None or bool(self.dependence)

    def inflation(self, label: str, scale: float) -> float:
        """For an automatic smooth, in a fit that has this scale."""
        own = self.dependence[label].long_run_variance / scale if label in self.dependence else 1.0
        return max(own, self.dispersion or 1.0)


class NoiseJudge:
    """Tests the residuals of one fit after another, of a model that has these automatic smooths."""

    def __init__(self, sample: Sample, n_smooths: int) -> None:
        self._sample = sample
        self._level = _FALSE_ALARMS / (2 * n_smooths + 1)

    def has_repeats(self, smooth: Smooth) -> bool:
        """Whether its rows share values in a way that groups of rows would, and a design would not."""
        sample = self._sample
        most = min(MOST_VALUES, sample.n_rows / _REPEATED)
        count = sample.count_distinct(smooth.keys, most)
        return _FEWEST_VALUES <= count <= most and not self._is_designed(smooth)

    def dependence(
        self, smooth: Smooth, rows: Source, family: Family, edf: float, variance: float, was_found: bool
    ) -> tuple[Dependence | None, float]:
        """Any that there is, and the edf of any finer curve that explains the residuals better, or else 0.

        `variance` is that of one row's Pearson residual.
        """
        if not (self.has_repeats(smooth) or (len(smooth.keys) == 1 and not self._is_designed(smooth))):
            return None, 0.0
        cells = Cells.of(smooth, self._sample)
        sums = ValueSums.of(rows, family, cells, edf)
        found = self._tested(smooth, cells, sums, variance, was_found)
        if found is None or (rest := sums.beyond_any_detail()) is sums:
            return found, 0.0
        return self._tested(smooth, cells, rest, rest.pearson / sums.pearson * variance, was_found), rest.edf

    def _tested(
        self, smooth: Smooth, cells: Cells, sums: ValueSums, variance: float, was_found: bool
    ) -> Dependence | None:
        if sums.count < _FEWEST_VALUES or sums.n_free < _FEWEST_FREE:
            return None
        level, has_repeats = _STILL_THERE if was_found else self._level, self.has_repeats(smooth)
        is_series = cells.positions is not None and sums.count >= _FEWEST_FOR_SERIES
        is_serial = is_series and sums.pvalue_of_correlation() < level
        is_shared = sums.n_rows > sums.count and sums.pvalue_of_sharing() < level
        if not (is_serial or is_shared or (was_found and has_repeats and sums.pvalue_by_variances() < self._level)):
            return None
        is_shared = not is_serial and (has_repeats or self._rows_per_value(smooth) >= _REPEATED)
        found = Dependence(smooth.keys, cells, sums, *sums.variances(is_serial), is_shared)
        return found if found.long_run_variance > NOTABLE * variance else None

    def dispersion(
        self, smooth: Smooth, rows: Source, family: Family, residuals: ResidualSums, edf: float, own_edf: float
    ) -> float | None:
        """Pearson's estimate, if it is beyond chance. `smooth` is any automatic one, with `own_edf` of the `edf`."""
        df = rows.n_rows - edf
        if family.overdispersed is None or df < _FEWEST_FREE or residuals.pearson < NOTABLE * df:
            return None
        if family.is_binomial and not residuals.n_proportions:
            return self._of_binary_rows(smooth, rows, family, own_edf)

        def add_up(chunk: Chunk) -> list[float]:
            _, scores, weights = at_last_fit(chunk, family)
            return [((scores**2 / np.maximum(weights, np.finfo(float).tiny) - 1) ** 2).sum()]

        is_beyond_chance = self._is_beyond_chance(residuals.pearson - df, rows.total(add_up)[0])
        return residuals.pearson / df if is_beyond_chance else None

    def _of_binary_rows(self, smooth: Smooth, rows: Source, family: Family, edf: float) -> float | None:
        """Only weights can overdisperse these. If they count rows, the events and others at one value still cancel."""
        cells = Cells.of(replace(smooth, keys=smooth.keys[:1]), self._sample)._replace(by=None, level=None)
        sums = ValueSums.of(rows, family, cells, edf)
        if sums.count - edf < _FEWEST_FREE:
            return None
        excess = sums.scores**2 / (1 - edf / sums.count) - sums.weights
        ratio = 1 + excess.sum() / sums.weights.sum()
        is_weighted = sums.squares.sum() > NOTABLE * sums.weights.sum()
        return (
            ratio if is_weighted and ratio > NOTABLE and self._is_beyond_chance(excess.sum(), excess @ excess) else None
        )

    def _is_beyond_chance(self, excess: float, squares: float) -> bool:
        """A sum against the root of its terms' squares, so that one wild row is no evidence."""
        return bool(special.ndtr(-excess / np.sqrt(squares)) < self._level)

    def _rows_per_value(self, smooth: Smooth) -> float:
        return self._sample.n_rows / max(self._sample[key].n_distinct for key in smooth.keys)

    def _is_designed(self, smooth: Smooth) -> bool:
        """Whether each variable has a few repeated values on an even grid, most of which occur."""
        summaries = [self._sample[key] for key in smooth.keys]
        if any(each.n_distinct > _FEW_VALUES for each in summaries) or self._rows_per_value(smooth) < _REPEATED:
            return False
        return all(_is_even(np.diff(each.values)) for each in summaries)


def _is_even(gaps: Array) -> bool:
    """Months in days are even enough, and so are hours with a few missing."""
    return not len(gaps) or bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.75)
