"""Backfitting on a working model: smooth each block's partial residual in turn.

The parametric and penalised terms are one block, solved jointly. Each local smoother is a block of its own, which has
a rule in place of a penalty: a matrix that takes the weighted sums of its partial residual to its coefficients.
"""

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, LocalBlock
from gamformula.linalg import Square
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.factors import ArrowFactor, EliminatedTail
from gamformula.solver.constraints import Constraints
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.smoothness import Smoothness
from gamformula.solver.windows import Window

_MOST_ALTERNATIONS = 12  # between the smoothing parameters and the windows, before the former are frozen


class Backfitter:
    """Holds the smoothness of every block from one cycle to the next."""

    def __init__(self, design: Design, smoothness: Smoothness, anchor: float) -> None:
        self._joint = design.joint
        self.smoothness = smoothness
        self.windows = [Window(block, position, anchor) for position, block in enumerate(design.local)]
        self._constraints = Constraints(design.penalised)
        self._n_choices = 0

    @property
    def chooses(self) -> bool:
        """Whether any smoothness is left to the data."""
        return bool(self.smoothness.chosen.any()) or any(each.block.spec.chooses_smoothness for each in self.windows)

    def window_of(self, block: LocalBlock) -> Window:
        return next(window for window in self.windows if window.block.coefficients.start == block.coefficients.start)

    def cycle(self, working: WorkingModel, coefficients: Array, criterion: Criterion | None) -> Array:
        """The coefficients that no block would change. With a `criterion`, each block first chooses its smoothness."""
        coefficients, smoothness = coefficients.copy(), self.smoothness
        smoothness.match_df(working)
        partial = working.partial(self._joint, coefficients)
        is_frozen = bool(self.windows) and self._n_choices >= _MOST_ALTERNATIONS
        if criterion and smoothness.chosen.any() and not is_frozen:
            smoothness.choose(partial, criterion.after(self._local_df()))
            self._n_choices += 1
        penalty = smoothness.penalty().among(self._joint)
        factor = smoothness.factor(partial, penalty)
        coefficients[self._joint] = self._constraints.solve(factor, partial.sums)
        if not self.windows:
            return self._constraints.exactly(coefficients)
        joint_df = len(partial.sums) - penalty.trace_with(factor.inverse)
        for window in self.windows:
            at = window.block.coefficients
            partial = working.partial(at, coefficients)
            window.match_df(partial)
            if criterion:
                own = criterion.after(joint_df + self._local_df() - window.trace)
                window.choose(partial, own.inflated(window.block.inflation))
            coefficients[at] = window.rule(partial) @ partial.sums
        # Further cycles at this smoothness would only creep towards a point that one solve gives.
        joint_rule = self._constraints.holding(dense_part(factor.inverse))
        if not isinstance(factor, ArrowFactor):
            return self._constraints.exactly(self._fixed_point(working, joint_rule, working.sums))
        tail = factor.tail.beside(working.hessian)
        head = self._fixed_point(working, joint_rule, tail.reduced_sums(working.sums), tail)
        return self._constraints.exactly(tail.completed(head, working.sums))

    def operators(self, working: WorkingModel) -> tuple[Square, Square]:
        """The matrix R for which the fixed point is R X'Wz, under Fisher's weights: without shapes, and with them."""
        working = working.towards_fisher()
        penalty = self.smoothness.penalty().among(self._joint)
        factor = self.smoothness.factor(working.partial(self._joint, working.at), penalty)
        tail = factor.tail.beside(working.hessian) if isinstance(factor, ArrowFactor) else None

        def operator(joint_rule: Array) -> Square:
            head = self._fixed_point(working, joint_rule, None, tail) if self.windows else joint_rule
            return head if tail is None else tail.operator(head)

        inverse = dense_part(factor.inverse)
        free = operator(inverse) if self.windows else factor.inverse
        return free, operator(self._constraints.holding(inverse)) if self._constraints.any_binds else free

    def smoothness_covariance(
        self, working: WorkingModel, coefficients: Array, criterion: Criterion, scale: float
    ) -> list[tuple[slice, Array]]:
        """What the choice of smoothness adds to each automatic term's covariance. mgcv's bases go without, as there."""
        smoothness = self.smoothness
        additions = smoothness.tapers.smoothness_covariance(working, coefficients, smoothness.log_sp, criterion, scale)
        for window in self.windows:
            if window.block.spec.chooses_smoothness:
                at, inflation = window.block.coefficients, window.block.inflation
                partial, own = working.partial(at, coefficients), criterion.inflated(inflation)
                additions.append((at, window.smoothness_covariance(partial, own, scale * inflation)))
        return additions

    def _fixed_point(
        self, working: WorkingModel, joint_rule: Array, sums: Array | None, tail: EliminatedTail | None = None
    ) -> Array:
        """Solve b_j = R_j (sums_j - sum over k != j of G_jk b_k) for all blocks j, whose rules are R_j.

        Without `sums`, the result is the matrix that gives b from any. The largest block is eliminated first, so that
        the cost grows only with the square of its size. Any wide random effects are already eliminated, as `tail`.
        """
        own_gram = dense_part(working.hessian)
        gram = own_gram if tail is None else tail.reduced
        rules = [(slice(0, len(joint_rule)), joint_rule)]
        for window in self.windows:
            at = window.block.coefficients
            rule = window.rule(working.partial(at, working.at))
            if tail is not None:  # the wide effects respond to this block too, by the change D in G_jj: b = R(r - Db)
                rule = np.linalg.solve(np.eye(len(rule)) + rule @ (gram[at, at] - own_gram[at, at]), rule)
            rules.append((at, rule))
        largest, rule = rules.pop(max(range(len(rules)), key=lambda index: len(rules[index][1])))
        rest = np.delete(np.arange(len(gram)), largest)
        if sums is None:
            alone = np.pad(rule, [(0, 0), (largest.start, len(gram) - largest.stop)])
            rest_sums = np.equal.outer(rest, np.arange(len(gram)))
        else:
            alone = rule @ sums[largest]
            rest_sums = sums[rest]
        # The largest block's coefficients are alone - response @ (those of the rest).
        cross = gram[rest, largest]
        response = rule @ cross.T
        coupling = gram[np.ix_(rest, rest)] - cross @ response
        targets = rest_sums - cross @ alone
        start = 0
        for at, rule in rules:
            own = slice(start, start + len(rule))
            coupling[own, own] -= gram[at, at]
            coupling[own] = rule @ coupling[own]
            targets[own] = rule @ targets[own]
            start = own.stop
        others = np.linalg.solve(np.eye(len(rest)) + coupling, targets)
        return np.concatenate([others[: largest.start], alone - response @ others, others[largest.start :]])

    def _local_df(self) -> float:
        return sum(window.trace for window in self.windows)
