"""A likelihood's own parameters ψ and its scale φ, by the criterion that chooses the smoothness (Wood et al. 2016).

With β held, V(ψ, φ) = (P / 2φ − ℓ_saturated) / γ + ½ log|H + S| − ½ n_fixed log φ. To first order, ψ changes
log|H + S| by tr(M dH), and by a further g'dβ = g'(H + S)^-1 d(score), where g is the gradient of tr(MH) in β.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import Likelihood, WorkingModel
from gamformula.solver.newton import FLAT, Taylor, free_to_move, newton_step

_DIFFERENCE = 2e-3  # errs by its square, and leaves the second differences of a million rows' likelihood 5 digits
_LONGEST_STEP = 1.5  # β is held, so a long step is on stale information
_MOST_DECAY = 0.95  # which makes a step about three times as long
_NEGLIGIBLE = 1e-7  # gain in log-likelihood
_TRUSTED = 0.1  # a step this short is taken without a pass to check it
_IDLE = 1e-3  # of the largest effect of one parameter's step on the criterion
_AT_BOUND = 1e-6  # a family stores its parameters transformed, so a bound comes back with rounding error


type Values = Callable[[Array], Array]  # V at each row of ψ and then any log φ


class Step(NamedTuple):
    parameters: Array
    scale: float  # 1 where it is known
    moved: bool  # whether the parameters did
    weight_ratio: float  # by which they change a typical weight, which the smoothing parameters must follow


class ParameterSearch:
    """Newton's method, with one step in each cycle.

    The data fix a Tweedie's variance at the typical mean, scale * mean ** p, far better than its scale or p, and
    likewise the penalty's ratio to the weights. Both are held as p moves, or the steps would have to follow a narrow,
    curved valley.
    """

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None  # the first parameter, and the curvature along it

    def step(self, likelihood: Likelihood, scale: float, criterion: Values) -> Step:
        count, start = len(likelihood.parameters), _packed(likelihood, scale)
        level, gradient, hessian = derivatives(criterion, likelihood, scale)
        lower, upper = np.full(len(start), -np.inf), np.full(len(start), np.inf)
        lower[:count], upper[:count] = likelihood.parameter_bounds
        free = free_to_move(start, gradient, lower + _AT_BOUND, upper - _AT_BOUND)
        step = _step(gradient, hessian, free)
        if count and step[0]:
            # Only the first parameter levels off. The others follow it along their valley, H^-1's first column.
            valley = newton_step(-np.eye(len(step))[0], hessian, free)
            step += (self._stride(start[0], step[0], hessian) - 1) * step[0] * valley / valley[0]
        end = np.clip(start + step, lower, upper)
        # On whole numbers a Tweedie likelihood has many minima, and a long step can land on a ridge between them.
        while count and np.abs(end - start).max() > _TRUSTED and not criterion(end[None])[0] < level:
            end = (start + end) / 2
        (ratio,) = likelihood.weight_ratios(end[None, :count])
        scale = 1.0 if likelihood.known_scale else float(np.exp(end[-1])) * ratio
        return Step(end[:count], scale, bool(count and step.any()), ratio)

    def _stride(self, at: float, step: float, hessian: Array) -> float:
        """Where the likelihood levels off, Newton's steps fall short.

        If the curvature decays as exp(-r x), the minimum is at -log(1 - r s) / r, where s is Newton's step.
        """
        last, self._last = self._last, None
        if np.linalg.eigvalsh(hessian)[0] <= 0:
            return 1.0
        curvature = 1 / np.linalg.inv(hessian)[0, 0]
        self._last = at, curvature
        if last is None or step * (at - last[0]) <= 0 or curvature >= last[1]:
            return 1.0
        decay = min(step * np.log(last[1] / curvature) / (at - last[0]), _MOST_DECAY)
        return float(-np.log1p(-decay) / decay)


def criterion_in_parameters(
    likelihood: Likelihood,
    working: WorkingModel,
    shrinkage: float,
    criterion: Criterion,
    trace_of: Square | None,
    direction: Array | None,
) -> Values:
    """With β held. `shrinkage` is β'Sβ.

    `trace_of` is M and `direction` is (H + S)^-1 g, or both are None to leave out the change in log|H + S|.
    The scale and the penalty are in units of a typical weight, and so move with ψ.
    """
    count = len(likelihood.parameters)

    def values(points: Array) -> Array:
        scales = np.ones(len(points)) if likelihood.known_scale else np.exp(points[:, -1])
        ratios = likelihood.weight_ratios(points[:, :count])
        saturated, deviance, trace = likelihood.along_parameters(
            working.at, points[:, :count], scales * ratios, trace_of, direction
        )
        penalised = deviance / ratios + (shrinkage if count else shrinkage + working.deviance(working.at))
        determinants = trace / ratios - criterion.n_fixed * np.log(scales)
        return (penalised / (2 * scales) - saturated) / criterion.gamma + determinants / 2

    return values


def derivatives(criterion: Values, likelihood: Likelihood, scale: float) -> Taylor:
    """At the present parameters, by differences."""
    start = _packed(likelihood, scale)
    values = criterion(start + _DIFFERENCE * _stencil(len(start)))
    return Taylor(values[0], *_differences(values - values[0], len(start)))


def _packed(likelihood: Likelihood, scale: float) -> Array:
    return np.append(likelihood.parameters, [] if likelihood.known_scale else [np.log(scale)])


def _step(gradient: Array, hessian: Array, free: Array) -> Array:
    """Newton's step, or zero if there is nothing to gain."""
    if not free.any() or not np.isfinite(hessian).all():
        return np.zeros(len(free))
    step = newton_step(gradient, hessian, free)
    if -gradient @ step < _NEGLIGIBLE or np.abs(gradient[free]).max() < FLAT:
        return np.zeros(len(free))
    # On a plateau the curvature is largely rounding error, so a parameter there must not set the others' length.
    effects = np.abs(hessian.diagonal()) * step**2
    longest = np.abs(step[effects >= _IDLE * effects.max()]).max()
    return np.clip(step / max(1.0, longest / _LONGEST_STEP), -_LONGEST_STEP, _LONGEST_STEP)


def _stencil(count: int) -> Array:
    """The centre, a step each way along each axis, and a step each way along each diagonal."""
    axes = list(np.eye(count))
    directions = axes + [first + second for first, second in combinations(axes, 2)]
    return np.array([np.zeros(count), *(sign * direction for direction in directions for sign in (1, -1))])


def _differences(values: Array, count: int) -> tuple[Array, Array]:
    """The gradient and Hessian, from the changes in a function over the stencil."""
    forward, backward = values[1::2], values[2::2]
    bends = (forward + backward) / _DIFFERENCE**2
    hessian = np.diag(bends[:count])
    for (i, j), bend in zip(combinations(range(count), 2), bends[count:], strict=True):
        hessian[i, j] = hessian[j, i] = (bend - bends[i] - bends[j]) / 2
    return (forward - backward)[:count] / (2 * _DIFFERENCE), hessian
