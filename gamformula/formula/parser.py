"""The way in: formula text to a Formula."""

from collections.abc import Mapping, Sequence

from gamformula.errors import FormulaError
from gamformula.formula.expansion import Expansion
from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import MAX_LENGTH, Fault
from gamformula.formula.grammar import read_sides
from gamformula.formula.signatures import Signature
from gamformula.formula.syntax import Chain
from gamformula.formula.terms import Formula


def parse(
    text: str,
    signatures: Mapping[str, Signature],
    columns: Sequence[str] | None = None,
    context: Mapping[str, object] | None = None,
) -> Formula:
    """Parse a formula, with or without a response. It is interpreted, and never run as code.

    `signatures` names the smoother functions. With `columns`, names are checked and `.` is expanded.
    `context` holds the constants and functions that the formula may name.
    """
    if not isinstance(text, str):
        raise FormulaError(f'The formula must be text, such as "y ~ s(x)", not a {type(text).__name__}.')
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    if context is not None and not (isinstance(context, Mapping) and all(isinstance(name, str) for name in context)):
        raise FormulaError('context must be a dict from names to constants or functions, such as {"d": 4}.')
    resolver = Resolver(signatures, columns, context or {})
    try:
        left, right = read_sides(text)
        if isinstance(right, Chain) and right.symbols[0] in ("|", "||") and not _is_bracketed(right, text):
            raise Fault('A random effect needs brackets, as in y ~ x + (1 | g). For "or", use I(a | b).', right.span)
        return Expansion(resolver, None if left is None else resolver.expression(left), right).formula()
    except Fault as fault:
        raise FormulaError(fault.shown_in(text)) from None


def _is_bracketed(right: Chain, text: str) -> bool:
    return text[: right.span[0]].rstrip().endswith("(")
