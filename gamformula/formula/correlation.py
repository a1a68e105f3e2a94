"""Correlated errors in nlme's spelling, such as corAR1(0.6, form=~time|id)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gamformula.errors import FormulaError, near_miss
from gamformula.formula.arguments import showing_faults
from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import Fault
from gamformula.formula.grammar import read_sides
from gamformula.formula.signatures import Option, match_usage
from gamformula.formula.syntax import Argument, Call, Chain, Literal, Syntax, show
from gamformula.formula.terms import Expression
from gamformula.formula.tokens import tokenize

_USAGES = {
    "corAR1": ("value", "form", "fixed"),
    "corCAR1": ("value", "form", "fixed"),
    "corARMA": ("value", "form", "p", "q", "fixed"),
}
_SPATIAL = "For a pattern in space, add a smooth of the coordinates, as in s(x, y)."
_OTHERS = {
    "corCompSymm": "For one correlation within each group, add a random intercept, as in (1 | id).",
    "corSymm": "Use corARMA(p=), or random effects.",
    "corExp": f"Along time it is corCAR1. {_SPATIAL}",
    **dict.fromkeys(("corGaus", "corLin", "corRatio", "corSpher"), _SPATIAL),
}
_MAX_ORDER = 100
_LAGS = Option(f"a whole number from 0 to {_MAX_ORDER}", lambda value: type(value) is int and 0 <= value <= _MAX_ORDER)
_OPTIONS = {
    "value": Option(
        "a number, or a vector of numbers",
        lambda value: all(type(each) in (int, float) and math.isfinite(each) for each in _as_vector(value)),
    ),
    "p": _LAGS,
    "q": _LAGS,
    "fixed": Option("TRUE or FALSE", lambda value: isinstance(value, bool)),
}


@dataclass(frozen=True)
class Correlation:
    """Autoregressive errors along `time`, within each combination of the `groups`.

    `values` are the autoregressive coefficients: where to start, or with `fixed` what to use. In `continuous` time
    the one value is the correlation between rows that are one unit apart.
    """

    continuous: bool
    order: int
    values: tuple[float, ...] = ()
    fixed: bool = False
    time: Expression | None = None
    groups: tuple[Expression, ...] = ()

    @property
    def variables(self) -> tuple[Expression, ...]:
        return self.groups if self.time is None else (self.time, *self.groups)

    def __str__(self) -> str:
        numbers = ", ".join(map(repr, self.values))
        groups = "/".join(map(str, self.groups))
        arguments = [
            f"c({numbers})" if len(self.values) > 1 else numbers,
            f"form=~{1 if self.time is None else self.time}" + (groups and f"|{groups}"),
            f"p={self.order}" if self.order > 1 else "",
            "fixed=TRUE" if self.fixed else "",
        ]
        name = "corCAR1" if self.continuous else "corARMA" if self.order > 1 else "corAR1"
        return f"{name}({', '.join(filter(None, arguments))})"


def parse_correlation(
    text: Any, columns: Sequence[str] | None = None, context: Mapping[str, object] | None = None
) -> Correlation | None:
    if text is None:
        return None
    if not isinstance(text, str | Correlation):
        raise FormulaError(f'correlation must be text, such as "corAR1(form=~time|id)", not a {type(text).__name__}.')
    text = re.sub(r"^\s*nlme::", "", str(text))
    with showing_faults("correlation", text):
        # The grammar has no ~ inside a call, so each is blanked and its place remembered.
        tildes = {token.span[0] for token in tokenize(text) if token[:2] == ("symbol", "~")}
        _, call = read_sides("".join(" " if place in tildes else letter for place, letter in enumerate(text)))
        call = _known_structure(call)
        given = match_usage(call, call.arguments, _USAGES[call.function], _USAGES[call.function])
        resolver = Resolver({}, columns, context or {}, allows_cumsum=True)
        form = given.pop("form", None)
        _check_tilde(form, tildes, text)
        time, groups = (None, ()) if form is None else _form(form.value, resolver)
        options = {name: resolver.constants.fold(argument.value) for name, argument in given.items()}
        for name, argument in given.items():
            _OPTIONS[name].check(name, options[name], argument)
        order = _order(call, options)
        values = tuple(map(float, _as_vector(options.get("value", ()))))
        correlation = Correlation(call.function == "corCAR1", order, values, options.get("fixed", False), time, groups)
        _check_values(correlation, given.get("value", call))
        return correlation


def _known_structure(call: Syntax) -> Call:
    if not isinstance(call, Call):
        raise Fault('It must be a call, such as "corAR1()" or "corAR1(form=~time|id)".', call.span)
    if call.function not in _USAGES:
        advice = _OTHERS.get(call.function) or f"Use corAR1, corCAR1 or corARMA.{near_miss(call.function, _USAGES)}"
        raise Fault(f"{call.function}() is not supported. {advice}", call.head)
    return call


def _check_tilde(form: Argument | None, tildes: set[int], text: str) -> None:
    if form is not None:
        start = len(text[: form.value.span[0]].rstrip("( \t\n")) - 1
        if start not in tildes:
            raise Fault("form must start with ~, as in form=~time|id.", form.span)
        tildes = tildes - {start}
    if tildes:
        raise Fault("A ~ belongs at the start of form=, as in form=~time|id.", (min(tildes), min(tildes) + 1))


def _form(form: Syntax, resolver: Resolver) -> tuple[Expression | None, tuple[Expression, ...]]:
    time, *sides = form.operands if isinstance(form, Chain) and form.symbols[0] == "|" else (form,)
    if len(sides) > 1:
        raise Fault("form has one |. For nested groups, write ~time|a/b.", form.span)
    groups = [group for side in sides for group in _nested(side)]
    for variable in (time, *groups):
        if isinstance(variable, Chain):  # in a formula, a + b would be two variables
            advice = "Use I() for arithmetic, and a/b for nested groups."
            raise Fault(f"form takes one time and its groups, not {show(variable)}. {advice}", variable.span)
    is_position = isinstance(time, Literal) and time.value == 1
    return None if is_position else resolver.expression(time), tuple(map(resolver.expression, groups))


def _nested(groups: Syntax) -> list[Syntax]:
    if isinstance(groups, Chain) and set(groups.symbols) <= {"/", ":"}:
        return [group for operand in groups.operands for group in _nested(operand)]
    return [groups]


def _order(call: Call, options: dict[str, Any]) -> int:
    if call.function != "corARMA":
        return 1
    if options.get("q"):
        advice = "Use q=0: a higher p comes close to a moving average."
        raise Fault(f"corARMA() with q={options['q']} is not supported. {advice}", call.span)
    if not options.get("p"):
        raise Fault("corARMA() needs the order of the autoregression, as in p=2.", call.span)
    return options["p"]


def _check_values(correlation: Correlation, place: Argument | Call) -> None:
    values = correlation.values
    if not values:
        if correlation.fixed:
            raise Fault("fixed=TRUE needs the value to fix, as in corAR1(0.6, fixed=TRUE).", place.span)
    elif len(values) != correlation.order:
        raise Fault(f"value needs one number for each lag: {correlation.order}, not {len(values)}.", place.span)
    elif correlation.continuous and not 0 < values[0] < 1:
        raise Fault("The value of corCAR1() must be above 0 and below 1.", place.span)
    elif not _is_stationary(values):
        advice = "Choose one above -1 and below 1." if len(values) == 1 else "Choose smaller ones."
        raise Fault(f"An autoregression with these values is not stationary. {advice}", place.span)


def _is_stationary(coefficients: Sequence[float]) -> bool:
    """Whether every partial autocorrelation lies in (-1, 1), by the Durbin-Levinson recursion run backwards."""
    while coefficients:
        *lower, partial = coefficients
        if not abs(partial) < 1:
            return False
        coefficients = [(a + partial * b) / (1 - partial**2) for a, b in zip(lower, reversed(lower), strict=True)]
    return True


def _as_vector(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
