"""Traces of products with penalties, which are diagonals given as columns or else a list of sparse matrices."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg.arrow import Arrow, Square
from gamformula.linalg.probes import probes
from gamformula.linalg.sparse import factorise_sparse
from gamformula.linalg.tails import Implicit, diagonal_matrix, tail_entries

type Penalties = Array | Sequence[csr_array]


def paired_traces(first: Square, second: Square, penalties: Penalties, prior: csr_array | None = None) -> Array:
    """tr(P_j A P_k B) for symmetric A and B, and every pair of penalties.

    If A is B and its tail is the implicit inverse of a Hessian plus a penalty, `prior` must be that penalty.
    """
    if not (isinstance(first, Arrow) and isinstance(second, Arrow)):
        return _dense_traces(np.asarray(first), np.asarray(second), penalties)
    if prior is None:
        first, second = first.explicit(), second.explicit()
    heads, tails = _split(penalties, len(first.head))
    traces = _dense_traces(first.head, second.head, heads)
    if not tails:
        return traces
    active = np.ix_(list(tails), list(tails))
    for k, tail in tails.items():
        across = _traces_with(heads, first.top @ (tail @ second.side))
        traces[:, k] += across
        traces[k] += across
    traces[active] += _low_rank_traces(first, second, list(tails.values()))
    if isinstance(first.tail, Implicit):
        assert prior is not None
        traces[active] += _estimated_traces(first.tail, list(tails.values()), prior)
    else:
        left, right = ([tail @ each.tail for tail in tails.values()] for each in (first, second))
        traces[active] += [[_trace_of_product(one, other) for other in right] for one in left]
    return traces


def _dense_traces(first: Array, second: Array, penalties: Penalties) -> Array:
    if isinstance(penalties, np.ndarray):  # p_j'(A * B)p_k, entry by entry
        return penalties.T @ ((first * second) @ penalties)
    # Each penalty has entries in only a few rows.
    spans = [np.flatnonzero(np.diff(penalty.indptr)) for penalty in penalties]
    left = [(penalty @ first)[span] for penalty, span in zip(penalties, spans, strict=True)]
    right = [(penalty @ second)[span] for penalty, span in zip(penalties, spans, strict=True)]
    count = range(len(spans))
    return np.array([[np.vdot(left[j][:, spans[k]], right[k][:, spans[j]].T) for k in count] for j in count])


def _split(penalties: Penalties, size: int) -> tuple[Penalties, dict[int, csr_array]]:
    """Their parts on the head, and by position those on the tail that are not zero."""
    if isinstance(penalties, np.ndarray):
        tails = {j: diagonal_matrix(column) for j, column in enumerate(penalties[size:].T) if column.any()}
        return penalties[:size], tails
    tails = {j: tail for j, penalty in enumerate(penalties) if (tail := penalty[size:, size:]).nnz}
    return [penalty[:size, :size] for penalty in penalties], tails


def _traces_with(penalties: Penalties, matrix: Array) -> Array:
    if isinstance(penalties, np.ndarray):
        return matrix.diagonal() @ penalties
    return np.array([penalty.multiply(matrix).sum() for penalty in penalties])


def _low_rank_traces(first: Arrow, second: Arrow, penalties: list[csr_array]) -> Array:
    """Within the tail A = T + LR', the three terms of tr(P_j A P_k B) that have a low-rank part."""

    def with_tail(one: Arrow, other: Arrow) -> tuple[Array, list[Array]]:
        """tr(P_j T P_k LR') for T of the one and LR' of the other, and each R'P_k L for R of the one."""
        lefts = [penalty @ other.left for penalty in penalties]
        rights = lefts if other.left is other.right else [penalty @ other.right for penalty in penalties]
        solved = (one.tail @ left for left in lefts)
        traces = np.array([[np.vdot(right, each) for right in rights] for each in solved]).T
        return traces, [one.right.T @ left for left in lefts]

    traces, inner = with_tail(first, second)
    mirrored, other_inner = (traces, inner) if first is second else with_tail(second, first)
    return traces + mirrored.T + np.array([[np.vdot(one.T, other) for other in inner] for one in other_inner])


def _estimated_traces(inverse: Implicit, penalties: list[csr_array], prior: csr_array) -> Array:
    """tr(P_j T P_k T) for T = (H + S)^-1, of which only the entries within a level are at hand.

    With T = V - VQV, where V = S^-1 and Q = S - STS, only tr(QV_j QV_k) needs the others, for V_j = V P_j V. That is
    the expected information, so the error of its estimate stays in proportion even as a variance vanishes.
    """
    variance = factorise_sparse(prior).sparse_inverse
    assert variance is not None
    within = (abs(variance) + sum(map(abs, penalties))).tocoo()
    known = csr_array((tail_entries(inverse, *within.coords), within.coords), within.shape)
    relative = [penalty @ variance for penalty in penalties]
    weighted = [penalty @ (2 * known - variance) for penalty in penalties]
    traces = np.array([[_trace_of_product(one, other) for other in relative] for one in weighted])
    changes = [variance @ each for each in relative]

    def information(vectors: Array) -> Array:
        shrunk = prior @ vectors
        return shrunk - prior @ (inverse @ shrunk)

    noise = probes(prior.shape[0])
    for j, change in enumerate(changes):
        own = noise * (abs(change).sum(axis=1) > 0)[:, None]  # other terms' probes would add only error
        left, right = information(change @ own), information(own)
        traces[j] += [np.vdot(left, other @ right) for other in changes]
    return (traces + traces.T) / 2


def _trace_of_product(first: csr_array, second: csr_array) -> float:
    return float(first.multiply(second.T).sum())
