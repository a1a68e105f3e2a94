"""Comparisons between fits: the analysis of deviance, and their numbers side by side."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.errors import DataError, GamError, near_miss
from gamformula.families import Family
from gamformula.inference.coefficients import Coefficients
from gamformula.inference.fitted import Fitted
from gamformula.inference.training import Training
from gamformula.inference.wald import Test, whole_rank

_TESTS = {"F": "F", "Chisq": "Chisq", "chi2": "Chisq", "LRT": "Chisq"}
_LEAST_DF = 0.5  # as the df goes to 0, any fall in deviance at all becomes "significant"
_NESTING_ROWS = 4000  # enough to see that a function lies outside a model
_COUNTS = ("binomial", "poisson", "nb", "negbin")
_OUTSIDE = 1e-3  # the share of a function's size, left after projection, that puts it outside


class Goodness(NamedTuple):
    nobs: int
    edf: float
    llf: float
    aic: float
    bic: float
    deviance_explained: float
    rsquared_adj: float

    @classmethod
    def of(cls, fitted: Fitted) -> "Goodness":
        statistics, nobs, null = fitted.statistics, fitted.description.nobs, fitted.statistics.null_deviance
        aic, bic = (-2 * statistics.llf + price * statistics.df_model for price in (2, float(np.log(nobs))))
        explained = 1 - fitted.description.deviance / null if null > 0 else np.nan
        edf = nobs - fitted.estimates.df_resid if fitted.estimates.is_linear else np.nan
        return cls(nobs, edf, statistics.llf, aic, bic, explained, statistics.r_squared)


# The analysis of deviance


class DevianceAnalysis(NamedTuple):
    frame: pd.DataFrame
    test: str
    by_likelihood: bool  # the "deviances" are -2 log-likelihood
    notes: list[str]


def analyse_deviance(fits: Sequence[Fitted], test: str | None) -> DevianceAnalysis:
    """Test each fit against the one before it, with the scale of the largest, as R does."""
    for place, (first, second) in enumerate(pairwise(fits), 1):
        _require_same_rows(first, second, place)
        _require_same_family(first.estimates.family, second.estimates.family, place)
    family = fits[0].estimates.family
    by_likelihood = len(family.parameters) > 0  # deviances at different theta are on different scales
    test = _choose_test(test, family, by_likelihood)
    dfs = np.array([_residual_df(fitted) for fitted in fits])
    misfits = np.array([-2 * each.statistics.llf if by_likelihood else each.description.deviance for each in fits])
    scale = 1.0 if by_likelihood else fits[int(dfs.argmin())].estimates.scale
    rows, notes = [[dfs[0], misfits[0], *[np.nan] * 4]], _cautions(fits, by_likelihood)
    for place, (df, fall) in enumerate(zip(-np.diff(dfs), -np.diff(misfits), strict=True), 1):
        sign = _direction(fits[place - 1], fits[place], df, place)
        if obstacle := _test_obstacle(sign * df, sign * fall, scale):
            notes.append(f"Models {place} and {place + 1} have no test: {obstacle}")
        result = Test() if obstacle else whole_rank(sign * fall / scale, sign * df, dfs.min() if test == "F" else None)
        rows.append([dfs[place], misfits[place], df, fall, result.statistic, result.pvalue])
    columns = ["resid_df", "resid_deviance", "df", "deviance", "statistic", "pvalue"]
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(fits) + 1, name="model"), columns)
    return DevianceAnalysis(frame, test, by_likelihood, notes)


def _choose_test(test: str | None, family: Family, by_likelihood: bool) -> str:
    usual = "Chisq" if family.known_scale or by_likelihood else "F"
    if test is None:
        return usual
    if not isinstance(test, str) or test not in _TESTS:
        raise GamError(f"test must be 'F', 'Chisq' or None, not {test!r}.{near_miss(str(test), _TESTS)}")
    if test == "F" and usual != "F":
        raise GamError(
            f"An F test needs a scale estimated from the residuals, which the {family.name} family does not have. "
            'Use test="Chisq", or a quasi family.'
        )
    return _TESTS[test]


def _residual_df(fitted: Fitted) -> float:
    """As mgcv counts it: the rows less the trace of 2F - FF, less what AIC adds for the choice of smoothness."""
    rows, estimates = fitted.rows("anova"), fitted.estimates
    if rows.nominal_df or all(term.kind == "parametric" for term in estimates.terms):
        return estimates.df_resid
    selection = fitted.statistics.df_model - estimates.family.n_extra - Goodness.of(fitted).edf
    return fitted.description.nobs - float(rows.conclusion.evidence.reference_df.sum()) - selection


def _test_obstacle(df: float, fall: float, scale: float) -> str | None:
    advice = "Compare their AIC, or see the added term's test in the summary."
    if not (scale > 0 and np.isfinite(fall)):
        return "the largest model fits exactly, which leaves no noise to test against."
    if df < _LEAST_DF:
        return f"the larger one uses hardly any more degrees of freedom, or fewer. {advice}"
    if fall < -1e-8 * scale:
        return f"the larger one fits worse, as can happen when its smooths are smoother. {advice}"
    return None


def _cautions(fits: Sequence[Fitted], by_likelihood: bool) -> list[str]:
    random = {frozenset(fitted.description.variances) for fitted in fits}
    notes = {
        "Each model estimates the family's parameters, so likelihoods are compared, not deviances.": by_likelihood,
        "Tests between models with smooths are approximate.": any(fitted.description.smoothness for fitted in fits),
        "This test is unreliable for a random effect. Use the term's test in the summary.": len(random) > 1,
        "This test makes no use of the robust covariance. The tests in the summary do.": any(
            fitted.rows("anova").conclusion.evidence.meat is not None for fitted in fits
        ),
    }
    return [note for note, applies in notes.items() if applies]


# Whether fits can be compared


def _require_same_family(first: Family, second: Family, place: int) -> None:
    both_estimated = len(first.parameters) > 0 and len(second.parameters) > 0
    if first != second and not (both_estimated and (first.name, first.link) == (second.name, second.link)):
        raise GamError(
            f"Models {place} and {place + 1} differ in family, variance or link: {_family_label(first)}, and "
            f"{_family_label(second)}. Neither is nested in the other, so use compare() for their AIC."
        )


def _family_label(family: Family) -> str:
    return f"{family.label} ({'estimated, ' * bool(len(family.parameters))}{family.link.name} link)"


def _require_same_rows(first: Fitted, second: Fitted, place: int) -> None:
    if difference := _row_difference(first, second):
        raise DataError(f"Models {place} and {place + 1} cannot be compared: {difference}.")


def _row_difference(first: Fitted, second: Fitted) -> str | None:
    """What differs between the rows of two fits, as far as can be seen where one was saved without them."""
    one, other = first.description, second.description
    rows = [fitted.rows("Comparison").training for fitted in (first, second) if fitted.has_rows]
    if one.nobs != other.nobs or len(rows) == 2 and not _same_places(*rows):
        return f"they were fitted to different rows ({one.nobs:,} and {other.nobs:,}){_missing_cause(first, second)}"
    same_name = one.response == other.response
    if not (_close(rows[0].response.y, rows[1].response.y) if len(rows) == 2 else same_name):
        names = f"{one.response} has different values" if same_name else f"{one.response} and {other.response}"
        return f"their responses differ ({names})"
    if not (_close(*(each.response.weights for each in rows)) if len(rows) == 2 else one.weighted == other.weighted):
        return "their weights differ"
    return None


def _same_places(first: Training, second: Training) -> bool:
    if first.used is not None and second.used is not None and first.used.shape == second.used.shape:
        return np.array_equal(first.used, second.used) and first.index.equals(second.index)  # labels may repeat
    return first.index.equals(second.index)


def _close(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-12, atol=0)


def _missing_cause(first: Fitted, second: Fitted) -> str:
    one, other = first.description, second.description
    if columns := [name for name in one.missing | other.missing if one.missing.get(name) != other.missing.get(name)]:
        return f" because of missing values in {', '.join(columns)}. Refit both to data.dropna(subset={columns!r})"
    if one.n_zero_weight != other.n_zero_weight:
        return " because their weights are zero in different rows"
    return ". Refit both to the same data frame, with its rows in the same order"


def _direction(first: Fitted, second: Fitted, df: float, place: int) -> int:
    """1 if the first is nested in the second, and -1 for the reverse. If both hold, `df` decides."""
    first_only, second_only = _outside(first, second), _outside(second, first)
    if first_only and second_only:
        raise GamError(
            f"Models {place} and {place + 1} are not nested: only model {place} has {', '.join(first_only)}, and only "
            f"model {place + 1} has {', '.join(second_only)}. Use compare() for their AIC."
        )
    return -1 if first_only or (not second_only and df < 0) else 1


def _outside(inner: Fitted, outer: Fitted) -> list[str]:
    """The parts of `inner` that `outer` clearly cannot express."""
    n_rows = inner.description.nobs
    sample = np.random.default_rng(0).choice(n_rows, min(n_rows, _NESTING_ROWS), replace=False)
    functions = _doubtful_functions(inner, outer, sample)
    lacks_intercept = inner.description.intercept and not outer.description.intercept
    if not functions and not lacks_intercept:
        return []
    matrix, ones = _model_matrix(outer, sample), np.ones(len(sample))
    outside = _beyond_span(functions, np.column_stack([ones, matrix])) if functions else []  # terms are centred
    return outside + (_beyond_span({"an intercept": ones}, matrix) if lacks_intercept else [])


def _doubtful_functions(inner: Fitted, outer: Fitted, sample: Array) -> dict[str, Array]:
    """The fitted values of what no term of `outer` plainly covers, since I(x + z) lies in x + z but log(x) not in x."""
    doubtful = [term for term in inner.estimates.terms if not _is_covered(term, inner, outer)]
    functions: dict[str, Array] = {}
    for term in doubtful:
        values = _model_matrix(inner, sample, term) @ inner.estimates.coefficients
        functions[term.source] = functions.get(term.source, 0) + values
    offsets = [fitted.rows("anova").training.offset for fitted in (inner, outer)]
    own, other = (np.zeros(len(sample)) if offset is None else offset[sample] for offset in offsets)
    return functions if _close(own, other) else functions | {"its offset": own - other}


def _is_covered(term: Term, inner: Fitted, outer: Fitted) -> bool:
    """Whether `outer` has the same term, or a smooth of the same columns, whatever its basis."""
    own, with_by = _columns(inner, term.keys), _columns(inner, (*term.keys, term.by))
    return any(
        other.label == term.label
        or other.kind == "smooth"
        and own <= _columns(outer, other.keys)
        and with_by <= _columns(outer, (*other.keys, other.by))
        for other in outer.estimates.terms
    )


def _columns(fitted: Fitted, keys: Sequence[str | None]) -> set[str]:
    return {name for key in keys if key is not None for name in fitted.estimates.recipe.expressions[key].columns}


def _model_matrix(fitted: Fitted, sample: Array, term: Term | None = None) -> Array:
    columns = {key: values[sample] for key, values in fitted.rows("anova").training.columns.items()}
    predictor = fitted.estimates.predictor
    return (predictor if term is None else predictor.only(term.pieces)).model_matrix(columns, len(sample))


def _beyond_span(functions: Mapping[str, Array], matrix: Array) -> list[str]:
    values = np.column_stack(list(functions.values()))
    matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    left = values - matrix @ np.linalg.lstsq(matrix, values)[0]
    beyond = np.linalg.norm(left, axis=0) > _OUTSIDE * np.linalg.norm(values, axis=0)
    return [name for name, is_beyond in zip(functions, beyond, strict=True) if is_beyond]


# Side by side


def aic_obstacle(fits: Sequence[Fitted]) -> str | None:
    """Why the AICs of these fits cannot be compared, if they cannot."""
    for first, second in pairwise(fits):
        if difference := _row_difference(first, second):
            return difference
    families = [fitted.estimates.family for fitted in fits]
    if not all(family.has_likelihood for family in families):
        return "a quasi family has no likelihood"
    if len({family.name in _COUNTS for family in families}) > 1:
        return "the likelihood of a count is a probability, and that of a continuous response is a density"
    return None


def side_by_side(models: Mapping[str, Fitted]) -> pd.DataFrame:
    """One column per model, indexed by part ("coefficient", "smooth" or "fit"), term and quantity."""
    columns = {name: _numbers(fitted) for name, fitted in models.items()}
    best = np.nan if aic_obstacle(list(models.values())) else min(each["fit", "", "aic"] for each in columns.values())
    for numbers in columns.values():
        numbers["fit", "", "delta_aic"] = numbers["fit", "", "aic"] - best if np.isfinite(best) else np.nan
    keys = dict.fromkeys(key for numbers in columns.values() for key in numbers)
    ordered = [key for part in ("coefficient", "smooth", "fit") for key in keys if key[0] == part]
    index = pd.MultiIndex.from_tuples(ordered, names=["part", "term", "quantity"])
    return pd.DataFrame({name: [each.get(key, np.nan) for key in ordered] for name, each in columns.items()}, index)


def _numbers(fitted: Fitted) -> dict[tuple[str, str, str], float]:
    coefficients = Coefficients(fitted.estimates)
    table = pd.DataFrame({"estimate": coefficients.params(), "se": coefficients.errors()})
    table["pvalue"] = fitted.estimates.pvalues((table["estimate"] / table["se"].where(table["se"] > 0)).to_numpy())
    parts = {
        "coefficient": table,
        "smooth": fitted.smooth_table[["edf", "pvalue"]],
        "fit": pd.DataFrame([Goodness.of(fitted)], [""]),
    }
    return {
        (part, term, quantity): value
        for part, frame in parts.items()
        for term, values in frame.iterrows()
        for quantity, value in values.items()
    }
