"""The arguments that choose the rows of a fit. They are evaluated on all the rows given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data.columns.tables import Table, read_argument
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.functions.step import Memory
from gamformula.data.inputs import Variable, as_numbers_for, columns_of, read_numbers
from gamformula.data.screening import about_rows
from gamformula.errors import DataError
from gamformula.formula import Expression
from gamformula.notes import Note


@dataclass(frozen=True, eq=False)
class Selected:
    """The rows whose weight is not zero. Those outside the subset are among them: as in R, transforms learn there."""

    table: Table
    weighted: Array | None  # marks them among the rows given; None for all
    inside: Array | None  # marks those of them that are in the subset
    weights: list[Variable]
    required: list[Variable]
    n_outside: int  # of the rows given
    notes: list[Note]

    @property
    def n_inside(self) -> int:
        return len(self.table.index) if self.inside is None else int(self.inside.sum())


@dataclass(frozen=True, eq=False)
class Selection:
    """`weights` and `subset` are each None, a column's name, an Expression or values.

    A row is missing where one of the `required` variables is. `states` are those of calls that have already learned,
    from more rows than are read at once.
    """

    weights: Any = None
    subset: Any = None
    required: tuple[Expression, ...] = ()
    states: Mapping[str, Any] | None = None
    sampling: Expression | None = None  # a survey's weights, which choose rows as `weights` do

    @property
    def expressions(self) -> list[Expression]:
        return [
            each for each in (self.weights, self.sampling, self.subset, *self.required) if isinstance(each, Expression)
        ]

    @property
    def names(self) -> list[str]:
        return columns_of(self.expressions, self.weights, self.subset)

    def evaluator(self, whole: Table, functions: Mapping[str, Callable[..., Any]]) -> Evaluator:
        return Evaluator(whole, functions, Memory(self.states is None, dict(self.states or {}), is_rereading=True))

    def apply(self, whole: Table, functions: Mapping[str, Callable[..., Any]]) -> Selected:
        evaluator = self.evaluator(whole, functions)
        inside = self._inside(evaluator)
        weights, sampling = _read_weights(self.weights, evaluator), _read_weights(self.sampling, evaluator)
        required = [(each, evaluator.evaluate(each.node)) for each in self.required] + sampling
        weighted = _weighted_rows(weights + sampling, inside, whole)
        return Selected(
            table=whole if weighted is None else whole.take(weighted),
            weighted=weighted,
            inside=inside if inside is None or weighted is None else inside[weighted],
            weights=take(weights, weighted),
            required=take(required, weighted),
            n_outside=0 if inside is None else int((~inside).sum()),
            notes=evaluator.memory.notes,
        )

    def _inside(self, evaluator: Evaluator) -> Array | None:
        """As in R, a row whose subset is missing is outside it."""
        subset = self.subset
        if subset is None:
            return None
        is_computed = isinstance(subset, Expression)
        vector = evaluator.evaluate(subset.node) if is_computed else read_argument(subset, "subset", evaluator.table)
        if vector.type == "logical":
            return vector.values == 1
        if (missing := vector.missing()).all():  # a column of None has no type
            return ~missing
        if isinstance(subset, str | Expression):
            raise DataError(
                f'subset must be true or false in each row, and {subset} is not. Compare it, as in "x > 0".'
            )
        raise DataError("subset must be True or False for each row. To choose rows by position, use data.iloc[rows].")


def take(variables: list[Variable], rows: Array | None) -> list[Variable]:
    return [(expression, vector.take(rows)) for expression, vector in variables]


def _read_weights(weights: Any, evaluator: Evaluator) -> list[Variable]:
    if not isinstance(weights, Expression):
        return read_numbers(weights, "weights", evaluator.table)
    return [(weights, as_numbers_for("weights", evaluator.evaluate(weights.node), weights.text))]


def _weighted_rows(weights: list[Variable], inside: Array | None, table: Table) -> Array | None:
    """Return a mask of the rows where no weight is zero, or None for all."""
    masks = []
    for expression, vector in weights:
        if not vector.values.min(initial=1) > 0:
            negative = vector.values < 0 if inside is None else inside & (vector.values < 0)
            if negative.any():
                raise DataError(about_rows("negative_weight", negative, table, name=expression.text))
            masks.append(vector.values != 0)
    weighted = np.logical_and.reduce(masks)
    return None if weighted.all() else weighted
