"""Syntax to expressions: decide what each name means, and check each call against the allow-list."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from gamformula.errors import near_miss
from gamformula.formula.constants import VECTOR_FUNCTIONS, Constants
from gamformula.formula.faults import Budget, Fault, missing_column
from gamformula.formula.functions import ALIASES, CONTRASTS, FUNCTIONS, REFUSED, Function
from gamformula.formula.grammar import read_sides
from gamformula.formula.signatures import Signature, match_usage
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
        self,
        signatures: Mapping[str, Signature],
        columns: Sequence[str] | None,
        context: Mapping[str, object],
        allows_cumsum: bool = False,
    ) -> None:
        self.signatures = signatures
        self.columns = None if columns is None else dict.fromkeys(columns)
        self.context = context
        self.allows_cumsum = allows_cumsum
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
        if isinstance(node, Transform) and node.function == "interaction":
            # A variable loses its unused levels anyway, and there can be very many.
            node = replace(node, options=tuple((dict(node.options) | {"drop": True}).items()))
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
        if "||" in chain.symbols:
            raise Fault('For "or", use |. Only a random effect takes ||, as in (x || g).', chain.span)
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
        if ALIASES.get(name, name) in FUNCTIONS and (name != "cumsum" or self.allows_cumsum):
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
        if name == "poly":
            self._refuse_more_variables(call)
        operands, given = _split_arguments(call, function)
        options: dict[str, Any] = {}
        for option, argument in given.items():
            if option == "contr":
                settings = self._contrast(argument.value)
                if repeated := (settings.keys() - {"contr"}) & given.keys():
                    raise Fault(f"C() was given {min(repeated)} twice.", call.span)
                options |= settings
            elif (value := self.constants.fold(argument.value)) is not None or show(argument.value) == "NA":
                function.options[option].check(option, value, argument)  # NULL asks for the default, and NA does not
                options[option] = value
        for option in function.required:
            if option not in options:
                raise Fault(f"{call.function}() needs {option}=.", call.span)
        if {"df", "knots"} <= options.keys():
            raise Fault(f"Give {call.function}() either df or knots: the knots fix the df.", call.span)
        if name == "log" and options.get("base") in (2, 10):  # as in R, so that log(1000, 10) is exactly 3
            name = f"log{options.pop('base')}"
        if name == "as.Date":
            options.setdefault("tz", "UTC")
        return Transform(show(call), name, tuple(self._node(each.value) for each in operands), tuple(options.items()))

    def _refuse_more_variables(self, poly: Call) -> None:
        for argument in poly.arguments[1:]:
            if argument.name is None and self.reads_data(argument.value):
                advice = "For two variables use poly(x, 2) * poly(z, 2); pass a variable of your own in context=."
                raise Fault(f"poly() takes one variable and a constant degree. {advice}", argument.span)

    def _contrast(self, syntax: Syntax) -> dict[str, Any]:
        """Read the second argument of C() as options: `contr` is the contrast's name and its reference level."""
        match syntax:
            case Name(_, name) | Literal(_, str(name)) | Call(_, name, ()) if name in CONTRASTS:
                return {"contr": (CONTRASTS[name], None)}
            case Call(_, name, (Argument(_, None | "reference" | "base", value),)) if (
                CONTRASTS.get(name) == "treatment"
            ):
                # formulaic's spellings name a level. In R's, a number is a count or a position.
                reference = self.constants.fold(value)
                if isinstance(reference, str) or not (isinstance(reference, tuple) or name == "contr.treatment"):
                    return {"contr": ("treatment", reference)}
        if isinstance(syntax, Call) and syntax.function.startswith("contr.") and syntax.function in CONTRASTS:
            return {"contr": (CONTRASTS[syntax.function], None)} | self._contrast_options(syntax)
        known = 'contr.treatment, contr.sum, contr.helmert, contr.poly, contr.diff, contr.SAS or Treatment("level")'
        raise Fault(f"The contrast must be one of {known}.", syntax.span)

    def _contrast_options(self, call: Call) -> dict[str, Any]:
        """Read a call such as contr.treatment(4, base=2)."""
        second = {"contr.treatment": ("base",), "contr.poly": ("scores",)}.get(call.function, ())
        supported = ("n", "base") if "base" in second else ("n",)
        options = {}
        for name, argument in match_usage(
            call, call.arguments, ("n", *second, "contrasts", "sparse"), supported
        ).items():
            options[name] = self.constants.fold(argument.value)
            FUNCTIONS["C"].options[name].check(name, options[name], argument)
        return options


def _split_arguments(call: Call, function: Function) -> tuple[list[Argument], dict[str, Argument]]:
    """Return the arguments that are columns, and the options by name."""
    if function.operands is None:
        operands = [argument for argument in call.arguments if argument.name is None]
        if not operands:
            raise Fault(f"{call.function}() needs columns, given without names.", call.span)
        named = [argument for argument in call.arguments if argument.name]
        return operands, match_usage(call, named, function.arguments, function.supported)
    given = match_usage(call, call.arguments, function.arguments, function.supported)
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
