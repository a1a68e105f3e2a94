"""Evaluate the parts of a formula that read no column, such as the values of options."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import near_miss
from gamformula.formula.faults import Fault, Span
from gamformula.formula.functions import ALIASES
from gamformula.formula.limits import MAX_DEPTH, Budget
from gamformula.formula.maths import ARITHMETIC, ELEMENTWISE
from gamformula.formula.signatures import match_arguments
from gamformula.formula.syntax import NAMED_CONSTANTS, Call, Chain, Literal, Name, Prefix, Syntax, show, tidy_number

VECTOR_FUNCTIONS = ("c", "list", "[", "seq", "rep")

_SEQ_ARGUMENTS = ("from", "to", "by", "length.out")
_ADVICE = "Write the value out, or pass it in context=."


class Constants:
    """Folds syntax to a bool, number, string or None, or to tuples of these."""

    def __init__(self, context: Mapping[str, object], budget: Budget) -> None:
        self.context = context
        self.budget = budget

    def fold(self, node: Syntax) -> Any:
        match node:
            case Literal():
                return node.value
            case Name():
                return self._named(node)
            case Prefix(span, "+" | "-" as symbol, operand):
                return self._compute(ARITHMETIC[symbol], span, 0, self.fold(operand))
            case Chain(_, symbols) if all(symbol in ARITHMETIC or symbol == ":" for symbol in symbols):
                return self._chain(node)
            case Call():
                return self._call(node)
        raise Fault(f"{show(node)} cannot be used as a constant. {_ADVICE}", node.span)

    def _named(self, node: Name) -> Any:
        if node.name in self.context:
            return self._frozen(self.context[node.name], node, 0)
        if node.name in NAMED_CONSTANTS:
            return NAMED_CONSTANTS[node.name]
        advice = f' For text, use quotes: "{node.name}". For a variable of your own, pass it in context=.'
        hint = near_miss(node.name, [*self.context, "TRUE", "FALSE"]) or advice
        raise Fault(f"A constant is needed here, and {node.name!r} is not one.{hint}", node.span)

    def _frozen(self, value: Any, node: Name, depth: int) -> Any:
        if hasattr(value, "__array__") and hasattr(value, "shape"):
            self.budget.spend(math.prod(value.shape), node.span)
            array = np.asarray(value)
            value = value if array.dtype.kind in "mM" else array.tolist()
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, int | float) and (abs(value) < 1e308 or abs(value) == math.inf):
            return tidy_number(float(value))
        if isinstance(value, list | tuple | range) and depth < MAX_DEPTH:
            self.budget.spend(len(value), node.span)
            return tuple(self._frozen(item, node, depth + 1) for item in value)
        expected = "numbers (not NaN), text, True, False, None or lists of these"
        raise Fault(f"context[{node.name!r}] holds a {type(value).__name__}. Constants must be {expected}.", node.span)

    def _chain(self, node: Chain) -> Any:
        value, *rest = map(self.fold, node.operands)
        for symbol, operand in zip(node.symbols, rest, strict=True):
            if symbol == ":":
                value = self._sequence({"from": value, "to": operand}, node.span)
            else:
                value = self._compute(ARITHMETIC[symbol], node.span, value, operand)
        return value

    def _compute(self, function: Callable[..., Array], span: Span, *values: Any) -> Any:
        vectors = [value if isinstance(value, tuple) else (value,) for value in values]
        self.budget.spend(sum(map(len, vectors)), span)
        if not all(isinstance(item, int | float) for vector in vectors for item in vector):
            raise Fault("Arithmetic needs numbers.", span)
        if len({len(vector) for vector in vectors} - {1}) > 1:
            raise Fault("These vectors differ in length.", span)
        with np.errstate(all="ignore"):
            result = function(*(np.array(vector, dtype=float) for vector in vectors))
        if np.isnan(result).any():
            raise Fault("This is not a number (NaN).", span)
        return _simplest(tuple(map(tidy_number, result.tolist())))

    def _call(self, call: Call) -> Any:
        function = ALIASES.get(call.function, call.function)
        if function in ("c", "list", "["):
            return self._vector(call)
        if function == "seq":
            arguments = [replace(a, name="length.out") if a.name in ("length", "len") else a for a in call.arguments]
            return self._sequence(self._values(replace(call, arguments=tuple(arguments)), _SEQ_ARGUMENTS), call.span)
        if function == "rep":
            return self._repeat(self._values(call, ("x", "times")), call.span)
        if function in ELEMENTWISE and call.function not in self.context:
            return self._compute(ELEMENTWISE[function], call.span, self._values(call, ("x",)).get("x"))
        raise Fault(f"{call.function}() cannot be used where a constant is needed. {_ADVICE}", call.head)

    def _values(self, call: Call, names: tuple[str, ...]) -> dict[str, Any]:
        matched = match_arguments(call, call.arguments, names, names)
        return {name: self.fold(argument.value) for name, argument in matched.items()}

    def _vector(self, call: Call) -> Any:
        for argument in call.arguments:
            if argument.name:
                raise Fault("Named elements are not supported. Give the values alone, in order.", argument.span)
        items = tuple(self.fold(argument.value) for argument in call.arguments)
        if call.function != "c":
            return items
        return _simplest(tuple(each for item in items for each in (item if isinstance(item, tuple) else (item,))))

    def _sequence(self, given: dict[str, Any], span: Span) -> Any:
        is_numeric = all(type(value) in (int, float) and abs(value) < 1e300 for value in given.values())
        if not is_numeric or "from" not in given or not (len(given) == 3 or given.keys() == {"from", "to"}):
            raise Fault("A sequence needs finite numbers: a:b, seq(a, b, by=) or seq(a, b, length=).", span)
        start, count = given["from"], given.get("length.out")
        step = given.get("by", 1 if given.get("to", start) >= start else -1)
        if count is None:
            # The slack keeps the last value of seq(0, 0.3, by=0.1), which rounding puts just out of reach.
            count = np.floor((given["to"] - start) / step + 1e-10) + 1 if step else 0
        if count < 1 or count != np.floor(count):
            raise Fault("A sequence needs a step towards its end, or a positive whole length.", span)
        self.budget.spend(count, span)
        end = given["to"] if {"to", "length.out"} <= given.keys() else start + step * (count - 1.0)
        if not math.isfinite(end):
            raise Fault("This sequence overflows.", span)
        return _simplest(tuple(map(tidy_number, np.linspace(float(start), float(end), int(count)).tolist())))

    def _repeat(self, given: dict[str, Any], span: Span) -> Any:
        if "x" not in given or type(given.get("times")) is not int or given["times"] < 1:
            raise Fault("rep() needs a value and a positive whole number of times.", span)
        items = given["x"] if isinstance(given["x"], tuple) else (given["x"],)
        if any(isinstance(item, tuple) for item in items):
            raise Fault("rep() repeats a value or a vector, not a list of vectors.", span)
        self.budget.spend(max(len(items), 1) * given["times"], span)
        return _simplest(items * given["times"])


def _simplest(vector: tuple[Any, ...]) -> Any:
    """In R a vector of one is a scalar."""
    return vector[0] if len(vector) == 1 else vector
