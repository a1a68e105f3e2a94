"""Read the call of a smoother against its signature."""

from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import Fault
from gamformula.formula.signatures import Signature, match_arguments
from gamformula.formula.syntax import Argument, Call, show
from gamformula.formula.terms import Expression, SmoothTerm


def read_smooth(call: Call, resolver: Resolver) -> SmoothTerm:
    signature = resolver.signatures[call.function]
    variables, rest = _split_variables(call, resolver)
    _check_variables(call, variables, signature)
    rest = [argument for argument in rest if not _asks_for_default(argument, signature)]
    for argument in rest:
        if argument.name and argument.name in signature.refused:
            advice = signature.refused[argument.name]
            raise Fault(f"{call.function}() does not support {argument.name}=. {advice}", argument.span)

    by = None
    options = []
    parts = [variable.source for variable in variables]
    for name, argument in match_arguments(call, rest, [*signature.options, "by"], signature.positional).items():
        if name != "by":
            value = resolver.constants.fold(argument.value)
            signature.options[name].check(name, value, argument)
            options.append((name, value))
            parts.append(f"{name}={str(value).upper() if isinstance(value, bool) else show(argument.value)}")
        elif resolver.reads_data(argument.value) or show(argument.value) not in ("NA", "NULL", "None"):
            by = resolver.expression(argument.value)
            parts.append(f"by={by}")
    return SmoothTerm(f"{call.function}({', '.join(parts)})", call.function, variables, by, tuple(options))


def _asks_for_default(argument: Argument, signature: Signature) -> bool:
    """Whether it is an option spelt out as NULL or NA, to which the smoother gives no meaning of its own."""
    if show(argument.value) not in ("NULL", "NA") or argument.name is None:
        return False
    option = signature.options.get(argument.name)
    return argument.name in signature.refused if option is None else not option.accepts(None)


def _split_variables(call: Call, resolver: Resolver) -> tuple[tuple[Expression, ...], list[Argument]]:
    """The variables are the unnamed arguments that read data; the first is one whatever it looks like."""
    variables: list[Expression] = []
    rest = []
    for argument in call.arguments:
        value = argument.value
        if argument.name is None and (
            not variables or resolver.reads_data(value) or resolver.is_presumed_column(value)
        ):
            variables.append(resolver.expression(value))
        else:
            rest.append(argument)
    return tuple(variables), rest


def _check_variables(call: Call, variables: tuple[Expression, ...], signature: Signature) -> None:
    least, most = signature.variables
    if not least <= len(variables) <= most:
        noun = "variable" if most == 1 else "variables"
        allowed = f"{least} to {most} {noun}" if least < most else f"{least} {noun}"
        raise Fault(f"{call.function}() takes {allowed}, not {len(variables)}.", call.span)
    if len(set(variables)) < len(variables):
        raise Fault(f"{call.function}() was given the same variable twice.", call.span)
