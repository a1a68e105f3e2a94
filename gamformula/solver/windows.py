"""The width of a local smoother's window, and the search for it."""

from collections.abc import Callable
from functools import cache

import numpy as np
lazy from scipy.optimize import brentq

from gamformula.arrays import Array
from gamformula.design import LocalBlock
from gamformula.progress import advance
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel

_SCAN_STRIDE = 5  # candidates between the stops of a scan of the whole range
_SCANS = 2  # the first sees a residual that later blocks have not yet cleaned
_SPREAD_STRIDE = 4  # candidates between the widths that the bands allow for
_IMPLAUSIBLE = 8  # a rise in AIC that leaves a width under 2% of the best one's weight
_MOST_CHANGES = 8  # after which the width is frozen, since two near-equal choices can alternate for ever
_MOST_MATCHES = 32  # likewise for `df=`, which rightly changes the width in every early cycle
_KEEP_UP_TO = 5e7  # numbers in the remembered rules


class Window:
    """`position` is the block's among the local ones. `anchor` is the weight that a window gives to the mean."""

    def __init__(self, block: LocalBlock, position: int, anchor: float) -> None:
        self.block = block
        self._position = position
        self._anchor = anchor
        self._widths = block.spec.widths  # the candidates, from narrow to wide
        self._index = len(self._widths) // 3
        self.width = float(self._widths[self._index])
        self.trace = 0.0  # of its own smoother, without the constant if it is centred
        self.cramped = False  # whether its narrowest window still leaves far more bias than noise
        self._searches = 0
        self._changes = 0
        self._rules: dict[tuple[float, bool], tuple[Array, float]] = {}
        self._rules_serial: int | None = None

    @property
    def at_narrowest(self) -> bool:
        """Whether a narrower window than the basis can hold might do better."""
        return len(self._widths) > 1 and self.width < self._widths[1]

    def rule(self, partial: WorkingModel) -> Array:
        """The rule at the present width."""
        rule, self.trace = self._rule(partial, self.width)
        return rule

    def match_df(self, partial: WorkingModel) -> None:
        """Set the width that `df=` fixes, for these weights."""
        df = self.block.spec.df
        if df is None or self._changes > _MOST_MATCHES:
            return

        def excess(log_width: float) -> float:
            return self._rule(partial, float(np.exp(log_width)))[1] - df - (self.block.means is None)

        now = np.log(self.width)
        miss = abs(excess(now))
        if miss < 1e-6:
            return
        # A hard-edged window's trace is a step function of its width, so no width may give `df`. Keep the present
        # one while the step across `df` is still there.
        if self._changes and miss > 1e-3 and excess(now - 1e-4) * excess(now + 1e-4) < 0:
            return
        self._changes += 1
        end = np.log(self._widths[0 if excess(now) < 0 else -1])
        found = end if excess(end) * excess(now) > 0 else brentq(excess, now, end, xtol=1e-8)
        self.width = float(np.exp(found))

    def choose(self, partial: WorkingModel, criterion: Criterion) -> None:
        """Pick the candidate with the least corrected AIC (Hurvich, Simonoff and Tsai 1998), or GCV."""
        if not self.block.spec.chooses_smoothness or self._changes >= _MOST_CHANGES:
            return
        measure = cache(lambda index: self._measure(partial, index))

        def score(index: int) -> float:
            return _information(*measure(index), criterion)

        last, best = len(self._widths) - 1, self._index
        if self._searches < _SCANS:
            best = 0
            for index in range(last % _SCAN_STRIDE or _SCAN_STRIDE, last + 1, _SCAN_STRIDE):
                best = min(index, best, key=score)
                # Wider windows leave more deviance still, so none can win once it alone is too much.
                if _information(measure(index)[0], 0, criterion) > score(best):
                    break
            best = _descend(score, best, 2, last)
        best = _descend(score, best, 1, last)
        if best == 0 and last > 0:
            self.cramped = score(1) - score(0) > _IMPLAUSIBLE + 2 * measure(0)[1]
        else:
            self.cramped = False
        self._searches += 1
        self._changes += best != self._index
        self._index, self.width = best, float(self._widths[best])

    def smoothness_covariance(self, partial: WorkingModel, criterion: Criterion, scale: float) -> Array:
        """The mean square of the coefficients' change over nearby widths, under Akaike's weights."""
        chosen, chosen_trace = self._rule(partial, self.width, draft=True)
        best = self._score(partial, criterion, self._index)
        total, weight = np.zeros_like(chosen), 0.0
        for stride in (-_SPREAD_STRIDE, _SPREAD_STRIDE):
            previous = chosen_trace
            for index in range(self._index + stride // 2, len(self._widths) if stride > 0 else -1, stride):
                if (gap := self._score(partial, criterion, index) - best) > _IMPLAUSIBLE:
                    break
                rule, trace = self._rule(partial, float(self._widths[index]), draft=True)
                # A prior that is flat in the trace, since all wide windows give the same line.
                share = np.exp(-max(gap, -_IMPLAUSIBLE) / 2) * abs(trace - previous)
                previous = trace
                change = rule - chosen
                move = change @ partial.sums
                total += share * (np.outer(move, move) + scale * change @ partial.hessian @ change.T)
                weight += share
        return total / (weight or 1)

    def _score(self, partial: WorkingModel, criterion: Criterion, index: int) -> float:
        return _information(*self._measure(partial, index), criterion)

    def _measure(self, partial: WorkingModel, index: int) -> tuple[float, float]:
        """A candidate's deviance and trace."""
        rule, trace = self._rule(partial, float(self._widths[index]), draft=True)
        return partial.deviance(rule @ partial.sums), trace

    def _rule(self, partial: WorkingModel, width: float, draft: bool = False) -> tuple[Array, float]:
        """The rule and its trace, remembered for as long as the weights stand. A `draft` is a cheaper one."""
        gram, site_weights = np.asarray(partial.hessian), partial.row_weights.by_site[self._position]
        if partial.serial != self._rules_serial or len(self._rules) * gram.size > _KEEP_UP_TO:
            self._rules_serial, self._rules = partial.serial, {}
        if (width, draft) not in self._rules:
            advance()
            anchor = self._anchor * site_weights.sum() / partial.row_weights.total  # in the units of a numeric `by`
            rule = self.block.rule(width, site_weights, gram, anchor, draft)
            self._rules[width, draft] = rule, float(np.vdot(rule, gram))
        return self._rules[width, draft]


def _descend(score: Callable[[int], float], index: int, stride: int, last: int) -> int:
    """Step from candidate to candidate for as long as the score falls."""
    while (better := min(index, min(index + stride, last), max(index - stride, 0), key=score)) != index:
        index = better
    return index


def _information(deviance: float, trace: float, criterion: Criterion) -> float:
    """Corrected AIC, or for GCV its logarithm (UBRE where the scale is known), on the scale of a deviance."""
    n, df = criterion.n_rows, criterion.gamma * max(trace, 0)
    if df >= n - 2:
        return np.inf
    if criterion.scale_df is None:
        return deviance / criterion.dispersion + 2 * df * (1 if criterion.method == "GCV" else n / (n - df - 1))
    if criterion.method == "GCV":
        return n * (np.log(deviance) - 2 * np.log(n - df))
    return n * (np.log(deviance) + 2 * (df + 1) / (n - df - 2))
