"""Arguments of `gam()` that are written in the formula language, such as subset="age >= 18"."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gamformula.errors import FormulaError, near_miss
from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import MAX_LENGTH, Fault
from gamformula.formula.grammar import read_sides
from gamformula.formula.syntax import Name
from gamformula.formula.terms import Column, Expression


def parse_argument(value: Any, role: str, columns: Sequence[str], context: Mapping[str, object] | None) -> Any:
    """Turn text into an Expression, unless it names a column. Anything else stays as it is."""
    if not isinstance(value, str | Expression) or (text := str(value)) in columns:
        return str(value) if isinstance(value, Expression) else value
    with showing_faults(role, text, hint=near_miss(text, columns) if _is_words(text) else ""):
        if text.lstrip().startswith("~") or (sides := read_sides(text))[0] is not None:
            raise Fault("It takes an expression without a ~.", (0, len(text)))
        syntax = sides[1]
        if isinstance(syntax, Name) and syntax.name not in (context or {}):
            return syntax.name  # the reader says best why a column is not there
        return Resolver({}, columns, context or {}).expression(syntax)


def parse_variable(value: Any, role: str, columns: Sequence[str], context: Mapping[str, object] | None) -> Expression:
    """Likewise, but a column too becomes an Expression."""
    parsed = parse_argument(value, role, columns, context)
    return parsed if isinstance(parsed, Expression) else Expression(parsed, Column(parsed), parsed)


@contextmanager
def showing_faults(role: str, text: str, hint: str = "") -> Iterator[None]:
    """Raise a mistake in the text of an argument as a FormulaError that shows the place."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"{role}= has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    try:
        yield
    except Fault as fault:
        raise FormulaError(Fault(f"In {role}=: {fault.message}{hint}", fault.span).shown_in(text)) from None


def _is_words(text: str) -> bool:
    """Whether it is likelier a misspelt name with spaces than an expression."""
    return text.replace(" ", "_").isidentifier()
