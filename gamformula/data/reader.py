"""Read the data for a fit."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.tables import read_table
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.functions.step import Memory
from gamformula.data.inputs import Variable, columns_of, read_numbers, read_offsets, split_offset, total
from gamformula.data.limits import check_basis_sizes
from gamformula.data.recipe import Recipe
from gamformula.data.roles import Roles
from gamformula.data.screening import Screening, screen
from gamformula.data.selection import Selected, Selection, take
from gamformula.data.variables import Factor, Numeric
from gamformula.errors import DataError, FormulaError, GamError
from gamformula.formula import Expression, Formula
from gamformula.formula.terms import ContextCall, walk
from gamformula.notes import Note, count_rows


@dataclass(frozen=True, eq=False)
class Frame:
    """The rows of a fit.

    `used` marks them among the `n_rows` given, or is None for all. `missing` counts missing values by column, and
    `notes` are things about the data that the user should be told.
    """

    variables: dict[str, Numeric | Factor]
    response: Numeric | Factor
    weights: Array | None
    offset: Array | None
    index: pd.Index
    used: Array | None
    n_rows: int
    missing: dict[str, int]
    n_missing: int
    n_zero_weight: int
    n_outside_subset: int
    notes: tuple[Note, ...]
    recipe: Recipe


@dataclass(frozen=True, eq=False)
class Inputs:
    """Everything that a formula reads, with missing values still in place."""

    outcome: Vector
    values: list[Variable]
    offsets: list[Variable]
    screening: Screening


def read_frame(
    formula: Formula,
    data: Any,
    *,
    selection: Selection | None = None,
    offset: Any = None,
    missing: str = "drop",
    context: Mapping[str, Any] | None = None,
    numeric: Collection[str] = (),
    open_levels: Collection[str] = (),
    states: Mapping[str, Any] | None = None,
) -> Frame:
    """Evaluate and check everything that `formula` reads.

    `numeric` has the texts of the variables that must be numbers, and `open_levels` those of random-effect factors.
    As in R, transforms learn from every row where their own inputs are present. That includes rows outside the subset,
    but not those of zero weight. `states` are those of calls that have already learned, from more rows than these.
    """
    response = response_of(formula)
    check_policy(missing)
    memory = Memory(is_fitting=True, states=dict(states or {}))
    roles = Roles(formula, numeric, open_levels, memory.notes)
    selection = selection or Selection()
    offsets, offset = split_offset(formula, offset)
    predictors = [*roles.expressions.values(), *offsets]
    whole = read_table(data, [*columns_of([response, *predictors], offset), *selection.names])
    check_basis_sizes([response, *predictors], len(whole.index))
    selected = selection.apply(whole, context or {})
    _require_rows(selection, selected, len(whole.index))
    memory.notes.extend(selected.notes)
    table = selected.table
    given_offset = take(read_numbers(offset, "offset", whole), selected.weighted)

    evaluator = Evaluator(table, called_functions([response, *predictors], context), memory)
    inputs = evaluate_inputs(formula, roles, evaluator, selected, read_offsets(offsets, evaluator) + given_offset)
    counts = count_missing(inputs.screening, missing, memory.notes)
    used = inputs.screening.used
    finished = {each.text: roles.finish(each.text, vector.take(used)) for each, vector in inputs.values}
    sources = roles.add_sources(table, used, [key for key, (_, kind) in finished.items() if not kind.is_factor])
    finished |= {key: roles.finish(key, vector) for key, vector in sources.items()}
    checked_response = roles.response(response.text, inputs.outcome.take(used))

    recipe = Recipe(
        expressions=roles.expressions,
        kinds={key: kind for key, (_, kind) in finished.items()},
        column_types={name: (table.columns[name].type, table.columns[name].zone) for name in columns_of(predictors)},
        states=memory.states,
        offsets=offsets,
        offset_argument=offset if offset is None or isinstance(offset, str) else True,
        functions=called_functions(predictors, context),
    )
    index = table.index if used is None else table.index[used]
    return Frame(
        variables={key: variable for key, (variable, _) in finished.items()},
        response=checked_response,
        weights=total(selected.weights, used),
        offset=total(inputs.offsets, used),
        index=index,
        used=_within(selected.weighted, used),
        n_rows=len(whole.index),
        missing=counts,
        n_missing=selected.n_inside - len(index),
        n_zero_weight=len(whole.index) - selected.n_outside - selected.n_inside,
        n_outside_subset=selected.n_outside,
        notes=tuple(dict.fromkeys(memory.notes)),
        recipe=recipe,
    )


def response_of(formula: Formula) -> Expression:
    if formula.response is None:
        raise FormulaError(f"The formula needs a response, as in y {formula}.")
    return formula.response


def check_policy(missing: Any) -> None:
    if not isinstance(missing, str) or missing not in ("drop", "raise"):
        raise GamError(f'missing must be "drop" or "raise", not {missing!r}.')


def evaluate_inputs(
    formula: Formula, roles: Roles, evaluator: Evaluator, selected: Selected, offsets: list[Variable]
) -> Inputs:
    response = response_of(formula)
    outcome = evaluator.evaluate(response.node)
    values = [(each, roles.convert(key, evaluator.evaluate(each.node))) for key, each in roles.expressions.items()]
    variables = [(response, outcome), *values, *selected.weights, *offsets, *selected.required]
    return Inputs(outcome, values, offsets, screen(variables, evaluator.table, selected.inside))


def called_functions(
    expressions: Iterable[Expression], context: Mapping[str, Any] | None
) -> dict[str, Callable[..., Any]]:
    called = {node.function for each in expressions for node in walk(each.node) if isinstance(node, ContextCall)}
    return {name: function for name, function in (context or {}).items() if name in called}


def _require_rows(selection: Selection, selected: Selected, n_given: int) -> None:
    if not n_given:
        raise DataError("The data have no rows.")
    if selected.n_outside == n_given:
        subset = selection.subset if isinstance(selection.subset, str | Expression) else "subset"
        raise DataError(" ".join([f"No rows are left: {subset} is true in no row.", *selected.notes]))
    if not selected.n_inside:
        rows = "every row of the subset" if selected.n_outside else "every row"
        names = [*(each.text for each, _ in selected.weights), *filter(None, [selection.sampling])]
        raise DataError(f"No rows are left: {' or '.join(map(str, names))} is zero in {rows}.")


def count_missing(screening: Screening, policy: str, notes: list[Note]) -> dict[str, int]:
    counts = screening.missing | screening.excluded
    detail = ", ".join(f"{name} in {count_rows(count)}" for name, count in counts.items())
    if counts and policy == "raise":
        raise DataError(f'Values are missing: {detail}. Fill them in, or use missing="drop".')
    if screening.used is not None and not screening.used.any():
        raise DataError(f"No rows are left, because values are missing: {detail}. Leave out the emptiest variable.")
    notes.extend(Note("no_value", name=text, rows=n) for text, n in screening.excluded.items())
    return counts


def _within(outer: Array | None, inner: Array | None) -> Array | None:
    """Combine a mask with a second one over the rows that the first keeps."""
    if outer is None or inner is None:
        return inner if outer is None else outer
    combined = np.zeros_like(outer)
    combined[outer] = inner
    return combined
