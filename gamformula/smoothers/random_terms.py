"""`(1 + x | g)`: an intercept and slopes for each group, with a free covariance matrix between them."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import linalg

from gamformula.arrays import Array
from gamformula.bases import Basis, Constant, Indicator, Mixed, Products, Tensor
from gamformula.formula import ParametricTerm, RandomTerm, Signature, SmoothTerm
from gamformula.linalg.decompositions import gram_root, independent
from gamformula.smoothers.classical.random_effects import occurring_groups
from gamformula.smoothers.protocol import Penalised, Plan, Request, Smoother, SmoothKind

_MOST_EFFECTS = 12  # which have 78 variances and correlations
_DISTINCT = 1e-7  # the share of an effect that those before it must leave, for its Gram matrix to show it


def _plan(request: Request) -> Plan:
    term = request.term
    assert isinstance(term, RandomTerm)
    keys = request.keys[-term.n_groups :]
    groups = occurring_groups(request, keys)
    if groups.size < 2:
        raise request.data_error("the rows used are all in one group, so no variance between groups can be estimated.")
    parts, columns, names = zip(*_effects(request, term), strict=True)
    names = tuple(name for own in names for name in own)
    if len(names) > _MOST_EFFECTS:
        raise request.data_error(
            f"it has {len(names)} correlated effects, and the limit is {_MOST_EFFECTS}. Write || for independent "
            "slopes, or (1 | g:f) for an effect of each level of a factor f."
        )
    to_effects, basis = np.ones((1, 1)), groups
    if term.slopes:
        effects = Mixed(parts, linalg.block_diag(*columns))
        to_effects = _orthonormalising(request, effects, names)
        basis = Tensor((groups, Mixed(parts, effects.matrix @ to_effects)))
    block = Penalised(np.ones(basis.size), np.tile(np.eye(len(names)), (groups.size, 1)), to_effects=to_effects)
    return Plan(
        "random effect", basis, lambda gram, means: [block], kind=SmoothKind.RANDOM_EFFECT, groups=keys, effects=names
    )


def _effects(request: Request, term: RandomTerm) -> Iterator[tuple[Basis, Array, list[str]]]:
    """For the intercept and each slope: a basis, which of its functions are used (as columns), and their names."""
    present = {frozenset[str]()} if term.intercept else set()
    if term.intercept:
        yield Constant(), np.ones((1, 1)), ["Intercept"]
    for slope in sorted(term.slopes, key=lambda slope: len(slope.variables)):
        yield _slope(request, slope, present)
        keys = frozenset(variable.text for variable in slope.variables)
        present.add(keys)
        if keys <= request.sample.levels.keys():  # its indicators add up to the constant
            present.add(frozenset())


def _slope(request: Request, slope: ParametricTerm, present: set[frozenset[str]]) -> tuple[Basis, Array, list[str]]:
    """As in R, a factor loses its first level where the term without that factor is `present`."""
    keys, levels = [variable.text for variable in slope.variables], request.sample.levels
    margins: list[Basis] = []
    names: list[list[str | None]] = []
    for key in keys:
        if key not in levels:
            margins.append(Products.unchanged(key))
            names.append([key])
        else:
            margins.append(Indicator(key, len(levels[key])))
            has_reference = frozenset(keys) - {key} in present
            names.append([f"{key}[{'T.' * has_reference}{level}]" for level in levels[key]])
            if has_reference:
                names[-1][0] = None
    basis = Tensor.of(*margins)
    if basis.size > 2 * _MOST_EFFECTS**2:
        raise request.data_error(f"{slope} has too many levels to vary by group. Write (1 | g:f) for a factor f.")
    used = {at: ":".join(map(str, each)) for at, each in enumerate(product(*names)) if None not in each}
    return basis, np.eye(basis.size)[:, list(used)], list(used.values())


def _orthonormalising(request: Request, effects: Basis, names: tuple[str, ...]) -> Array:
    """Any mixture of the effects gives the same model. An orthonormal one makes the search blind to their units."""
    gram = request.sample.moments(effects)[1]
    root = gram_root(gram)
    if not (is_new := independent(root, _DISTINCT * np.sqrt(gram.diagonal()))).all():
        raise request.data_error(f"{names[is_new.argmin()]} is constant, or repeats the effects before it. Remove it.")
    return linalg.inv(linalg.cholesky(gram))


def _takes_factors(term: SmoothTerm) -> list[bool]:
    return [True] * len(term.variables)


RANDOM_TERM = Smoother(Signature((1, 1), {}), _plan, takes_factors=_takes_factors)
