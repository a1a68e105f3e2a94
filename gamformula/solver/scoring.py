"""Local scoring: one loop that takes β, θ and ψ together to the nearest minimum.

Each cycle has three steps:

1. Backfit the working model, choosing θ on it. That needs no pass over the rows.
2. Move β towards the result, and expand the likelihood there into a new working model.
3. Take one Newton step in the likelihood's own parameters ψ and its scale.

For a Gaussian model the first working model is exact, and only step 1 is taken.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design
from gamformula.errors import GamError
from gamformula.linalg import Square
from gamformula.solver.backfitting import Backfitter
from gamformula.solver.criterion import Criterion
from gamformula.solver.family_parameters import ParameterSearch, criterion_in_parameters
from gamformula.solver.likelihood import Likelihood, WorkingModel
from gamformula.solver.smoothness import Smoothness

# Changes in the fit, relative to the spread of the working response.
_NEAR = 0.1  # from here the weights are good enough to choose smoothness with
_TOLERANCE = 1e-6
_PARAMETRIC_TOLERANCE = 1e-10  # without smooths, where the numbers are to be glm's in every digit
_LAST_STEP = 100  # the last step, after which the weights are not updated, is at most this many tolerances
_SEPARATED = 1e-5  # rows on their way to infinity then hold 1e-10 of the deviance
_HELD_FROM = 1e-4  # θ is held from here: log|H + S| falls without end as those rows lose weight, and θ would chase it
_UNRESOLVED = 1e-5  # the gain from a shorter step is lost in the deviance's rounding error, so it is taken on trust

_RESCAN = 0.15  # change in the log of the rows' total weight
_ANCHOR = 2e-3  # of one row's weight
_MOST_HALVINGS = 30
# Shares of the way from the observed weights to Fisher's. Under heavy tails, a row that is r standard deviations away
# has about 1 / r^2 of Fisher's weight, so these reach to r = 1e6.
_DAMPINGS = 4.0 ** np.arange(-20, 0)


class Cycle(NamedTuple):
    deviance: float
    change: float
    halvings: int


class NoValidStart(GamError):
    """No step from the first guess gives a finite deviance."""


class LocalScoring[AnyLikelihood: Likelihood]:
    """Starts from a working model, and from the usual θ unless `log_sp` is given. `run` takes it to the minimum."""

    def __init__(
        self,
        likelihood: AnyLikelihood,
        design: Design,
        criterion: Criterion,
        working: WorkingModel,
        log_sp: Array | None = None,
    ) -> None:
        self.likelihood = likelihood
        self.design = design
        self.criterion = criterion
        self.working = working
        self.coefficients = working.at
        self.smoothness = Smoothness(design, working, log_sp)
        # A window without events, as around an outlier, would otherwise send its fit to minus infinity.
        anchor = 0.0
        if likelihood.can_separate:
            anchor = _ANCHOR * min(working.row_weights.total / likelihood.n_rows, 1)
        self.backfitter = Backfitter(design, self.smoothness, anchor)
        self.history: list[Cycle] = []
        self.converged = False
        self._spread = working.total + working.floor + anchor  # z'Wz, which changes are relative to
        # Only a restart has a fit to improve on. Otherwise the first step need only be valid.
        self._deviance = np.inf if log_sp is None else working.deviance(working.at)
        self._has_parameters = len(likelihood.parameters) > 0
        self._parameters_moved = self._has_parameters
        self._parameter_search = ParameterSearch()
        self._is_choosing = likelihood.is_quadratic or not (self.backfitter.chooses or self._has_parameters)
        self._holds_smoothness = False
        self._is_stuck = False
        self._at_saddle = False
        self._scanned_weight: float | None = None
        self._tolerance = _TOLERANCE if design.penalties.size or design.local else _PARAMETRIC_TOLERANCE

    def run(self, max_cycles: int) -> LocalScoring[AnyLikelihood]:
        while len(self.history) < max_cycles and not self.converged:
            step, change = self._backfit()
            is_separating = self.likelihood.is_separating(step)
            self.converged = self._is_at_rest(change, is_separating)
            self._holds_smoothness = is_separating and change < _HELD_FROM
            halvings = 0
            if not (self.converged or self.likelihood.is_quadratic):
                change, halvings = self._advance(step, change)
            elif not is_separating:  # a separating step is left as `Solution.next_step`, by which it is recognised
                self.coefficients = self.coefficients + step
                self._deviance = self.working.deviance(self.coefficients)
            self.history.append(Cycle(self._deviance, change, halvings))
            if self._is_stuck:
                break
        self.converged &= self.smoothness.at_rest
        return self

    @property
    def weights_matter(self) -> bool:
        """Whether the criterion must allow for the weights' dependence on the fit. ψ acts on them directly."""
        return self._has_parameters or self.criterion.integrates_fully or self.smoothness.weights_matter

    @property
    def scale(self) -> float:
        """REML's or ML's estimate."""
        return self.criterion.scale(self.penalised_deviance())

    def penalised_deviance(self) -> float:
        return self.working.deviance(self.coefficients) + self._shrinkage(self.coefficients)

    def _is_at_rest(self, change: float, is_separating: bool) -> bool:
        """The stopping rule: this step is short, and if the steps go on shrinking, the next is within the tolerance.

        Separation is the one exception. Its steps never shorten, and only the weight of the rows that they move does.
        """
        if self.likelihood.is_quadratic and not self.design.local:
            return True
        if not self.history or not self._is_choosing or self._parameters_moved:
            return False
        if is_separating:
            return change < _SEPARATED
        if self._holds_smoothness:  # it was not separation after all, so θ may have further to go
            return False
        # A step can be short by chance if the steps before it did not shrink, or if a window may yet jump.
        earlier, previous = [np.inf, *(cycle.change for cycle in self.history)][-2:]
        is_steady = previous < earlier / 2 and not self.design.local
        rate = min(change / min(previous, 1.0), 1.0) if is_steady and previous > 0 else 1.0
        return change * max(rate, 1 / _LAST_STEP) < self._tolerance

    def _advance(self, step: Array, change: float) -> tuple[float, int]:
        """Steps 2 and 3, and the start of choosing smoothness. Returns the change that was tried, and its halvings."""
        was_choosing = self._is_choosing
        if not was_choosing and change < _NEAR:
            self._is_choosing = True
            if self._can_choose_at_once and self.history:
                step, change = self._backfit()
        halvings = self._move(step, change)
        if halvings == _MOST_HALVINGS:  # no step helps at this smoothness, so only another can
            self._is_stuck = was_choosing
            self._is_choosing = True
        elif self._leaves_a_saddle(change):
            self._is_choosing = False
        if self._is_choosing and self._searches_parameters:
            self._step_parameters()
        return change, halvings

    def _leaves_a_saddle(self, change: float) -> bool:
        """Then θ and ψ wait for β. Where H + S turns singular log|H + S| has a pole, which would draw them back."""
        return self._at_saddle and change > _UNRESOLVED

    @property
    def _can_choose_at_once(self) -> bool:
        """That saves a pass, but without a scan the early weights can lead the search to another minimum."""
        all_scan = all(block.spec.scan for block in self.design.penalised if block.spec.chooses_smoothness)
        return all_scan and self.likelihood.is_canonical and not self._searches_parameters

    @property
    def _searches_parameters(self) -> bool:
        needs_scale = not self.likelihood.known_scale and bool(self.smoothness.chosen.any())
        return self.criterion.method != "GCV" and (self._has_parameters or needs_scale)

    # 1. Backfit

    def _backfit(self) -> tuple[Array, float]:
        """The step to the next coefficients, and the change that it makes in the fit."""
        step = self._target() - self.coefficients
        return step, float(np.sqrt(max(step @ (self.working.expected @ step), 0) / self._spread))

    def _target(self) -> Array:
        criterion = self.criterion if self._is_choosing and not self._holds_smoothness else None
        self._at_saddle = False
        try:
            return self.backfitter.cycle(self.working, self.coefficients, criterion)
        except np.linalg.LinAlgError:
            if self.working.is_fisher:
                raise
        # The observed weights have no minimum here. Fisher's choose the smoothness, but their steps only creep off a
        # saddle, so the step is Newton's with the least damping that makes it one of descent (Levenberg's method).
        self._at_saddle = True
        observed, self.working = self.working, self.working.towards_fisher()
        target = self.backfitter.cycle(self.working, self.coefficients, criterion)
        for share in _DAMPINGS:
            with suppress(np.linalg.LinAlgError):
                return self.backfitter.cycle(observed.towards_fisher(share), self.coefficients, None)
        return target

    # 2. Move

    def _move(self, step: Array, change: float) -> int:
        """Halve the step until it lowers the penalised deviance, and expand there. Returns the number of halvings."""
        start = self.coefficients
        # A local smoother minimises nothing. So add the linear term 2 g'β that makes its target the minimum of the
        # working model, where g = X'W(z - X target) on its coefficients.
        tilt = self.working.sums - self.working.hessian @ (start + step)
        tilt = np.where(self.design.joint, self.working.tilt, tilt)

        def merit(coefficients: Array, deviance: float) -> float:
            return deviance + self._shrinkage(coefficients) + 2 * tilt @ (coefficients - start)

        limit = np.inf if change < _UNRESOLVED else merit(start, self._deviance) + 1e-12 * self._spread
        # The trace's gradient adds half to the cost of a pass, so one that moved nothing is carried along unchanged.
        carried = None if self.weights_matter else self.working.trace_gradient
        trace_of = self._derivative_in_hessian() if carried is None else None
        for halvings in range(_MOST_HALVINGS):
            working = self._expand(start + step / 2**halvings, trace_of)
            if np.isfinite(working.deviance_at) and merit(working.at, working.deviance_at) <= limit:
                self._accept(working if carried is None else replace(working, trace_gradient=carried))
                return halvings
        if not self.history:
            raise NoValidStart
        return _MOST_HALVINGS

    def _expand(self, at: Array, trace_of: Square | None) -> WorkingModel:
        # A local smoother's fixed point depends on the weights, and is defined by Fisher's. So is GCV's edf.
        working = self.likelihood.expand(at, not self.design.local, trace_of, self.criterion.method == "GCV")
        if not self.criterion.integrates_fully or trace_of is None or working.trace_gradient is None:
            return working
        # log|H + S| has the gradient g in β, and g - HMg in the unpenalised coefficients when the others follow them.
        # That part moves from the criterion into the deviance, so that those coefficients minimise the two together.
        gradient = working.trace_gradient
        own = (gradient - working.hessian @ (trace_of @ gradient)) * ~self.smoothness.penalty().penalised
        return replace(working, trace_gradient=gradient - own).tilted(own * self.criterion.gamma * self.scale / 2)

    def _accept(self, working: WorkingModel) -> None:
        self.working = working
        self.coefficients = working.at
        self._deviance = working.deviance_at

    def _derivative_in_hessian(self) -> Square | None:
        """The M of tr(MH), if the criterion is to allow for the weights' movement."""
        is_needed = self._is_choosing and (self._has_parameters or self.smoothness.chosen.any())
        if not is_needed or self.design.local:
            return None
        penalty = self.smoothness.penalty()
        try:
            factor = self.smoothness.factor(self.working, penalty)
            return self.criterion.derivative_in_hessian(self.working, penalty, factor)
        except np.linalg.LinAlgError:  # the observed weights are not yet positive on balance
            return None

    def _shrinkage(self, coefficients: Array) -> float:
        """β'Sβ."""
        return float(coefficients @ self.smoothness.penalty().times(coefficients))

    # 3. The likelihood's own parameters

    def _step_parameters(self) -> None:
        trace_of, direction = self._derivative_in_hessian(), None
        if self._has_parameters and trace_of is not None and self.working.trace_gradient is not None:
            direction = self.smoothness.factor(self.working, self.smoothness.penalty()).solve(
                self.working.trace_gradient
            )
        shrinkage = self._shrinkage(self.coefficients)
        form = None if direction is None else trace_of
        criterion = criterion_in_parameters(self.likelihood, self.working, shrinkage, self.criterion, form, direction)
        step = self._parameter_search.step(self.likelihood, self.scale, criterion)
        self.likelihood = self.likelihood.with_parameters(step.parameters)
        self._parameters_moved = step.moved
        if step.moved:
            self.smoothness.rescale(step.weight_ratio)
            self._accept(
                self._expand(self.coefficients, None if trace_of is None else trace_of * (1 / step.weight_ratio))
            )
        if not self.likelihood.known_scale:
            self.criterion = self.criterion.at_scale(step.scale, self.penalised_deviance())
        # The taper that suited one precision of the rows may have dropped modes that another calls for.
        weight = self.working.row_weights.total
        if self._scanned_weight is None or abs(np.log(weight / self._scanned_weight)) > _RESCAN:
            self._scanned_weight = weight
            self.smoothness.tapers.scan_again()
