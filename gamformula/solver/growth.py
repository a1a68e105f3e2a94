"""Which automatic bases limit a fit, and by how much to enlarge them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock, Smooth
from gamformula.formula import SmoothTerm
from gamformula.rows import Source
from gamformula.smoothers import Sample
from gamformula.smoothers.breaks import between
from gamformula.solver.independent_rows import IndependentRows
from gamformula.solver.noise import Noise
from gamformula.solver.patterns import Grid, cell_totals, finest_patterns
from gamformula.solver.scoring import LocalScoring

_BUSY, _FULL = 0.5, 0.85  # edf per basis function: below the first a basis is ample, and above the second too small
_FULL_ON_CLUSTERS = 0.65  # since knots among sparse rows stay idle while those among dense rows are all in use
# The z-scores that count as a pattern. A false one survives every enlargement, so after the first the bar is higher.
_SIGNIFICANT, _STILL_SIGNIFICANT = 4.2, 6.0
_MOST_CELLS = 1024  # along one variable, which is more than the largest basis has knots
_EXACT = 1e-9  # share of the deviance at the start, below which nothing is left to fit
_FEWEST_TO_FILL = 8  # coefficients, of which a last quarter is then enough to judge
_FUNCTIONS_PER_WINDOW = 3  # of a local smoother's basis, for each degree of freedom that it can hold
_MOST_DOUBLINGS = 4  # of a basis's size at once, shared among its variables, since a pattern may be false
_NOISE_SDS = 2.5  # above its mean, at which the roughest modes' mean square counts as signal


class Leftovers(NamedTuple):
    """What a fit leaves along each smooth whose basis could grow."""

    smooths: list[Smooth]
    grids: list[Grid]
    totals: list[Array]

    @classmethod
    def of(
        cls,
        smooths: Sequence[Smooth],
        fit: LocalScoring[IndependentRows],
        rows: Source,
        sample: Sample,
        doublings: Mapping[SmoothTerm, int],
    ) -> Leftovers:
        fitted = set() if is_exact(fit) else {term.label for term in fit.design.terms if len(term.coefficients)}
        smooths = [each for each in smooths if each.plan.automatic and not each.plan.complete and each.label in fitted]
        grids = [_grid(smooth, sample, doublings[smooth.term]) for smooth in smooths]
        totals = cell_totals(*fit.likelihood.innovations(fit.coefficients, rows), grids) if grids else []
        return cls(smooths, grids, totals)


def capacity(smooth: Smooth, fit: LocalScoring) -> float:
    """The degrees of freedom that its basis can hold."""
    block = fit.design.blocks[smooth.label][-1]
    return block.size if isinstance(block, PenalisedBlock) else smooth.plan.basis.size / _FUNCTIONS_PER_WINDOW


def is_exact(fit: LocalScoring) -> bool:
    return bool(fit.working.deviance(fit.coefficients) < _EXACT * fit.working.total)


def short_bases(
    leftovers: Leftovers, fit: LocalScoring, edf: Array, doublings: Mapping[SmoothTerm, int], noise: Noise
) -> list[tuple[Smooth, int]]:
    """The smooths whose basis is too small, each with the number of further doublings that it needs.

    A basis is too small when the fit uses nearly all of it, or leaves a pattern finer than it can follow.
    """
    short = []
    for smooth, cells in zip(leftovers.smooths, finest_patterns(leftovers.totals, leftovers.grids), strict=True):
        if smooth.label in noise.dependence and noise.dependence[smooth.label].correlation:
            cells = 0  # correlated noise is itself a pattern at some scale
        block, dimension = fit.design.blocks[smooth.label][-1], len(smooth.keys)
        if isinstance(block, PenalisedBlock):
            is_full = block.size > _FEWEST_TO_FILL and _is_full(fit, edf, block, smooth.plan.clustered)
            is_biased = False
        else:
            window = fit.backfitter.window_of(block)
            is_full, is_biased = window.at_narrowest, window.cramped
        if smooth.plan.at_limit and block.spec.df is None:  # being full costs little unless that shows
            is_full = is_full and (cells > 0 or is_biased)
        needed = cells / 2**dimension if block.spec.df is None else 0  # a function follows two cells along each axis
        more = min(int(np.ceil(np.log2(max(needed / capacity(smooth, fit), 1)))), _MOST_DOUBLINGS // dimension)
        if dimension > 1 and doublings[smooth.term] >= 2:  # larger surfaces are too dear to try on suspicion
            more = 0
        if more or is_full or smooth.label in noise.too_fine:
            short.append((smooth, max(more, 1)))
    return short


def _is_full(fit: LocalScoring, edf: Array, block: PenalisedBlock, is_clustered: bool) -> bool:
    """Whether a basis, ordered from smooth to rough, is nearly all in use, or finds signal in its last quarter."""
    at, full = block.coefficients, _FULL_ON_CLUSTERS if is_clustered else _FULL
    share = edf[at].mean()
    if not _BUSY < share < full:
        return bool(share >= full)
    rough = slice(at.stop - (at.stop - at.start) // 4, at.stop)
    information = fit.working.expected.diagonal()[rough]
    scores = fit.coefficients[rough] * information + fit.smoothness.penalty().times(fit.coefficients)[rough]
    squares = scores**2 / (information * fit.scale * block.inflation + 1e-300)  # chi-squared on 1 df, if only noise
    return bool(squares.mean() > 1 + _NOISE_SDS * np.sqrt(2 / len(squares)))


def _grid(smooth: Smooth, sample: Sample, doublings: int) -> Grid:
    keys = [key for key in smooth.keys if sample[key].n_distinct > 1]
    per_axis = int(min(sample.n_rows / 2, _MOST_CELLS * len(keys) ** 2) ** (1 / len(keys)))
    edges = {key: between(sample.breaks(key, max(per_axis, 2) + 1)) for key in keys}
    return Grid(edges, smooth.by, smooth.level, _STILL_SIGNIFICANT if doublings else _SIGNIFICANT)
