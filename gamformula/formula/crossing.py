"""The operators that cross sets of parametric terms. formulaic does the algebra."""

from collections.abc import Sequence
from functools import cache
from typing import Any

lazy from formulaic.parser import DefaultOperatorResolver
lazy from formulaic.parser.types import Factor, OrderedSet, Term

from gamformula.formula.faults import Budget, Span

# The texts of the variables that a term multiplies.
Product = tuple[str, ...]


def cross(symbol: str, left: Sequence[Product], right: Sequence[Product], budget: Budget, span: Span) -> list[Product]:
    """Expand `left <symbol> right`, for one of : * / %in%."""
    if symbol == "%in%":
        # formulaic's own `in` also adds the right-hand terms, which R's does not.
        symbol = ":"
        right = [_all_variables(right)]
    parents = [_all_variables(left)] if symbol == "/" else left
    budget.spend(len(right) * sum(map(len, parents)) + len(parents) * sum(map(len, right)), span)
    if symbol == "/":
        budget.spend(len(left) * len(parents[0]), span)
    terms = _operators()[symbol][0].to_terms(_as_terms(left), _as_terms(right))
    return [tuple(factor.expr for factor in term.factors) for term in terms]


def raise_to(base: Sequence[Product], power: int, budget: Budget, span: Span) -> list[Product]:
    """Expand `base^power` a step at a time, so that repeats are dropped before they multiply."""
    products = list(base)
    for _ in range(min(power, len(base)) - 1):
        products = cross(":", base, products, budget, span)
    return products


def _all_variables(products: Sequence[Product]) -> Product:
    return tuple(dict.fromkeys(variable for product in products for variable in product))


@cache
def _operators() -> Any:
    return DefaultOperatorResolver().operator_table


def _as_terms(products: Sequence[Product]) -> Any:
    factors = {variable: Factor(variable) for variable in _all_variables(products)}
    return OrderedSet(Term(factors[variable] for variable in product) for product in products)
