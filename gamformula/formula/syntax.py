"""The syntax tree of a formula, and its canonical text."""

import math
import re
from dataclasses import dataclass
from typing import Any

from gamformula.formula.faults import Span
from gamformula.formula.tokens import NAME

# R's precedence, loosest first.
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
INFIX = {
    **dict.fromkeys(("|", "||"), 1),
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys("*/", 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": 10,
}
PREFIX = {"!": 3, "+": 9, "-": 9}

# These are not reserved: a column of the same name comes first.
NAMED_CONSTANTS: dict[str, object] = {
    **dict.fromkeys(("TRUE", "True", "T"), True),
    **dict.fromkeys(("FALSE", "False", "F"), False),
    **dict.fromkeys(("NULL", "None", "NA", "np.nan"), None),
    **dict.fromkeys(("Inf", "np.inf"), math.inf),
    **dict.fromkeys(("pi", "np.pi"), math.pi),
}

INDEX = "[["  # v[i] is a call of this, with the arguments v and i

_PLAIN_NAME = re.compile(NAME)


@dataclass(frozen=True)
class Name:
    span: Span
    name: str
    quoted: bool = False


@dataclass(frozen=True)
class Literal:
    span: Span
    value: int | float | str


@dataclass(frozen=True)
class Prefix:
    span: Span
    symbol: str
    operand: Syntax


@dataclass(frozen=True)
class Chain:
    """Operators of one precedence, applied left to right. It is flat so that long sums do not nest."""

    span: Span
    symbols: tuple[str, ...]
    operands: tuple[Syntax, ...]


@dataclass(frozen=True)
class Argument:
    span: Span
    name: str | None
    value: Syntax


@dataclass(frozen=True)
class Call:
    """A function call. A Python list is a call of "["."""

    span: Span
    function: str
    arguments: tuple[Argument, ...]

    @property
    def head(self) -> Span:
        return self.span[0], self.span[0] + len(self.function)


Syntax = Name | Literal | Prefix | Chain | Call


def show(node: Syntax) -> str:
    """Return text, spaced as R would space it, that parses back to the same tree."""
    match node:
        case Name(_, name, quoted):
            is_special = quoted and (name in NAMED_CONSTANTS or name == ".")
            return name if _PLAIN_NAME.fullmatch(name) and not is_special else _quote(name, "`")
        case Literal(_, value):
            return _quote(value, '"') if isinstance(value, str) else repr(value)
        case Prefix(_, symbol, operand):
            return symbol + _show_within(operand, PREFIX[symbol])
        case Chain(_, symbols, operands):
            first, *rest = (_show_within(operand, INFIX[symbols[0]]) for operand in operands)
            spaced = (symbol if symbol in "^/:" else f" {symbol} " for symbol in symbols)
            return first + "".join(symbol + operand for symbol, operand in zip(spaced, rest, strict=True))
        case Call(_, function, (vector, position)) if function == INDEX:
            return f"{_show_within(vector.value, max(INFIX.values()))}[{show(position.value)}]"
        case Call(_, function, arguments):
            inside = ", ".join(
                f"{each.name}={show(each.value)}" if each.name else show(each.value) for each in arguments
            )
            return f"[{inside}]" if function == "[" else f"{function}({inside})"


def _show_within(node: Syntax, precedence: int) -> str:
    is_looser = (isinstance(node, Chain) and INFIX[node.symbols[0]] <= precedence) or (
        isinstance(node, Prefix) and PREFIX[node.symbol] < precedence
    )
    return f"({show(node)})" if is_looser else show(node)


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark


def written(value: Any, span: Span) -> Syntax:
    """The syntax of a constant: the reverse of folding it."""
    if isinstance(value, tuple):
        function = "list" if any(item is None or isinstance(item, tuple) for item in value) else "c"
        return Call(span, function, tuple(Argument(span, None, written(item, span)) for item in value))
    if value is None or isinstance(value, bool):
        return Name(span, {None: "NULL", True: "TRUE", False: "FALSE"}[value])
    if not isinstance(value, str) and value < 0:
        return Prefix(span, "-", written(-value, span))
    return Name(span, "Inf") if value == math.inf else Literal(span, value)


def children(node: Syntax) -> tuple[Syntax, ...]:
    match node:
        case Prefix():
            return (node.operand,)
        case Chain():
            return node.operands
        case Call():
            return tuple(argument.value for argument in node.arguments)
    return ()


def tidy_number(number: float) -> int | float:
    """Return whole numbers as int, because R does not tell 4 from 4.0."""
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number
