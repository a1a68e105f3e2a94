"""The fit and the noise depend on one another: a curve that follows the noise hides it. So they take turns."""

from collections.abc import Sequence

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Smooth
from gamformula.rows import Source
from gamformula.smoothers import Sample
from gamformula.solver.growth import Leftovers, capacity, is_exact
from gamformula.solver.noise import Noise, NoiseJudge
from gamformula.solver.residuals import ResidualSums
from gamformula.solver.scoring import LocalScoring

_SETTLED = 1.2  # a ratio of two inflations, which moves a spline's edf by under 5%
_MOST_REVISIONS = 12
_CROWDED = 1 / 3  # edf for each distinct value, from which a fit leaves too little of their own effects to test
_NOISELESS = 1e-5  # of a smooth's own variance: residuals this small are its error in following an exact curve
_AMPLE = 0.5  # edf for each function of a basis, up to which it does not limit a curve
# The cells that the growth of a basis looks at also show most dependence, for nothing. Only a smooth whose cells' sums
# vary this many standard errors, and this many times, more than independent rows' would gets a pass of its own.
_SUSPECT_Z, _SUSPECT_RATIO = 1.5, 1.08


class NoiseSearch:
    """`inflations` are for the next fit, and `found` is what the latest one's residuals show."""

    def __init__(self, sample: Sample, is_wanted: bool) -> None:
        self._sample = sample
        self._is_wanted = is_wanted
        self.found = Noise()
        self.inflations: dict[str, float] = {}
        self._tried_stiff: set[str] = set()
        self._n_revisions = 0

    def revise(
        self,
        smooths: Sequence[Smooth],
        fit: LocalScoring,
        rows: Source,
        edf: Array,
        residuals: ResidualSums,
        leftovers: Leftovers,
    ) -> bool:
        """Judge the noise from this fit, and say whether that calls for another."""
        smooths = [each for each in smooths if self._is_wanted and _is_automatic(each, fit)]
        df = rows.n_rows - edf.sum()
        if not smooths or df < 1 or not fit.converged:
            return False
        judge, family = NoiseJudge(self._sample, len(smooths)), fit.likelihood.family
        terms = {term.label: term.coefficients for term in fit.design.terms}
        own_edf = {each.label: float(edf[terms[each.label]].sum()) for each in smooths}
        totals = {each.label: total for each, total in zip(leftovers.smooths, leftovers.totals, strict=True)}
        dispersion = judge.dispersion(smooths[0], rows, family, residuals, edf.sum(), own_edf[smooths[0].label])
        variance = dispersion or (1.0 if family.known_scale else residuals.pearson / df)
        dependence, stiff, too_fine = {}, {}, set()
        for smooth in smooths:
            label, has_repeats = smooth.label, judge.has_repeats(smooth)
            was_found, fitted = label in self.found.dependence, _sum_of_squares(fit, terms[label])
            is_suspect = _is_suspect(totals[label], own_edf[label]) if label in totals else not is_exact(fit)
            found, finer_edf = None, 0.0
            if (was_found or has_repeats or is_suspect) and variance * rows.n_rows > _NOISELESS * fitted:
                found, finer_edf = judge.dependence(smooth, rows, family, own_edf[label], variance, was_found)
            if finer_edf > _AMPLE * capacity(smooth, fit) and label in totals and not smooth.plan.at_limit:
                too_fine.add(label)
            if found:
                dependence[label] = found
            elif has_repeats and label not in self._tried_stiff:
                count = self._sample.count_distinct(smooth.keys, np.inf)
                if own_edf[label] > _CROWDED * count:  # so start from the other side: all that it fits may be noise
                    self._tried_stiff.add(label)
                    stiff[label] = max(fitted / count / fit.scale, 1.0)
        self.found = Noise(dispersion, dependence, frozenset(too_fine))
        wanted = {each.label: self.found.inflation(each.label, fit.scale) for each in smooths} | stiff
        changes = np.array([factor / self.inflations.get(label, 1.0) for label, factor in wanted.items()])
        if self._n_revisions == _MOST_REVISIONS or np.abs(np.log(changes)).max() < np.log(_SETTLED):
            return False
        self._n_revisions += 1
        self.inflations = {label: factor for label, factor in wanted.items() if factor > 1}
        return True


def _is_automatic(smooth: Smooth, fit: LocalScoring) -> bool:
    blocks = fit.design.blocks[smooth.label]
    return smooth.plan.automatic and bool(blocks) and blocks[-1].size > 0 and blocks[-1].spec.chooses_smoothness


def _is_suspect(totals: Array, edf: float) -> bool:
    sums, squares = totals.reshape(2, -1)
    products = sums**2 - squares  # of distinct rows in a cell
    excess = products.sum() + edf * squares.mean()  # the fit has taken about one cell's worth for each df
    return bool(excess > _SUSPECT_Z * np.linalg.norm(products) and excess > (_SUSPECT_RATIO - 1) * squares.sum())


def _sum_of_squares(fit: LocalScoring, at: Array) -> float:
    coefficients = fit.coefficients[at]
    return float(coefficients @ fit.working.expected[np.ix_(at, at)] @ coefficients)
