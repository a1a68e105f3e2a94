"""One call in a formula, as its implementation sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data.columns.text import as_numbers
from gamformula.data.columns.vectors import Vector
from gamformula.errors import DataError
from gamformula.notes import Note


@dataclass
class Memory:
    """What the calls learned at fitting, by their text, and what they have to remark."""

    is_fitting: bool
    states: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    is_rereading: bool = False  # the states are replayed on the rows that they were learned from


@dataclass(frozen=True)
class Step:
    """A call's text, its evaluated operands with their own texts, and its options."""

    text: str
    operands: list[Vector]
    names: list[str]
    options: dict[str, Any]
    memory: Memory

    def learn[State](self, compute: Callable[[], State]) -> State:
        """Compute a state at fitting; return that same state at prediction."""
        if self.memory.is_fitting and self.text not in self.memory.states:
            self.memory.states[self.text] = compute()
        return self.memory.states[self.text]

    def matches_logicals(self, constants: Sequence[object] = ()) -> bool:
        """Whether the call matches text with truth values, so that TRUE and True are one word in it.

        Fitting decides, because new rows may give as plain text a column that held truth values.
        """
        if not (self.memory.is_fitting or self.memory.is_rereading):
            return self.memory.states.get(self.text) is True
        has_text = any(each.has_levels for each in self.operands) or str in map(type, constants)
        has_logicals = any(each.type == "logical" or each.from_logical for each in self.operands)
        if has_text and (has_logicals or bool in map(type, constants)):
            self.memory.states[self.text] = True
        return self.memory.states.get(self.text) is True

    def numbers(self, position: int = 0) -> Array:
        """Return an operand as one column of numbers."""
        name = self.names[position]
        values = as_numbers(self.operands[position], name)
        if values.ndim > 1:
            raise DataError(f"{name} has several columns, so it cannot be used in {self.text}.")
        return values

    def finite(self, values: Array) -> Array:
        """Return the values that a state is learned from."""
        finite = values[np.isfinite(values)]
        if not finite.size:
            raise DataError(f"No rows are left: {self.names[0]} has no finite values, in {self.text}.")
        return finite

    def vector(self, name: str, default: Any = None) -> Any:
        """Return an option as a tuple, since in R one value is a vector too."""
        value = self.options.get(name, default)
        return value if value is None or isinstance(value, tuple) else (value,)
