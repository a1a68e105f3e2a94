"""Syntax to expressions: decide what each name means, and check each call against the allow-list."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from gamformula.errors import near_miss
from gamformula.formula.constants import VECTOR_FUNCTIONS, Constants
from gamformula.formula.faults import Fault, missing_column
from gamformula.formula.functions import ALIASES, CONTRASTS, FUNCTIONS, REFUSED, Function
from gamformula.formula.grammar import read_sides
from gamformula.formula.limits import Budget
from gamformula.formula.signatures import Signature, match_arguments
from gamformula.formula.syntax import (
    NAMED_CONSTANTS,
    Argument,
    Call,
    Chain,
    Literal,
    Name,
    Prefix,
    Syntax,
    children,
    show,
)
from gamformula.formula.terms import Column, Constant, ContextCall, Expression, Node, Operation, Transform, walk


class Resolver:
    """Knows the columns, the context and the smoothers. Columns and functions have separate namespaces."""

    def __init__(
        self, signatures: Mapping[str, Signature], columns: Sequence[str] | None, context: Mapping[str, object]
    ) -> None:
        self.signatures = signatures
        self.columns = None if columns is None else dict.fromkeys(columns)
        self.context = context
        self.budget = Budget()
        self.constants = Constants(context, self.budget)

    def expression(self, syntax: Syntax) -> Expression:
        """Resolve a variable, which must read at least one column."""
        source = show(syntax)
        node = Column(syntax.name) if self.is_presumed_column(syntax) else self._node(syntax)
        if not any(isinstance(each, Column) for each in walk(node)):
            if isinstance(syntax, Name) and self.columns is not None and syntax.name not in self.context:
                raise Fault(missing_column(syntax.name, list(self.columns)), syntax.span)
            advice = " Name a column without quotes, or in backticks." if isinstance(syntax, Literal) else ""
            raise Fault(f"{source} is a constant, and a column is needed here.{advice}", syntax.span)
        return Expression(_column_key(node.name) if isinstance(node, Column) else source, node, source)

    def reads_data(self, syntax: Syntax) -> bool:
        """Whether any name in `syntax` is not a constant."""
        if isinstance(syntax, Name):
            is_constant = syntax.name in self.context or (syntax.name in NAMED_CONSTANTS and not syntax.quoted)
            return not is_constant or syntax.name in (self.columns or ())
        return any(map(self.reads_data, children(syntax)))

    def is_presumed_column(self, syntax: Syntax) -> TypeGuard[Name]:
        """With no columns to go by, a variable called T or F is a temperature or a force, not a truth value."""
        is_letter = isinstance(syntax, Name) and syntax.name in ("T", "F") and syntax.name not in self.context
        return is_letter and self.columns is None

    def _node(self, syntax: Syntax) -> Node:
        match syntax:
            case Literal():
                return Constant(syntax.value)
            case Name() if self.reads_data(syntax):
                return self._column(syntax)
            case Name():
                return self._scalar(syntax)
            case Prefix():
                return Operation(show(syntax), (syntax.symbol,), (self._node(syntax.operand),))
            case Chain():
                return self._operation(syntax)
            case Call():
                return self._call(syntax)

    def _column(self, syntax: Name) -> Column:
        if syntax.name == "." and not syntax.quoted:
            raise Fault("The . stands for the other columns only as a term, as in y ~ s(x) + .", syntax.span)
        if self.columns is not None and syntax.name not in self.columns:
            raise Fault(missing_column(syntax.name, list(self.columns)), syntax.span)
        return Column(syntax.name)

    def _scalar(self, syntax: Syntax) -> Constant:
        value = self.constants.fold(syntax)
        if isinstance(value, tuple):
            raise Fault(f"{show(syntax)} is a vector. Values for each row belong in a column of the data.", syntax.span)
        return Constant(value)

    def _operation(self, chain: Chain) -> Operation:
        if ":" in chain.symbols:
            raise Fault("Here : does not make an interaction. Use interaction(a, b), by= or a * b.", chain.span)
        operands = [self._node(chain.operands[0])]
        for symbol, operand in zip(chain.symbols, chain.operands[1:], strict=True):
            operands.append(Constant(self.constants.fold(operand)) if symbol == "%in%" else self._node(operand))
        return Operation(show(chain), chain.symbols, tuple(operands))

    def _call(self, call: Call) -> Node:
        name = call.function
        if name in self.signatures or name in ("lin", "offset"):
            raise Fault(f"{name}() must be a term of its own, on the right of the ~.", call.head)
        if callable(self.context.get(name)):
            operands = tuple(self._context_operand(argument.value) for argument in call.arguments)
            keywords = tuple(argument.name for argument in call.arguments)
            if len(set(filter(None, keywords))) < len(list(filter(None, keywords))):
                raise Fault(f"{name}() was given the same argument twice.", call.span)
            return ContextCall(show(call), name, operands, keywords)
        if ALIASES.get(name, name) in FUNCTIONS:
            return self._transform(call, ALIASES.get(name, name))
        if name in VECTOR_FUNCTIONS:
            if self.reads_data(call):
                raise Fault("A vector cannot hold columns. Use cbind(a, b), or C(g) for a factor.", call.span)
            return self._scalar(call)
        if name in REFUSED:
            raise Fault(f"{name}() is not supported. {REFUSED[name]}", call.head)
        known = [*FUNCTIONS, *ALIASES, *self.signatures, "lin", "offset", *filter(self._is_function, self.context)]
        hint = near_miss(name, known)
        raise Fault(f"Unknown function {name!r}.{hint} Pass a function of your own in context=.", call.head)

    def _is_function(self, name: str) -> bool:
        return callable(self.context[name])

    def _context_operand(self, syntax: Syntax) -> Node:
        calls_context = isinstance(syntax, Call) and syntax.function in self.context
        return self._node(syntax) if calls_context or self.reads_data(syntax) else Constant(self.constants.fold(syntax))

    def _transform(self, call: Call, name: str) -> Transform:
        function = FUNCTIONS[name]
        operands, given = _split_arguments(call, function)
        if (
            name == "poly"
            and "degree" in given
            and given["degree"].name is None
            and self.reads_data(given["degree"].value)
        ):
            advice = "For two variables use poly(x, 2) * poly(z, 2); pass a variable of your own in context=."
            raise Fault(f"poly() takes one variable and a constant degree. {advice}", given["degree"].span)
        options: dict[str, Any] = {}
        for option, argument in given.items():
            value = self._contrast(argument.value) if option == "contr" else self.constants.fold(argument.value)
            if value is not None:  # NULL asks for the default
                function.options[option].check(option, value, argument)
                options[option] = value
        for option in function.required:
            if option not in options:
                raise Fault(f"{call.function}() needs {option}=.", call.span)
        if {"df", "knots"} <= options.keys():
            raise Fault(f"Give {call.function}() either df or knots: the knots fix the df.", call.span)
        return Transform(show(call), name, tuple(self._node(each.value) for each in operands), tuple(options.items()))

    def _contrast(self, syntax: Syntax) -> tuple[str, Any]:
        """Read the second argument of C() as the name of a contrast and its reference level."""
        match syntax:
            case Name(_, name) | Literal(_, str(name)) | Call(_, name, ()) if name in CONTRASTS:
                return CONTRASTS[name], None
            case Call(_, name, (Argument(_, None | "reference" | "base", value),)) if (
                CONTRASTS.get(name) == "treatment"
            ):
                reference = self.constants.fold(value)
                if not isinstance(reference, tuple):
                    return "treatment", reference
        known = 'contr.treatment, contr.sum, contr.helmert, contr.poly, contr.diff, contr.SAS or Treatment("level")'
        raise Fault(f"The contrast must be one of {known}.", syntax.span)


def _split_arguments(call: Call, function: Function) -> tuple[list[Argument], dict[str, Argument]]:
    """Return the arguments that are columns, and the options by name."""
    if function.operands is None:
        operands = [argument for argument in call.arguments if argument.name is None]
        if not operands:
            raise Fault(f"{call.function}() needs columns, given without names.", call.span)
        return operands, match_arguments(call, [each for each in call.arguments if each.name], function.options, ())
    names = (*function.operands, *function.options)
    given = match_arguments(call, call.arguments, names, names)
    for name in function.operands:
        if name not in given:
            raise Fault(f"{call.function}() needs its argument {name!r}.", call.span)
    return [given.pop(name) for name in function.operands], given


def _column_key(name: str) -> str:
    """Return the bare name, unless it is also the text of some computed variable or interaction."""
    if name.isidentifier():
        return name
    try:
        _, tree = read_sides(name)
    except Fault:
        return name
    is_ambiguous = show(tree) == name and (not isinstance(tree, Name | Literal) or "`" in name)
    return show(Name((0, 0), name, quoted=True)) if is_ambiguous else name
