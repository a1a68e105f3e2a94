"""Evaluate the parts of a formula that read no column, such as the values of options."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import near_miss
from gamformula.formula.faults import MAX_DEPTH, Budget, Fault, Span
from gamformula.formula.functions import ALIASES, FUNCTIONS
from gamformula.formula.maths import ARITHMETIC, ELEMENTWISE, OF_VECTORS
from gamformula.formula.signatures import match_usage
from gamformula.formula.syntax import (
    INDEX,
    NAMED_CONSTANTS,
    Call,
    Chain,
    Literal,
    Name,
    Prefix,
    Syntax,
    show,
    tidy_number,
)

VECTOR_FUNCTIONS = ("c", "list", "[", "seq", "rep", INDEX)

_SEQ_ARGUMENTS = ("from", "to", "by", "length.out", "along.with")
_REP_ARGUMENTS = ("x", "times", "length.out", "each")
# How many steps past its end a sequence may reach, to allow for rounding: from R's help pages for seq and for ":".
_SEQ_FUZZ = 1e-10
_COLON_FUZZ = 2.0**-23
_LARGEST_NUMBER = 1e308  # a Python integer beyond it may have no float
_LARGEST_END = 1e300  # of a sequence, so that its span is finite
_JOINING = ("min", "max", "range", "sum", "prod")  # these take any number of vectors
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
            return self.frozen(self.context[node.name], node)
        if node.name in NAMED_CONSTANTS:
            return NAMED_CONSTANTS[node.name]
        advice = f' For text, use quotes: "{node.name}". For a variable of your own, pass it in context=.'
        hint = near_miss(node.name, [*self.context, "TRUE", "FALSE"]) or advice
        raise Fault(f"A constant is needed here, and {node.name!r} is not one.{hint}", node.span)

    def frozen(self, value: Any, node: Name, depth: int = 0) -> Any:
        """A value from the context, where `node` names it, as a constant."""
        if hasattr(value, "__array__") and hasattr(value, "shape"):
            self.budget.spend(math.prod(value.shape), node.span)
            array = np.asarray(value)
            value = value if array.dtype.kind in "mM" else array.tolist()
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, int | float) and (abs(value) < _LARGEST_NUMBER or abs(value) == math.inf):
            return tidy_number(float(value))
        if isinstance(value, list | tuple | range) and depth < MAX_DEPTH:
            self.budget.spend(len(value), node.span)
            return tuple(self.frozen(item, node, depth + 1) for item in value)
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
        vectors = list(map(_as_vector, values))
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
            return self._sequence(self._values(call, _SEQ_ARGUMENTS, _SEQ_ARGUMENTS[:-1]), call.span)
        if function == "rep":
            return self._repeat(self._values(call, _REP_ARGUMENTS, _REP_ARGUMENTS), call.span)
        if function == INDEX:
            return self._indexed(call)
        if not callable(self.context.get(call.function)):
            if function in ELEMENTWISE:
                usage = FUNCTIONS[function].arguments
                value = self._values(call, usage, usage[:1]).get(usage[0])
                return self._compute(ELEMENTWISE[function], call.span, value)
            if function in ("length", "unique", *OF_VECTORS):
                return self._of_vector(call, function)
            if function == "round":
                return self._round(call)
            if function in ("paste", "paste0"):
                return self._paste(call)
        raise Fault(f"{call.function}() cannot be used where a constant is needed. {_ADVICE}", call.head)

    def _indexed(self, call: Call) -> Any:
        vector, positions = (_as_vector(self.fold(argument.value)) for argument in call.arguments)
        if not positions or not all(type(each) is int and 1 <= each <= len(vector) for each in positions):
            raise Fault(f"A position here must be a whole number from 1 to {len(vector)}, as in R.", call.span)
        return _simplest(tuple(vector[position - 1] for position in positions))

    def _of_vector(self, call: Call, function: str) -> Any:
        value = self._vector(replace(call, function="c")) if function in _JOINING else self._only_value(call)
        items = () if value is None else _as_vector(value)
        if function == "length":
            return len(items)
        if not items:
            raise Fault(f"{call.function}() needs at least one value.", call.span)
        if function == "unique":
            return _simplest(tuple(dict.fromkeys(items)))
        return self._compute(lambda x: np.atleast_1d(OF_VECTORS[function](x)), call.span, items)

    def _only_value(self, call: Call) -> Any:
        if not call.arguments:
            raise Fault(f"{call.function}() needs a value.", call.span)
        return self._values(call, ("x",), ("x",))["x"]

    def _round(self, call: Call) -> Any:
        given = self._values(call, ("x", "digits"), ("x", "digits"))
        digits = given.get("digits", 0)
        if not (option := FUNCTIONS["round"].options["digits"]).accepts(digits):
            raise Fault(f"digits must be {option.expected}.", call.span)
        return self._compute(
            lambda x: np.array([round(each, digits) for each in x.tolist()]), call.span, given.get("x")
        )

    def _paste(self, call: Call) -> Any:
        """R's paste() and paste0(), with which scripts build formulas."""
        marks = ("sep", "collapse") if call.function == "paste" else ("collapse",)
        named = replace(call, arguments=tuple(argument for argument in call.arguments if argument.name))
        given = {"sep": " " if call.function == "paste" else ""} | self._values(named, ("...", *marks), marks)
        vectors = [_as_vector(self.fold(argument.value)) for argument in call.arguments if not argument.name]
        are_plain = all(vector and all(type(item) in (str, int) for item in vector) for vector in vectors)
        if not (vectors and are_plain and all(isinstance(mark, str) for mark in given.values())):
            raise Fault(f"{call.function}() joins text and whole numbers only.", call.span)
        texts = []
        for row in range(max(map(len, vectors))):
            parts = [str(vector[row % len(vector)]) for vector in vectors]
            self.budget.spend(sum(map(len, parts)) + len(parts) * (1 + sum(map(len, given.values()))), call.span)
            texts.append(given["sep"].join(parts))
        return given["collapse"].join(texts) if "collapse" in given else _simplest(tuple(texts))

    def _values(self, call: Call, usage: tuple[str, ...], supported: tuple[str, ...]) -> dict[str, Any]:
        matched = match_usage(call, call.arguments, usage, supported)
        return {name: self.fold(argument.value) for name, argument in matched.items()}

    def _vector(self, call: Call) -> Any:
        for argument in call.arguments:
            if argument.name:
                raise Fault("Named elements are not supported. Give the values alone, in order.", argument.span)
        if call.function != "c":
            return tuple(self.fold(argument.value) for argument in call.arguments)
        items = (self.fold(argument.value) for argument in call.arguments if show(argument.value) != "NULL")
        return _simplest(tuple(each for item in items for each in _as_vector(item)))

    def _sequence(self, given: dict[str, Any], span: Span) -> Any:
        is_numeric = all(type(value) in (int, float) and abs(value) < _LARGEST_END for value in given.values())
        if not is_numeric or not {"from", "to"} & given.keys() or len(given) == 4:
            raise Fault("A sequence needs finite numbers: a:b, seq(a, b, by=) or seq(a, b, length=).", span)
        if given.keys() == {"from"}:
            given = {"to": given["from"]}
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._of_length(given, span) if "length.out" in given else self._up_to(given, span)
        if not np.isfinite(values).all():
            raise Fault("This sequence overflows.", span)
        return _simplest(tuple(map(tidy_number, values.tolist())))

    def _up_to(self, given: dict[str, Any], span: Span) -> Array:
        start, end = float(given.get("from", 1)), float(given.get("to", 1))
        if "by" not in given:
            return start + math.copysign(1, end - start) * self._steps(abs(end - start) + _COLON_FUZZ, span)
        step = given["by"]
        if start == end:
            return np.array([start])
        if not step or (end - start) / step < 0:
            raise Fault("A sequence needs a step towards its end.", span)
        values = start + step * self._steps((end - start) / step + _SEQ_FUZZ, span)
        return np.minimum(values, end) if step > 0 else np.maximum(values, end)

    def _of_length(self, given: dict[str, Any], span: Span) -> Array:
        if given["length.out"] <= 0:
            raise Fault("A sequence needs a positive length.", span)
        steps = self._steps(math.ceil(given["length.out"]) - 1, span)
        step = given.get("by", 1)
        if "from" not in given:
            return given["to"] - step * steps[::-1]
        if "to" not in given:
            return given["from"] + step * steps
        return np.linspace(float(given["from"]), float(given["to"]), len(steps))

    def _steps(self, most: float, span: Span) -> Array:
        """0, 1, 2, ... up to `most`."""
        self.budget.spend(most + 1, span)
        return np.arange(math.floor(most) + 1, dtype=float)

    def _repeat(self, given: dict[str, Any], span: Span) -> Any:
        items = _as_vector(given.pop("x", ()))
        if not items or not given or not all(type(count) is int and count > 0 for count in given.values()):
            raise Fault("rep() needs a value and a positive whole number of times.", span)
        if any(isinstance(item, tuple) for item in items):
            raise Fault("rep() repeats a value or a vector, not a list of vectors.", span)
        each = given.get("each", 1)
        length = given.get("length.out", len(items) * each * given.get("times", 1))
        self.budget.spend(length, span)
        return _simplest(tuple(items[position // each % len(items)] for position in range(length)))


def _as_vector(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _simplest(vector: tuple[Any, ...]) -> Any:
    """In R a vector of one is a scalar."""
    return vector[0] if len(vector) == 1 else vector
