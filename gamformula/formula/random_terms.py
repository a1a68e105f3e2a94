"""Random effects in lme4's spelling, such as (1 + x | a/b)."""

from collections.abc import Callable
from functools import reduce

from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import Fault
from gamformula.formula.syntax import Argument, Call, Chain, Literal, Name, Prefix, Syntax, show
from gamformula.formula.terms import Expression, Formula, ParametricTerm, RandomTerm

_MAKE_FACTORS = ("factor", "as.factor", "interaction", "C")


def read_random(bar: Chain, resolver: Resolver, expand: Callable[[Syntax], Formula]) -> list[RandomTerm]:
    """One term for each grouping and, with ||, for each effect. `expand` reads the left of the bar."""
    if len(bar.operands) > 2:
        raise Fault("A random effect has one bar. For nested groups, write (1 | a/b).", bar.span)
    left, right = bar.operands
    effects = expand(left)
    slopes = [term for term in effects if isinstance(term, ParametricTerm)]
    if effects.offsets or len(slopes) < len(effects):
        advice = 'For a curve in each group, write s(x, g, bs="fs").'
        raise Fault(f"Only an intercept and slopes may stand before the bar. {advice}", left.span)
    if not (effects.intercept or slopes):
        raise Fault("Nothing is left before the bar. For a random intercept, write (1 | g).", left.span)
    parts = [(effects.intercept, slopes)]
    if bar.symbols[0] == "||":
        parts = [(True, [])] * effects.intercept + [(False, [slope]) for slope in slopes]
    return [_term(intercept, own, group, resolver) for group in _groupings(right) for intercept, own in parts]


def _groupings(node: Syntax) -> list[list[Syntax]]:
    """Each as the factors whose combinations are its groups: a/b is a, and then a:b."""
    match node:
        case Chain(_, symbols, operands) if set(symbols) == {"/"}:
            return reduce(lambda outer, inner: outer + [outer[-1] + each for each in inner], map(_groupings, operands))
        case Chain(_, symbols, operands) if set(symbols) == {":"}:
            return reduce(lambda one, other: [a + b for a in one for b in other], map(_groupings, operands))
        case Chain() | Prefix() | Literal() | Name(_, ".", False):
            advice = "Write (1 | a) + (1 | b) for crossed groups, (1 | a/b) for nested ones, or (1 | a:b)."
            raise Fault(f'{show(node)} is not a grouping factor. {advice} For "or", use I(a | b).', node.span)
    return [[node]]


def _term(intercept: bool, slopes: list[ParametricTerm], group: list[Syntax], resolver: Resolver) -> RandomTerm:
    groups = tuple(_as_factor(each, resolver) for each in group)
    within = tuple(dict.fromkeys(variable for slope in slopes for variable in slope.variables))
    if len({*groups, *within}) < len(groups) + len(within) or {*within} & {*map(resolver.expression, group)}:
        raise Fault("A random effect names the same variable twice.", group[-1].span)
    effects = " + ".join(["1" if intercept else "0", *map(str, slopes)])
    return RandomTerm(
        label=f"({effects} | {':'.join(map(show, group))})",
        function="|",
        variables=(*within, *groups),
        intercept=intercept,
        slopes=tuple(slopes),
        n_groups=len(groups),
    )


def _as_factor(node: Syntax, resolver: Resolver) -> Expression:
    """Whatever follows the bar labels groups, even if it is numbers."""
    resolver.expression(node)  # so that any fault is in the user's own words
    if isinstance(node, Call) and node.function in _MAKE_FACTORS:
        return resolver.expression(node)
    return resolver.expression(Call(node.span, "factor", (Argument(node.span, None, node),)))
