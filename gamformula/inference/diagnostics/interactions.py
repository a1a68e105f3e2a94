"""Which pairs of variables an additive fit misses most."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.inference.diagnostics.concurvity import resolved
from gamformula.inference.model import FittedModel
from gamformula.inference.training import training_of
from gamformula.linalg.decompositions import gram_root, least_squares
from gamformula.rows import QuantileSummary

_WAVES = 4  # cosines per numeric variable, so that a pair's widest test has 16 df
_MOST_LEVELS = 12  # of a factor; the rarer ones are pooled
_MOST_ROWS = 200_000  # bounds the memory: a pair has up to 169 products on each row


class _Residuals(NamedTuple):
    scores: Array
    weights: Array
    scale: float
    variance_of: Callable[[Array], Array] | None  # under a robust covariance, that of some scores' totals


def rank_interactions(model: FittedModel) -> pd.DataFrame:
    """Score tests of the residuals on products of each pair's slowest functions, beyond those functions alone."""
    training = training_of(model, "rank_interactions()")
    if model.correlation is not None:
        raise GamError("rank_interactions() takes the errors to be independent. Add an interaction, and use anova().")
    kinds = model.recipe.kinds
    some = slice(None, None, 1 + training.n_rows // _MOST_ROWS)
    _, scores, weights = model.family.working(training.y[some], training.eta[some], training.weights[some])
    sandwich = training.covariance.sandwich
    variance_of = None if sandwich is None else partial(sandwich.variance_of, rows=some)
    residuals = _Residuals(scores, weights, model.scale, variance_of)
    used = dict.fromkeys(key for term in model.terms if term.kind != "random" for key in term.all_keys)
    keys = [key for key in model.recipe.expressions if _is_candidate(key, model, used)]
    features = {key: _features(training.data.columns[key][some], kinds[key].is_factor) for key in keys}
    joined = [{name for key in term.all_keys for name in model.recipe.expressions[key].columns} for term in model.terms]
    found = []
    for first, second in combinations(keys, 2):
        columns = model.recipe.expressions[first].columns | model.recipe.expressions[second].columns
        if not any(columns <= term for term in joined):
            whole = kinds[first].is_factor, kinds[second].is_factor
            tests = _tests(features[first], features[second], whole, residuals)
            found.append([first, second, _term(first, second, model), *_best(tests)])
    frame = pd.DataFrame(found, columns=["first", "second", "term", "df", "statistic", "pvalue"])
    return frame.sort_values(["pvalue", "statistic"], ascending=[True, False], ignore_index=True)


def _is_candidate(key: str, model: FittedModel, used: dict[str, None]) -> bool:
    """A variable of the model, or the column under one of its matrices."""
    recipe = model.recipe
    under = any(recipe.kinds[other].width is not None and recipe.expressions[other].columns == {key} for other in used)
    return recipe.kinds[key].width is None and (key in used or under)


def _features(values: Array, is_factor: bool) -> Array:
    """As (functions, rows), the constant first: cosines of the rank, or indicators of the commonest levels."""
    if is_factor:
        common = np.argsort(-np.bincount(values), kind="stable")[: min(values.max(), _MOST_LEVELS)]
        return np.vstack([np.ones(len(values)), values == common[:, None]])
    summary = QuantileSummary.of(values)
    middles = (summary.rows + np.append(0, summary.rows[:-1])) / 2 / len(values)
    waves = np.arange(min(_WAVES + 1, summary.n_distinct))
    return np.cos(np.pi * waves[:, None] * np.interp(values, summary.values, middles))


def _tests(first: Array, second: Array, whole: tuple[bool, bool], residuals: _Residuals) -> list[tuple[int, float]]:
    """The df and the chi-squared statistic for the slowest product, the four slowest, and all of them."""
    products = (first[:, None] * second).reshape(-1, len(residuals.scores))
    gram = (products * residuals.weights) @ products.T
    sums = products @ residuals.scores
    orders = np.indices((len(first), len(second))).reshape(2, -1)
    main = orders.min(axis=0) == 0
    reach = np.where(np.array(whole)[:, None], 1, orders).max(axis=0)
    root = gram_root(gram)
    beyond_main = np.eye(len(gram))
    beyond_main[:, main] -= least_squares(gram[np.ix_(main, main)], gram[main]).T
    if residuals.variance_of is None:
        variance = residuals.scale * gram
    else:
        variance = residuals.variance_of(products * residuals.scores)
    order = np.argsort(np.where(main, 0, reach), kind="stable")
    is_new = np.empty(len(gram), bool)
    is_new[order] = resolved(root[:, order])
    tests = {}
    for limit in 1, 2, _WAVES:
        if len(tested := beyond_main[is_new & ~main & (reach <= limit)]):
            scores = tested @ sums
            tests[len(tested)] = max(float(scores @ least_squares(tested @ variance @ tested.T, scores)), 0)
    return list(tests.items())


def _best(tests: list[tuple[int, float]]) -> tuple[float, float, float]:
    if not tests:
        return 0, np.nan, np.nan
    pvalues = [special.chdtrc(df, statistic) for df, statistic in tests]
    df, statistic = tests[len(tests) - 1 - int(np.argmin(pvalues[::-1]))]
    return df, statistic, min(1.0, len(tests) * min(pvalues))


def _term(first: str, second: str, model: FittedModel) -> str:
    recipe = model.recipe
    numeric, factors = (
        [str(recipe.expressions[key]) for key in (first, second) if recipe.kinds[key].is_factor == kind]
        for kind in (False, True)
    )
    if len(factors) == 1:
        return f"s({numeric[0]}, by=ordered({factors[0]}))"
    return ":".join(factors) or f"s({', '.join(numeric)})"
