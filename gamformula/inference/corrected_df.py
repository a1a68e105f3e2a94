"""The degrees of freedom in AIC, corrected for the choice of smoothness (Wood, Pya and Safken 2016)."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gamformula.arrays import Array
from gamformula.inference.covariance.parameters import Sensitivity
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.model import FittedModel
from gamformula.linalg import Arrow
from gamformula.linalg.arrow import dense_part, restricted
from gamformula.linalg.factors import Factor
from gamformula.linalg.probes import probes
from gamformula.linalg.sparse import factorise_sparse
from gamformula.solver.penalty import Penalty
from gamformula.solver.solution import Solution

_FLAT = 1e-8  # a curvature of the criterion that is rounding error: a smoothing parameter at infinity
_LEAST_BATCH = 64  # levels, below which the calls cost more than their arithmetic
_MOST_IN_ORDER = 2000  # coefficients, which take about a second; mgcv itself then takes minutes
_PRIOR_PRECISION = 0.1  # of a log smoothing parameter, which bounds its variance where the likelihood is flat


def model_df(model: FittedModel, covariance: Covariance) -> float:
    """The edf plus what the choice of smoothness adds, which is at most tr(F - FF), as in mgcv."""
    df, solution = model.edf, covariance.solution
    most = covariance.reference_df - solution.edf
    if covariance.sensitivity is not None:
        df += min(_selection_df(model, solution, covariance.sensitivity), most[solution.joint].sum())
    for term in model.terms:
        if term.kind == "smooth" and solution.smooths[term.label].has_chosen_width:
            df += np.clip(most[term.coefficients].sum(), 0, 1)  # the width is one more parameter
    return float(df)


def _selection_df(model: FittedModel, solution: Solution, sensitivity: Sensitivity) -> float:
    """tr((V' + V'') X'WX) / scale, for the two terms that the variance V_r of r = log(sp) adds to the covariance.

    V' = J V_r J' with J = db/dr, and V'' comes from the covariance's own change with r.
    """
    values, vectors = np.linalg.eigh(sensitivity.hessian)
    curved = values > _FLAT
    slopes = sensitivity.slopes @ vectors[:, curved]
    through_coefficients = (np.vecdot(slopes.T, slopes.T @ solution.information) / values[curved]).sum() / model.scale
    deviations = vectors / np.sqrt(np.maximum(values, 0) + _PRIOR_PRECISION)
    return float(through_coefficients + _covariance_term(model, solution, deviations))


def _covariance_term(model: FittedModel, solution: Solution, deviations: Array) -> float:
    """tr(V'' X'WX) / scale. As mgcv defines it, that depends a little on the order of the coefficients.

    Its order is followed, but for terms whose coefficients are not mgcv's: random curves, and those in lme4's spelling.
    Several wide effects are taken apart too, once they are too large for a dense matrix.
    """
    joint, n_dense = solution.joint, len(dense_part(solution.information))
    apart = np.zeros(len(joint), bool)
    for term in model.random_effects:
        apart[term.coefficients] = bool(term.groups) or not term.is_iid
    wide = [term for term in model.random_effects if term.coefficients[-1] >= n_dense]
    is_alone = len(wide) == 1 and not apart.any()
    if not is_alone and np.count_nonzero(~apart) > _MOST_IN_ORDER:
        apart[n_dense:] = True
    penalty, ones = solution.penalty.among(joint & ~apart), np.ones(np.count_nonzero(joint & ~apart))
    derivatives = penalty.derivatives_times(ones)
    deviations = deviations[: derivatives.shape[1]]
    ordered = penalty.times(ones), derivatives @ deviations
    if is_alone:
        gram = restricted(solution.information, joint)
        assert isinstance(gram, Arrow)
        before = takewhile(lambda term: term is not wide[0], model.smooths)
        n_before = model.to_named.shape[1] + sum(joint[term.coefficients].sum() for term in before)
        return _around_wide_effect(gram, *ordered, _from_mgcv(model, solution, np.arange(len(gram.head))), n_before)
    rest = np.flatnonzero(joint & ~apart)
    gram, others = solution.information[np.ix_(rest, rest)], 0.0
    if apart.any():
        own, cross = solution.penalty.among(apart), solution.information[np.ix_(np.flatnonzero(apart), rest)]
        factor = own.factorise(restricted(solution.information, apart))
        gram, others = gram - cross.T @ factor.solve(cross), _in_any_order(factor, own, deviations)
    return _through_covariance(gram, *ordered, _from_mgcv(model, solution, rest)) + others


def _in_any_order(factor: Factor, penalty: Penalty, deviations: Array) -> float:
    """With a symmetric root of R = (G + S)^-1 in place of a triangular one, the sum is tr(dS R dS RGR) / 4."""
    matrix, derivatives = penalty.matrix, penalty.derivative_matrices
    left = factorise_sparse(matrix).correlate(probes(matrix.shape[0]))  # so that the error is in each term's own units
    right = factor.solve(matrix @ left)
    right -= factor.solve(matrix @ right)
    active = [j for j, derivative in enumerate(derivatives) if derivative.count_nonzero()]
    firsts = [factor.solve(derivatives[j] @ left) for j in active]
    traces = [[np.vdot(first, derivatives[k] @ right) for k in active] for first in firsts]
    return float(np.vdot(deviations[active] @ deviations[active].T, traces) / 4)


def _from_mgcv(model: FittedModel, solution: Solution, kept: Array) -> Array:
    """Maps mgcv's coefficients, in its order, to those of ours that are `kept`."""
    change = np.eye(len(kept))
    order = [np.arange(model.to_named.shape[1])]
    for term in model.smooths:
        at = np.flatnonzero(np.isin(kept, term.coefficients))
        order.append(at)
        if (to_mgcv := solution.smooths[term.label].to_mgcv) is not None:
            change[np.ix_(at, at)] = np.linalg.inv(to_mgcv)
    return change[:, np.concatenate(order)]


class _Eliminated(NamedTuple):
    """Levels of a wide effect that come before the coefficients in hand, and have been solved for."""

    moments: Array  # (3, coefficients, coefficients): C'C / d^r for r = 2, 3, 4, with cross-products C and pivots d
    penalty: float  # of each level
    directions: Array  # and its change along each direction


def _around_wide_effect(gram: Arrow, penalty: Array, directions: Array, change: Array, n_before: int) -> float:
    """The same sum, where a wide effect's levels come after the first `n_before` coefficients.

    A column of R' depends only on the coefficients up to its own. So take those before the levels, then the levels a
    batch at a time with the earlier ones eliminated, and then the rest.
    """
    size = len(gram.head)
    information = gram.tail.diagonal()
    pivots = information + penalty[-1]
    before = np.flatnonzero(change[:, :n_before].any(axis=1))
    head = gram.head.copy()
    moments = np.zeros((3, size, size))
    corner = np.ix_(before, before)
    total = _through_covariance(head[corner], penalty[before], directions[before], change[before, :n_before])
    step = max(n_before // 2, _LEAST_BATCH)
    for start in range(0, len(pivots), step):
        levels = np.arange(start, min(start + step, len(pivots)))
        side = gram.side[levels]
        at = np.append(before, size + levels)
        reduced = np.block([[head[corner], side[:, before].T], [side[:, before], np.diag(information[levels])]])
        padded = np.pad(moments[:, before][:, :, before], [(0, 0), (0, len(levels)), (0, len(levels))])
        eliminated = _Eliminated(padded, penalty[-1], directions[-1])
        total += _through_covariance(reduced, penalty[at], directions[at], None, n_before, eliminated)
        products = side.T / pivots[levels] ** np.arange(1, 5)[:, None, None] @ side
        head -= products[0]
        moments += products[1:]
    eliminated = _Eliminated(moments, penalty[-1], directions[-1])
    return total + _through_covariance(head, penalty[:size], directions[:size], change, n_before, eliminated)


def _through_covariance(
    gram: Array,
    penalty: Array,
    directions: Array,
    change: Array | None,
    first: int = 0,
    eliminated: _Eliminated | None = None,
) -> float:
    """The sum over directions of tr(dR G dR'), where R'R is the inverse Hessian and dR its change along one.

    R is triangular in the coefficients that `change` maps to ours, and its rows count from the `first`.
    """
    if first == len(gram):
        return 0.0
    # mgcv's coefficients mix large and small penalties, so factorise a square root rather than the Hessian itself.
    root = linalg.cholesky(gram + np.diag(penalty))
    whitened = linalg.solve_triangular(root, np.eye(len(root)) if change is None else linalg.qr(root @ change)[0])
    own = whitened[:, first:]
    diagonal = (np.arange(first, len(gram)), np.arange(len(gram) - first))
    if eliminated is not None:
        gram = gram - eliminated.penalty * eliminated.moments[0]
        moved, once, twice = whitened.T @ (eliminated.moments @ own)
    information = whitened.T @ gram @ whitened
    total = 0.0
    for place, direction in enumerate(directions.T):
        shift = 0.0 if eliminated is None else eliminated.directions[place]
        change_in_root = np.triu((whitened.T * direction) @ own + (shift * moved if shift else 0), -first)
        change_in_root[diagonal] /= 2
        total += np.vdot(change_in_root, information @ change_in_root)
        if eliminated is not None:  # the eliminated levels' own penalty moves too
            shrunk = 2 * shift * np.vdot(change_in_root, once) + shift**2 * twice[diagonal].sum()
            total += shift**2 * once[diagonal].sum() - eliminated.penalty * shrunk
    return float(total)
