"""The smoothing parameters θ of the penalised block, and the search for them."""

from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, PenalisedBlock
from gamformula.linalg.factors import Factor
from gamformula.progress import advance
from gamformula.solver.correlated_penalty import penalty_at
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.newton import Taylor, minimise, newton_step
from gamformula.solver.penalty import Penalty
from gamformula.solver.starts import ParameterRanges
from gamformula.solver.tapers import Tapers

_UNMOVED = 2e-3  # a change in a log smoothing parameter that moves its term's edf by under 0.2%


class Smoothness:
    """Each parameter is given by `sp=`, set by `df=`, or `chosen` by the criterion."""

    def __init__(self, design: Design, working: WorkingModel, log_sp: Array | None = None) -> None:
        self._design = design
        self.ranges = ParameterRanges.of(design, working)
        self.chosen = self.ranges.chosen
        self.log_sp = (self.ranges.start if log_sp is None else log_sp).copy()
        self.tapers = Tapers(design)
        self.found: Taylor | None = None  # the criterion where the latest search ended
        self.at_rest = True
        self.weights_matter = False  # whether their dependence on the fit has moved any search
        self._by_df = [block for block in design.penalised if block.spec.df is not None and block.spec.penalties.size]
        self._matched_serial: int | None = None
        self._trust = _TrustRegion(self.chosen.sum())
        self._latest_factor: tuple[tuple[int, float, bytes], Factor] | None = None

    def penalty(self, log_sp: Array | None = None) -> Penalty:
        """On all the coefficients, at the present θ or another, as a function of the chosen parameters."""
        return penalty_at(self._design, self.tapers.penalties, self.log_sp if log_sp is None else log_sp, self.chosen)

    def factor(self, working: WorkingModel, penalty: Penalty) -> Factor:
        """Of H + S. The latest is remembered, since several steps of a cycle ask for it."""
        key = working.serial, working.fisher_share, penalty.key
        if self._latest_factor is None or self._latest_factor[0] != key:
            self._latest_factor = None  # there may be no room for two
            self._latest_factor = key, penalty.factorise(working.hessian)
        return self._latest_factor[1]

    def match_df(self, working: WorkingModel) -> None:
        """Set the parameters that `df=` fixes, for these weights."""
        if self._matched_serial == working.serial:
            return
        self._matched_serial = working.serial
        for block in self._by_df:
            self.log_sp[block.parameters] = self._log_sp_for_df(block, working)

    def choose(self, partial: WorkingModel, criterion: Criterion) -> None:
        """Minimise the criterion over the chosen parameters, on the joint block's partial residual."""
        joint = self._design.joint
        if self.tapers.is_due:
            fisher = partial.towards_fisher()
            coefficients = self.factor(fisher, self.penalty().among(joint)).solve(fisher.sums)
            self.log_sp = self.tapers.scan(fisher, coefficients, self.log_sp, criterion)
            self._trust = _TrustRegion(self.chosen.sum())
        # The modes that a taper drops are as good as zero, and are often most of the work.
        kept = joint & self.tapers.kept
        working = partial if self.tapers.kept.all() else partial.among(kept[joint])
        log_sp = self.log_sp.copy()

        def criterion_at(chosen: Array, working: WorkingModel = working) -> Taylor:
            advance()
            log_sp[self.chosen] = chosen
            penalty = self.penalty(log_sp).among(kept)
            found = criterion(working, penalty, self.factor(working, penalty))
            if self.tapers.inflated:
                return found.plus(self.tapers.inflation_cost(partial, log_sp, self.chosen, criterion))
            return found

        start = self.log_sp[self.chosen]
        lower = np.maximum(self.ranges.lower[self.chosen], start - self._trust.radius)
        upper = np.minimum(self.ranges.upper[self.chosen], start + self._trust.radius)
        end, self.found, self.at_rest = minimise(criterion_at, start, lower, upper)
        self.log_sp[self.chosen] = end
        self._trust.record(end - start)
        if working.trace_gradient is not None and not self.weights_matter:
            self.weights_matter = _differ(self.found, criterion_at(end, replace(working, trace_gradient=None)))

    def rescale(self, factor: float) -> None:
        """Keep the smoothness as it is, when every weight is multiplied by this."""
        self.log_sp = self.log_sp + np.log(factor) * self._design.is_logarithm

    def _log_sp_for_df(self, block: PenalisedBlock, working: WorkingModel) -> float:
        assert block.spec.df is not None
        at = block.parameters.start
        return self.tapers.spectrum(block, working).log_sp_for(
            block.spec.df, self.ranges.lower[at], self.ranges.upper[at]
        )


class _TrustRegion:
    """The working model changes between searches, so a parameter can swing to and fro. This reins in any that does."""

    def __init__(self, size: int) -> None:
        self.radius = np.full(size, np.inf)
        self._last_move = np.zeros(size)

    def record(self, move: Array) -> None:
        is_swinging = (move * self._last_move < 0) & (np.abs(move) > 0.4 * np.abs(self._last_move))
        is_onward = move * self._last_move > 0
        self.radius = np.where(is_swinging, np.abs(move) / 2, np.where(is_onward, 1.5, 1.0) * self.radius)
        self._last_move = move


def _differ(first: Taylor, second: Taylor) -> bool:
    """Whether two criteria differ in where their minimum is, or in their relative curvature there."""
    change = first.plus(second, -1)
    shift = newton_step(change.gradient, first.hessian, np.ones(len(first.gradient), bool))
    bends = np.abs(change.hessian.diagonal()) > _UNMOVED * np.abs(first.hessian.diagonal())
    return bool(np.abs(shift).max() > _UNMOVED or bends.any())
