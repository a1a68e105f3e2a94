"""The smooths of a call's formula: whose they are, and what the call's other arguments put into them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gamformula.calls.arguments import Arguments
from gamformula.calls.functions import HASTIE, SCAM
from gamformula.formula.constants import Constants
from gamformula.formula.faults import Fault
from gamformula.formula.functions import FUNCTIONS
from gamformula.formula.syntax import (
    INDEX,
    NAMED_CONSTANTS,
    Argument,
    Call,
    Chain,
    Name,
    Syntax,
    children,
    show,
    written,
)
from gamformula.smoothers import SMOOTHERS
from gamformula.smoothers.options import NUMBER, as_tuple, is_number, one_or_more

_PENALISED = ("s", "te", "ti")
_SHAPES = {
    "mpi": "increasing",
    "mpd": "decreasing",
    "cx": "convex",
    "cv": "concave",
    "micx": ("increasing", "convex"),
    "micv": ("increasing", "concave"),
    "mdcx": ("decreasing", "convex"),
    "mdcv": ("decreasing", "concave"),
}


def calls_in(node: Syntax) -> Iterator[Call]:
    if isinstance(node, Call):
        yield node
    for child in children(node):
        yield from calls_in(child)


def _is_constant(node: Syntax, context: Mapping[str, object]) -> bool:
    """An array in the context does not count, as the data may well have a column of the same name."""
    if isinstance(node, Name):
        return is_number(context.get(node.name))
    is_indexed = isinstance(node, Call) and node.function == INDEX
    return is_indexed or all(_is_constant(child, context) for child in children(node))


def has_hasties_terms(right: Syntax, context: Mapping[str, object]) -> bool:
    """Whether a term is one that mgcv would stop at: lo(), or s() with df."""

    def is_df(argument: Argument) -> bool:
        return argument.name in ("df", "spar") or (argument.name is None and _is_constant(argument.value, context))

    return any(
        call.function in ("lo", "gam::lo", "gam::s") or (call.function == "s" and any(map(is_df, call.arguments[1:])))
        for call in calls_in(right)
    )


def has_variable_options(right: Syntax) -> bool:
    """Whether an option names one of R's variables, as in k=n. Elsewhere only the data could tell one from a column."""

    def has_variable(node: Syntax) -> bool:
        return node.name not in NAMED_CONSTANTS if isinstance(node, Name) else any(map(has_variable, children(node)))

    def is_option(call: Call, position: int, name: str | None) -> bool:
        if call.function in SMOOTHERS:
            return name not in (None, "by")
        function = FUNCTIONS.get(call.function) if call.function != "C" else None  # a contrast's name is no variable
        if function is None or function.operands is None:
            return False
        return name in function.options if name else position >= len(function.operands)

    return any(
        is_option(call, position, argument.name) and has_variable(argument.value)
        for call in calls_in(right)
        for position, argument in enumerate(call.arguments)
    )


def completed_terms(right: Syntax, arguments: Arguments) -> Syntax:
    """The right-hand side in our spelling, with knots= and sp= in their terms."""
    if arguments.function is HASTIE:
        return _each_term(right, lambda term: _from_hastie(term, arguments))
    if arguments.function is SCAM:
        right = _each_term(right, lambda term: _with_shape(term, arguments.constants))
    right = _each_term(right, _with_plain_xt)
    if "knots" in arguments.given:
        knots = _knots_by_variable(arguments)
        right = _each_term(right, lambda term: _with_knots(term, knots, arguments.constants))
    if (sp := arguments.constant("sp", one_or_more(NUMBER))) is not None:
        right = _with_sp(right, as_tuple(sp), arguments)
    return right


def _each_term(node: Syntax, change: Callable[[Call], Syntax]) -> Syntax:
    """Change the calls that a sum adds up, in the order written."""
    match node:
        case Chain(_, ("+" | "-", *_), operands):
            return replace(node, operands=tuple(_each_term(operand, change) for operand in operands))
        case Call():
            return change(node)
    return node


def _option(term: Call, name: str, constants: Constants) -> Any:
    return next((constants.fold(each.value) for each in term.arguments if each.name == name), None)


def _with_option(term: Call, name: str, value: Syntax, dropped: tuple[str, ...] = ()) -> Call:
    kept = (each for each in term.arguments if each.name not in (name, *dropped))
    return replace(term, arguments=(*kept, Argument(value.span, name, value)))


def _margins(term: Call, constants: Constants) -> list[list[Syntax]]:
    """The variables of each margin. An s() has one."""
    variables = [each.value for each in term.arguments if each.name is None]
    if term.function == "s":
        return [variables]
    sizes = as_tuple(_option(term, "d", constants))
    if not all(type(size) is int and size > 0 for size in sizes) or sum(sizes) != len(variables):
        sizes = (1,) * len(variables)
    return [[variables.pop(0) for _ in range(size)] for size in sizes]


def _from_hastie(term: Call, arguments: Arguments) -> Syntax:
    match term:
        case Call(_, "gam::s", (Argument(_, None, variable), *_)):
            arguments.cautions.append(
                f"R fits {show(term)} as a straight line, as it does not recognise a smooth with a prefix, and so does "
                "this fit. For a smooth, remove gam:: from the term."
            )
            return (
                variable
                if isinstance(variable, Name | Call)
                else replace(term, function="I", arguments=term.arguments[:1])
            )
        case Call(_, "gam::lo"):
            raise Fault("R does not smooth a term with a prefix. Remove gam:: from it.", term.span)
        case Call(_, "lo", (first, *others, Argument(_, None, span))) if _is_constant(
            span, arguments.constants.context
        ):
            arguments.cautions.append(
                f"In {show(term)}, {show(span)} is taken as the span. R takes it as another variable, so its fit "
                f"differs. Write span={show(span)} in both."
            )
            return _with_option(replace(term, arguments=(first, *others)), "span", span)
    return term


def _with_shape(term: Call, constants: Constants) -> Call:
    """A shaped spline has a basis of its own here, so the size and order of scam's have no part in it."""
    shape = _SHAPES.get(_option(term, "bs", constants)) if term.function == "s" else None
    if shape is None:
        return term
    dropped = ("bs", "k", "m") if _option(term, "fx", constants) else ("bs", "k", "m", "fx")
    return _with_option(term, "shape", written(shape, term.span), dropped)


def _with_plain_xt(term: Call) -> Call:
    """xt=list(bs="cr") is mgcv's other spelling of xt="cr"."""
    for argument in term.arguments:
        match argument:
            case Argument(_, "xt", Call(_, "list", (Argument(_, "bs", basis),))):
                return _with_option(term, "xt", basis)
    return term


def _knots_by_variable(arguments: Arguments) -> dict[str, Syntax]:
    passage, constants = arguments.given["knots"], arguments.constants
    call = passage.as_call()
    if call and call.function in ("list", "data.frame"):  # R looks knots up by name, and never finds the others
        named = (each for each in reversed(call.arguments) if each.name and each.value.words != ("NULL",))
        return {str(name): arguments.expression(value, is_constant=True) for name, value, _ in named}
    name = "".join(passage.words)
    entries = constants.context.get(name, ())
    if entries is None:
        return {}
    if not isinstance(entries, Mapping):
        raise Fault("knots must be a list by variable, as in list(x=c(0, 24)), or a dict in context=.", passage.span)
    node = Name(passage.span, name)
    return {
        key: written(constants.frozen(value, node), node.span) for key, value in entries.items() if value is not None
    }


def _with_knots(term: Call, knots: Mapping[str, Syntax], constants: Constants) -> Call:
    def listed(entries: list[Syntax]) -> Syntax:
        return Call(term.span, "list", tuple(Argument(term.span, None, entry) for entry in entries))

    def of_margin(variables: list[Syntax]) -> Syntax | None:
        names = [variable.name if isinstance(variable, Name) else show(variable) for variable in variables]
        found = [knots[name] for name in names if name in knots]
        return listed(found) if len(found) > 1 else next(iter(found), None)

    if term.function not in _PENALISED:
        return term
    entries = [of_margin(variables) for variables in _margins(term, constants)]
    if not any(entries):
        return term
    filled = [entry or written(None, term.span) for entry in entries]
    return _with_option(term, "knots", filled[0] if term.function == "s" else listed(filled))


def _with_sp(right: Syntax, sp: tuple[float, ...], arguments: Arguments) -> Syntax:
    """Deal the values out to the terms in order. As in mgcv, a term's own sp= wins, and values to spare are unused."""
    span, constants = arguments.given["sp"].span, arguments.constants
    advice = "Give each term its own, as in s(x, sp=0.1)."
    if all(value < 0 for value in sp):
        return right
    if arguments.flag("select", False):
        raise Fault("sp= is not supported together with select=TRUE. Leave one of them out.", span)
    left = list(sp)
    by_terms: list[Call] = []

    def dealt(term: Call) -> Call:
        if term.function not in _PENALISED:
            return term
        if any(_option(term, name, constants) for name in ("id", "shape")) or _option(term, "bs", constants) == "fs":
            raise Fault(f"sp= cannot be shared out when the formula has {show(term)}. {advice}", span)
        margins, fixed = len(_margins(term, constants)), as_tuple(_option(term, "fx", constants))
        count = margins - sum(map(bool, fixed * margins if len(fixed) == 1 else fixed[:margins]))
        if count > len(left):
            raise Fault(f"sp= has too few values: none is left for {show(term)}. {advice}", span)
        values = tuple(left.pop(0) for _ in range(count))
        by_terms.extend(term for each in term.arguments if each.name == "by")
        if all(value < 0 for value in values) or _option(term, "sp", constants) is not None:
            return term
        return _with_option(term, "sp", written(values if count > 1 else values[0], span))

    right = _each_term(right, dealt)
    if left and by_terms:
        raise Fault(f"sp= cannot give each level of {show(by_terms[0])} a value of its own. {advice}", span)
    return right
