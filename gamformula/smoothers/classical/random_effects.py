"""`bs="re"` and `"fs"`: random intercepts, slopes and curves."""

from dataclasses import replace
from math import prod

import numpy as np

from gamformula.bases import Basis, Combinations, Indicator, Mixed, Products, Tensor
from gamformula.rows import Chunk, Span
from gamformula.smoothers.classical.margin import Margin, MarginRequest
from gamformula.smoothers.classical.product import given_sp
from gamformula.smoothers.classical.scaling import penalty_scale
from gamformula.smoothers.penalties import demmler_reinsch, spectrum
from gamformula.smoothers.protocol import Penalised, Plan, Request, SmoothKind

_MOST_COMBINATIONS = 200_000


def plan_random_effect(request: Request) -> Plan:
    if unused := request.given("k", "m", "fx", "knots", "df", "scale", "xt"):
        raise request.formula_error(f'{unused[0]}= has no meaning for bs="re". Leave it out.')
    if request.option("sp") == 0:
        raise request.formula_error("with sp=0 nothing is random. Write it as an ordinary factor.")
    indicators, numbers = split_variables(request)
    slopes: list[Basis] = [Products.unchanged(key) for key in numbers]
    # As in mgcv, a combination that no row has gets a coefficient too, unless there are too many of those.
    is_complete = prod(indicator.size for indicator in indicators) <= _MOST_COMBINATIONS
    groups = indicators if is_complete else [occurring_groups(request, tuple(each.key for each in indicators))]
    basis = Tensor.of(*groups, *slopes)
    scale = _largest_square(request, numbers) if numbers else 1.0
    block = Penalised(np.ones(basis.size), np.full((basis.size, 1), scale or 1.0), given_sp(request, 1))
    return Plan("random effect", basis, lambda gram, means: [block], kind=SmoothKind.RANDOM_EFFECT)


def occurring_groups(request: Request, keys: tuple[str, ...]) -> Basis:
    """An indicator for each combination of these factors' levels that some row has."""
    counts = tuple(len(request.sample.levels[key]) for key in keys)
    if len(keys) == 1:
        return Indicator(keys[0], counts[0])
    if prod(counts) > np.iinfo(np.int64).max:
        raise request.data_error("its factors have too many combinations. Give the groups a column of their own.")
    groups = Combinations(keys, counts, np.empty(0, np.int64))
    (found,) = request.sample.rows.total(lambda chunk: [[np.unique(groups.numbers(chunk.columns))]])
    return replace(groups, cells=np.unique(np.concatenate(found)))


def _largest_square(request: Request, keys: tuple[str, ...]) -> float:
    """Of the product of these variables: what `penalty_scale` comes to with one non-zero per row."""

    def add_up(chunk: Chunk) -> list[Span]:
        return [Span.of(np.prod([chunk.columns[key] for key in keys], axis=0) ** 2)]

    return float(request.sample.rows.total(add_up)[0].high)


def plan_factor_curves(request: Request, margin: Margin, groups: Indicator) -> Plan:
    """One curve per level. All share a smoothing parameter, and a variance for each unpenalised function."""
    if unused := request.given("fx", "df"):
        raise request.formula_error(f'{unused[0]}= has no meaning for bs="fs". Leave it out.')
    _, gram = request.sample.moments(margin.basis)
    n_free = margin.n_unpenalised
    values, vectors = spectrum(margin.penalty, n_free)
    functions = margin.transform @ vectors
    # Orthonormal over the rows with the constant first, so that the variances are of levels, then of slopes.
    free = functions[:, :n_free]
    weights = np.column_stack([free.T @ gram @ margin.constant, np.eye(n_free)])
    root = np.linalg.cholesky(free.T @ gram @ free)
    free = free @ np.linalg.solve(root.T, np.linalg.qr(np.linalg.solve(root, weights))[0])
    modes, roughness = demmler_reinsch(functions[:, n_free:], np.diag(values[n_free:]), free, gram)
    # Scaled so that the penalty is the identity, and then so that the mean square of the functions is 1.
    modes = modes / np.sqrt(roughness)
    modes /= np.sqrt(np.trace(modes.T @ gram @ modes) / modes.shape[1])
    curve = np.hstack([modes[:, ::-1], free])
    penalty_of = np.append(np.zeros(modes.shape[1], int), 1 + np.arange(n_free))
    penalties = np.eye(1 + n_free)[penalty_of] * penalty_scale(request.sample, [(margin.basis, curve)])
    basis = Tensor((groups, Mixed((margin.basis,), curve)))
    block = Penalised(np.ones(basis.size), np.tile(penalties, (groups.size, 1)), given_sp(request, 1 + n_free))
    return Plan(
        "random curves", basis, lambda gram, means: [block], cyclic=margin.cyclic, kind=SmoothKind.RANDOM_CURVES
    )


def random_margin(asked: MarginRequest) -> Margin:
    key = asked.one_variable("re")
    if key not in asked.request.sample.levels:
        raise asked.request.data_error(f'bs="re" needs a factor, and {key} is numeric. Write factor({key}).')
    size = len(asked.request.sample.levels[key])
    identity = np.eye(size)
    return Margin(
        "random effect", Indicator(key, size), identity, identity, 0, np.ones(size), identity[:, :0], by_values=True
    )


def split_variables(request: Request) -> tuple[list[Indicator], tuple[str, ...]]:
    """The factors' indicators and the numeric variables' keys."""
    levels = request.sample.levels
    indicators = [Indicator(key, len(levels[key])) for key in request.keys if key in levels]
    if not indicators:
        # mgcv would take numbered groups for a single slope, without a word.
        key = request.keys[-1]
        raise request.data_error(f"it needs a factor, and {key} is numeric. If it labels groups, write factor({key}).")
    return indicators, tuple(key for key in request.keys if key not in levels)
