"""The columns of parametric terms: contrasts, names and order, as in R's model.matrix."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
lazy from formulaic.transforms.contrasts import ContrastsRegistry

from gamformula.arrays import Array
from gamformula.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from gamformula.data.recipe import Recipe
from gamformula.data.variables import Kind
from gamformula.errors import DataError
from gamformula.formula import Formula, ParametricTerm

# R's limit too: beyond it the polynomials cannot be computed accurately.
_MAX_ORDERED_LEVELS = 95


@dataclass(frozen=True, eq=False)
class TermCoding:
    """A term's model columns are `raw @ matrix`.

    Raw column `cell * products + product` is the indicator of a cell of `factors` times a column of the row-wise
    Kronecker product of `numerics`, both counted in C order.
    """

    term: ParametricTerm
    factors: tuple[str, ...]
    numerics: tuple[str, ...]
    names: tuple[str, ...]
    matrix: Array


def code_terms(formula: Formula, recipe: Recipe) -> list[TermCoding]:
    """Code each parametric term but the intercept, in R's order: main effects first, then by degree."""
    terms = sorted((term for term in formula if isinstance(term, ParametricTerm)), key=lambda term: len(term.variables))
    rank = {key: position for position, key in enumerate(formula.mentioned)}
    keys = [sorted((each.text for each in term.variables), key=lambda key: rank.get(key, 0)) for term in terms]
    contrasted = _contrasted_factors(keys, recipe.kinds, formula.intercept)
    _check_size(terms, contrasted, recipe.kinds)
    return [_code(*each, recipe.kinds) for each in zip(terms, keys, contrasted, strict=True)]


def _contrasted_factors(terms: list[list[str]], kinds: dict[str, Kind], intercept: bool) -> list[set[str]]:
    """Return, for each term, the factors coded by contrasts rather than by a dummy for every level.

    A factor gets contrasts when the rest of its term is within an earlier term (Chambers and Hastie's rule). With no
    intercept, the first factor met gets dummies. So does a factor of one level, which has no contrasts: its column is
    then found to be aliased, like that of any constant.
    """
    holders: dict[str, set[int]] = {}
    contrasted = []
    spans_constant = intercept
    for position, term in enumerate(terms):
        factors = [key for key in term if len(kinds[key].levels) > 1]
        if factors and not spans_constant:
            factors = factors[1:]
            spans_constant = True
        rests = {key: [holders.get(other, set()) for other in term if other != key] for key in factors}
        contrasted.append({key for key, rest in rests.items() if not rest or set.intersection(*rest)})
        for key in term:
            holders.setdefault(key, set()).add(position)
    return contrasted


def _raw_width(kind: Kind) -> int:
    return len(kind.levels) if kind.is_factor else kind.width or 1


def _check_size(terms: list[ParametricTerm], contrasted: list[set[str]], kinds: dict[str, Kind]) -> None:
    coefficients = entries = 0
    for term, reduced in zip(terms, contrasted, strict=True):
        widths = {each.text: _raw_width(kinds[each.text]) for each in term.variables}
        columns = math.prod(width - 1 if key in reduced else width for key, width in widths.items())
        coefficients += columns
        entries += columns * math.prod(widths.values())
        if coefficients > MAX_COEFFICIENTS or entries > MAX_COEFFICIENTS * (MAX_COEFFICIENTS + 1):
            raise too_many_coefficients(term.label, math.prod(widths.values()))


def _code(term: ParametricTerm, keys: list[str], contrasted: set[str], kinds: dict[str, Kind]) -> TermCoding:
    """`keys` are the term's variables in R's order, in which the first varies fastest across the columns."""
    blocks = {
        each.text: _block(term.label_of(each), kinds[each.text], each.text in contrasted) for each in term.variables
    }
    factors = tuple(key for key in blocks if kinds[key].is_factor)
    numerics = tuple(key for key in blocks if not kinds[key].is_factor)
    choices = [
        dict(zip(keys[::-1], each, strict=True))
        for each in product(*(range(len(blocks[key][0])) for key in keys[::-1]))
    ]
    names = tuple(":".join(blocks[key][0][choice[key]] for key in blocks) for choice in choices)
    matrix = np.ones((1, len(names)))
    for key in factors + numerics:
        columns = blocks[key][1][:, [choice[key] for choice in choices]]
        matrix = (matrix[:, None, :] * columns).reshape(-1, len(names))
    return TermCoding(term, factors, numerics, names, matrix)


def _block(label: str, kind: Kind, is_contrasted: bool) -> tuple[list[str], Array]:
    """Return the names of one variable's columns, and those columns in terms of its raw ones."""
    if not is_contrasted:
        fields = kind.levels or range(1, (kind.width or 0) + 1)
        return [f"{label}[{field}]" for field in fields] or [label], np.eye(_raw_width(kind))
    if kind.contrast == "poly" and len(kind.levels) > _MAX_ORDERED_LEVELS:
        raise DataError(f"{label} has too many levels for polynomial contrasts. Use factor({label}, ordered=FALSE).")
    contrast = _contrast(kind)
    levels = list(kind.levels)
    pattern = contrast.get_factor_format(levels)
    coding = contrast.get_coding_matrix(levels).iloc[:, : kind.n_contrasts]
    return [pattern.format(name=label, field=field) for field in coding.columns], coding.to_numpy(dtype=np.float64)


def _contrast(kind: Kind) -> Any:
    # Imported here because it takes 0.2 s, and a model without factors does not need it.
    contrast = getattr(ContrastsRegistry, kind.contrast)
    return contrast() if kind.reference is None else contrast(base=kind.reference)
