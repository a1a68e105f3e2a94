"""Which of two fits is nested in the other, judged by their terms and, where in doubt, on a sample of rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.errors import GamError
from gamformula.inference.comparability import same_values
from gamformula.inference.fitted import Fitted

_NESTING_ROWS = 4000  # enough to see that a function lies outside a model
_OUTSIDE = 1e-3  # the share of a function's size, left after projection, that puts it outside


def nesting_direction(first: Fitted, second: Fitted, df: float, place: int) -> int:
    """1 if the first is nested in the second, and -1 for the reverse. If both hold, `df` decides."""
    first_only, second_only = _outside(first, second), _outside(second, first)
    if first_only and second_only:
        raise GamError(
            f"Models {place} and {place + 1} are not nested: only model {place} has {', '.join(first_only)}, and only "
            f"model {place + 1} has {', '.join(second_only)}. Use compare() for their AIC."
        )
    return -1 if first_only or (not second_only and df < 0) else 1


def _outside(inner: Fitted, outer: Fitted) -> list[str]:
    """The parts of `inner` that `outer` clearly cannot express."""
    n_rows = inner.description.nobs
    sample = np.random.default_rng(0).choice(n_rows, min(n_rows, _NESTING_ROWS), replace=False)
    functions = _doubtful_functions(inner, outer, sample)
    lacks_intercept = inner.description.intercept and not outer.description.intercept
    if not functions and not lacks_intercept:
        return []
    matrix, ones = _model_matrix(outer, sample), np.ones(len(sample))
    outside = _beyond_span(functions, np.column_stack([ones, matrix])) if functions else []  # terms are centred
    return outside + (_beyond_span({"an intercept": ones}, matrix) if lacks_intercept else [])


def _doubtful_functions(inner: Fitted, outer: Fitted, sample: Array) -> dict[str, Array]:
    """The fitted values of what no term of `outer` plainly covers, since I(x + z) lies in x + z but log(x) not in x."""
    doubtful = [term for term in inner.estimates.terms if not _is_covered(term, inner, outer)]
    functions: dict[str, Array] = {}
    for term in doubtful:
        values = _model_matrix(inner, sample, term) @ inner.estimates.coefficients
        functions[term.source] = functions.get(term.source, 0) + values
    offsets = [fitted.rows("anova").training.offset for fitted in (inner, outer)]
    own, other = (np.zeros(len(sample)) if offset is None else offset[sample] for offset in offsets)
    return functions if same_values(own, other) else functions | {"its offset": own - other}


def _is_covered(term: Term, inner: Fitted, outer: Fitted) -> bool:
    """Whether `outer` has the same term, or a smooth of the same columns, whatever its basis."""
    own, with_by = _columns(inner, term.keys), _columns(inner, (*term.keys, term.by))
    return any(
        other.label == term.label
        or other.kind == "smooth"
        and own <= _columns(outer, other.keys)
        and with_by <= _columns(outer, (*other.keys, other.by))
        for other in outer.estimates.terms
    )


def _columns(fitted: Fitted, keys: Sequence[str | None]) -> set[str]:
    return {name for key in keys if key is not None for name in fitted.estimates.recipe.expressions[key].columns}


def _model_matrix(fitted: Fitted, sample: Array, term: Term | None = None) -> Array:
    columns = {key: values[sample] for key, values in fitted.rows("anova").training.columns.items()}
    predictor = fitted.estimates.predictor
    return (predictor if term is None else predictor.only(term.pieces)).model_matrix(columns, len(sample))


def _beyond_span(functions: Mapping[str, Array], matrix: Array) -> list[str]:
    values = np.column_stack(list(functions.values()))
    matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    left = values - matrix @ np.linalg.lstsq(matrix, values)[0]
    beyond = np.linalg.norm(left, axis=0) > _OUTSIDE * np.linalg.norm(values, axis=0)
    return [name for name, is_beyond in zip(functions, beyond, strict=True) if is_beyond]
