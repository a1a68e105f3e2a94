"""The criterion can have several minima. Descend to one, look from there for others, and keep the lowest."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import Likelihood
from gamformula.solver.newton import LONGEST_STEP, Taylor, minimise
from gamformula.solver.profiles import lowest_beyond_a_rise, profile
from gamformula.solver.scoring import LocalScoring, NoValidStart
from gamformula.solver.spectra import GRID_STEP

# By how much another minimum must be lower to replace the present one, in log-likelihood. Two descents to one minimum
# differ by less than the first. Where mgcv is likelier to end at the present one than at the other, R's numbers are
# given up only for a whole unit of deviance.
_LOWER, _CLEARLY_LOWER = 0.01, 0.5
_PROMISING = 2.0  # in log-likelihood: how far above the present minimum another may lie with the rest held still
_PLATEAU = 10.0  # above the start, where a typical coefficient keeps exp(-10) of its size


class _Profile(NamedTuple):
    log_sp: Array  # (points, parameters), from the present θ outwards
    rise: Array  # of the criterion, from there


def lowest_minimum[AnyLikelihood: Likelihood](
    likelihood: AnyLikelihood, design: Design, criterion: Criterion, max_cycles: int
) -> LocalScoring[AnyLikelihood]:
    best = LocalScoring(likelihood, design, criterion, likelihood.start()).run(max_cycles)
    if design.local:  # a window minimises another criterion, so no one number ranks two fits
        return best
    restarts = _restarts(best, criterion)
    while restart := next(restarts, None):
        other, margin = restart
        if not best.converged:  # its value is that of no minimum, so it stands only if it is clearly the lower
            margin = -_CLEARLY_LOWER
        with suppress(np.linalg.LinAlgError, NoValidStart):  # the start was too far from any fit
            if other.run(max_cycles).converged and objective(other) < objective(best) - margin:
                best = other
                restarts = _restarts(best, criterion)
    return best


def objective(fit: LocalScoring) -> float:
    """The criterion in full, with the terms that depend on ψ and the scale φ alone.

    For REML that is (P / 2φ − ℓ_saturated) / γ + (log|H + S| − log|S|₊ − n_fixed log φ) / 2.
    """
    criterion, scale = fit.criterion, fit.scale
    try:
        value = criterion(fit.working, fit.smoothness.penalty()).value
    except np.linalg.LinAlgError:  # a saddle, where Laplace's approximation does not exist
        return np.inf
    if criterion.method == "GCV":
        return value
    penalised = fit.penalised_deviance()
    own = (penalised / (2 * scale) - fit.likelihood.saturated(scale)) / criterion.gamma
    return float(value - criterion.deviance_term(np.array(penalised)) + own - criterion.n_fixed * np.log(scale) / 2)


def _restarts[AnyLikelihood: Likelihood](
    fit: LocalScoring[AnyLikelihood], criterion: Criterion
) -> Iterator[tuple[LocalScoring[AnyLikelihood], float]]:
    """Other descents, the likeliest first, each with the margin by which it must win."""
    relaxed = fit.likelihood.relaxed()
    if relaxed is not None and _rests_on_outliers(fit):
        yield LocalScoring(relaxed, fit.design, criterion, relaxed.expand(fit.coefficients, observed=False)), _LOWER
    terms = _unscanned(fit)
    for log_sp, margin in chain(_along_profiles(fit, terms), _after_a_leap(fit, terms)):
        yield LocalScoring(fit.likelihood, fit.design, criterion, fit.working, log_sp), margin


def _along_profiles(fit: LocalScoring, terms: list[tuple[int, ...]]) -> Iterator[tuple[Array, float]]:
    """Starts that the working model shows, so that a fit with one minimum makes no further pass over the rows."""
    alone = {index: _profiles(fit, (index,)) for index in dict.fromkeys(chain(*terms))}
    for log_sp in _dips(alone.values()):
        yield log_sp, _CLEARLY_LOWER if _leaves_mgcvs_minimum(fit, log_sp) else _LOWER
    # A tensor's margins penalise the same coefficients, so that neither alone can free them.
    tensors = [term for term in terms if len(term) > 1]
    for log_sp in _dips(_profiles(fit, term) for term in tensors):
        yield log_sp, _CLEARLY_LOWER
    # When one margin is rigid the others take over what it fitted, which no profile that holds them shows.
    for _, up in (alone[index] for index in chain(*tensors)):
        if _LOWER < up.rise[-1] < _PROMISING:
            edge = up.log_sp[np.argmax(up.rise > up.rise[-1] - _LOWER)]
            if (end := _lower_minimum(fit, edge)) is not None:
                yield end, _CLEARLY_LOWER


def _after_a_leap(fit: LocalScoring, terms: list[tuple[int, ...]]) -> Iterator[tuple[Array, float]]:
    """One cycle's weights can send a parameter to its plateau, and no slope leads back when they have changed."""
    smoothness, at = fit.smoothness, list(chain(*terms))
    start = np.where(smoothness.chosen, smoothness.ranges.start, smoothness.log_sp)
    is_rigid = smoothness.log_sp[at] > start[at] + _PLATEAU
    if fit.likelihood.is_quadratic or not is_rigid.any():
        return
    # mgcv's search has settled weights from its first step, so this is nearer to its path than the first descent was.
    if (end := _lower_minimum(fit, start)) is not None:
        yield end, _LOWER


def _profiles(fit: LocalScoring, indices: tuple[int, ...]) -> tuple[_Profile, _Profile]:
    """Down and up, with these parameters moved together until the first reaches its bound."""
    smoothness, working, at = fit.smoothness, fit.working.towards_fisher(), list(indices)
    penalty, now, ranges = smoothness.penalty(), smoothness.log_sp, smoothness.ranges
    down = np.arange(0, min((ranges.lower - now)[at].max(), 0) - GRID_STEP, -GRID_STEP)
    up = np.arange(0, max((ranges.upper - now)[at].min(), 0) + GRID_STEP, GRID_STEP)
    part = smoothness.tapers.penalties[:, at] @ np.exp(now[at])
    inverse = smoothness.factor(working, penalty).inverse
    values = profile(fit.criterion, working, penalty, inverse, part, np.exp(np.append(down, up)))
    below, above = np.split(values - values[0], [len(down)])
    moves = np.isin(np.arange(len(now)), at)
    return _Profile(now + np.outer(down, moves), below), _Profile(now + np.outer(up, moves), above)


def _dips(profiles: Iterable[tuple[_Profile, _Profile]]) -> list[Array]:
    """Values of θ from which a search might end lower, the lowest first."""
    found = []
    for log_sp, rise in chain.from_iterable(profiles):
        lowest = lowest_beyond_a_rise(rise)
        if lowest and rise[lowest] < _PROMISING:
            found.append((rise[lowest], log_sp[lowest]))
    return [start for _, start in sorted(found, key=lambda pair: pair[0])]


def _lower_minimum(fit: LocalScoring, start: Array) -> Array | None:
    """Where a search of the working model from `start` ends, if that is lower than the present θ."""
    smoothness, log_sp = fit.smoothness, start.copy()
    chosen, ranges = smoothness.chosen, smoothness.ranges

    def criterion_at(values: Array) -> Taylor:
        log_sp[chosen] = values
        return fit.criterion(fit.working, smoothness.penalty(log_sp))

    try:
        present = criterion_at(smoothness.log_sp[chosen]).value
        log_sp[chosen], there, _ = minimise(criterion_at, start[chosen], ranges.lower[chosen], ranges.upper[chosen])
    except np.linalg.LinAlgError:  # too little penalty for the observed weights
        return None
    return log_sp if there.value < present - _LOWER else None


def _unscanned(fit: LocalScoring) -> list[tuple[int, ...]]:
    """Term by term, the chosen parameters whose range no scan has covered.

    A random effect's is left out: its levels can be too many to decompose, and are all shrunk at a like rate.
    """
    random = {term.label for term in fit.design.terms if term.kind == "random"}
    blocks = [block for block in fit.design.penalised if block.spec.penalties.size and not block.spec.scan]
    spans = [block.parameters for block in blocks if np.ptp(block.spec.penalties) > 0 and block.label not in random]
    chosen = fit.smoothness.chosen
    return list(dict.fromkeys(tuple(at for at in range(span.start, span.stop) if chosen[at]) for span in spans))


def _leaves_mgcvs_minimum(fit: LocalScoring, log_sp: Array) -> bool:
    """Whether the parameter that `log_sp` moves is within one Newton step of where both searches begin.

    A family's own parameters rule that out, since mgcv starts them elsewhere and moves them in the same steps.
    """
    if len(fit.likelihood.parameters):
        return False
    travelled = np.abs(fit.smoothness.log_sp - fit.smoothness.ranges.start)
    return bool((travelled[log_sp != fit.smoothness.log_sp] < LONGEST_STEP).all())


def _rests_on_outliers(fit: LocalScoring) -> bool:
    """Whether some direction has under half of its expected curvature: (H + S) - (E + S) / 2 is not positive definite.

    Heavy tails have then set aside most of the rows that inform it, and a fit that follows them may be better.
    """
    try:
        fit.smoothness.penalty().factorise(fit.working.hessian * 2.0 - fit.working.expected)
    except np.linalg.LinAlgError:
        return True
    return False
