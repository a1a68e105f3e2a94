"""`random=`, `correlation=` and `rho=` as lme4's bars and nlme's text."""

from collections.abc import Iterator
from dataclasses import replace

from gamformula.calls.arguments import Arguments
from gamformula.calls.functions import GAMM4
from gamformula.calls.passages import Passage
from gamformula.formula.correlation import parse_correlation
from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import Fault
from gamformula.formula.maths import ELEMENTWISE
from gamformula.formula.signatures import Option
from gamformula.formula.syntax import Argument, Call, Chain, Literal, Name, Prefix, Syntax, show
from gamformula.smoothers.options import is_number

_RHO = Option("a number between -1 and 1", lambda value: is_number(value) and abs(value) < 1)
_GENERAL = ("pdSymm", "pdLogChol", "pdNatural")  # three ways to parametrise any covariance matrix


def random_terms(arguments: Arguments) -> list[str]:
    """What `random=` adds to the formula."""
    if "random" not in arguments.given:
        return []
    if arguments.function is GAMM4:
        return list(_bars(_one_sided(arguments.given["random"], arguments)))
    terms = []
    groups: dict[str, None] = {}
    for group, effects in _nested_effects(arguments):
        groups[show(group)] = None
        terms.append(_nlme_term(effects, list(groups), arguments))
    return terms


def _one_sided(passage: Passage, arguments: Arguments) -> Syntax:
    left, right = arguments.sides(passage)
    if left is not None:
        raise Fault("This formula takes no response. Start it with ~.", left.span)
    return right


def _bars(node: Syntax) -> Iterator[str]:
    match node:
        case Chain(_, ("|" | "||",)):
            yield f"({show(node)})"
        case Chain(_, symbols, operands) if set(symbols) == {"+"}:
            for operand in operands:
                yield from _bars(operand)
        case _:
            raise Fault("random= takes only lme4's bars, as in ~(1 | g) + (x | h).", node.span)


def _nested_effects(arguments: Arguments) -> list[tuple[Name, Passage]]:
    """Each group of gamm's list, from the outermost, with its effects."""
    if "random" not in arguments.given:
        return []
    passage = arguments.given["random"]
    call = passage.as_call()
    if not (call and call.function == "list" and all(each.name for each in call.arguments)):
        raise Fault("gamm's random= must be a list by group, as in list(g=~1).", passage.span)
    return [(Name(span, str(name)), value) for name, value, span in call.arguments]


def _nlme_term(passage: Passage, groups: list[str], arguments: Arguments) -> str:
    call, kind = passage.as_call(), _GENERAL[0]
    if call and call.function.startswith("pd"):
        kind = call.function
        if kind not in (*_GENERAL, "pdDiag", "pdIdent"):
            raise Fault(f"{kind}() is not supported. Use a plain formula, pdDiag() or pdIdent().", call.head)
        given = call.matched(("value", "form", "nam", "data"), ("value", "form"))
        if len(given) != 1:
            raise Fault(f"{kind}() takes one formula, as in {kind}(~x).", call.head)
        (passage,) = given.values()
    node = _one_sided(passage, arguments)
    effects, group = show(node), ":".join(groups)
    if isinstance(node, Chain) and node.symbols[0] in ("|", "||"):
        raise Fault("The list's name already gives the group. Write list(g=~1), without a bar.", node.span)
    if kind in _GENERAL or effects == "1":
        return f"({effects} | {group})"
    if kind == "pdDiag":
        return f"({show(_as_numbers(node))} || {group})"
    match effects.split(" "):
        case [variable, "-", "1"] | [variable, "+", "0"] | ["0" | "-1", "+", variable]:
            # One variance, whether the variable is a number or a factor.
            return f's({variable}, {", ".join(f"factor({each})" for each in groups)}, bs="re")'
    raise Fault("pdIdent() is supported for one effect only, as in pdIdent(~1) or pdIdent(~x - 1).", passage.span)


def _as_numbers(node: Syntax) -> Syntax:
    """With each variable in lin(), which takes only numbers: || would leave the columns of a factor correlated."""
    match node:
        case Chain(_, ("+" | "-", *_), operands):
            return replace(node, operands=tuple(map(_as_numbers, operands)))
        case Literal() | Prefix(_, "-", Literal()):
            return node
    if isinstance(node, Name) or (isinstance(node, Call) and node.function in ("I", "scale", *ELEMENTWISE)):
        return Call(node.span, "lin", (Argument(node.span, None, node),))
    raise Fault("pdDiag() is supported for a sum of numeric variables only, as in pdDiag(~x + z).", node.span)


def read_correlation(arguments: Arguments) -> str | None:
    """gamm's `correlation=`. Its series lie within the groups of `random=`."""
    if "correlation" not in arguments.given:
        return None
    correlation = parse_correlation(arguments.text("correlation"), context=arguments.constants.context)
    assert correlation is not None
    resolver = Resolver({}, None, {})
    outer = [resolver.expression(group) for group, _ in _nested_effects(arguments)]
    return str(replace(correlation, groups=tuple(dict.fromkeys([*outer, *correlation.groups]))))


def read_rho(arguments: Arguments, is_used: bool) -> str | None:
    """The fixed autocorrelation of bam and scam, where each TRUE of `AR.start=` begins a series."""
    name = "rho" if "rho" in arguments.given else "AR1.rho"
    rho = arguments.constant(name, _RHO, 0)
    if not rho:
        return None
    if not is_used:
        arguments.cautions.append(
            f"R ignores {name}= for this family and link, and so does this fit. bam() uses it with discrete=TRUE."
        )
        return None
    if "AR.start" not in arguments.given:
        return f"corAR1({rho!r}, form=~1, fixed=TRUE)"
    return f"corAR1({rho!r}, form=~1|cumsum({show(arguments.expression(arguments.given['AR.start']))}), fixed=TRUE)"
