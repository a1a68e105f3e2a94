"""The tables of a fit's coefficients and terms."""

import numpy as np
import pandas as pd

from gamformula.design import Term
from gamformula.inference.coefficients import Coefficients
from gamformula.inference.model import FittedModel
from gamformula.report.numbers import count, fixed, pvalue, quantity
from gamformula.report.table import Row, Table


def coefficient_table(model: FittedModel, alpha: float) -> Table:
    coefficients = Coefficients(model)
    params, errors = coefficients.params(), coefficients.errors()
    ratios = params / errors.where(errors > 0)
    own_df = model.coefficient_df
    half = model.critical_value(alpha, own_df) * errors
    columns = (
        params.index,
        map(quantity, params, 2 * half, strict=True),
        map(quantity, errors),
        *([] if own_df is None else [[fixed(df, 1) for df in np.where(ratios.isna(), np.nan, own_df)]]),
        (fixed(ratio, 3) for ratio in ratios),
        map(pvalue, model.pvalues(ratios.to_numpy(), own_df)),
        map(quantity, params - half, 2 * half, strict=True),
        map(quantity, params + half, 2 * half, strict=True),
    )
    letter = "t" if model.use_t else "z"
    headings = [
        "",
        "coef",
        "std err",
        *([] if own_df is None else ["df"]),
        letter,
        f"P>|{letter}|",
        *_interval_headings(alpha),
    ]
    return Table("Parametric coefficients", headings, list(zip(*columns, strict=True)))


def joint_table(model: FittedModel, tests: pd.DataFrame) -> Table:
    """`tests` is some rows of the fit's parametric table."""
    rows = [[label, count(df), fixed(statistic), pvalue(p)] for label, df, statistic, p in tests.itertuples()]
    return Table("Tests of parametric terms", ["", "df", _statistic_name(model), "p"], rows)


def smooth_table(model: FittedModel) -> Table:
    name = _statistic_name(model)
    tests = model.smooth_table.itertuples(index=False)
    rows = [_smooth_row(model, term, test) for term, test in zip(model.smooths, tests, strict=True)]
    headings = ["", "smoother", "edf", "smoothing", "df", name, "p", "df", name, "p"]
    return Table("Smooth terms", headings, rows, [""] * 4 + ["any effect"] * 3 + ["nonlinear"] * 3)


def _smooth_row(model: FittedModel, term: Term, test: tuple[float, ...]) -> Row:
    smoother = term.smoother
    edf, ref_df, statistic, p, nonlinear_df, nonlinear_statistic, nonlinear_p = test
    if term.is_interaction:
        smoother += " (interaction and more)" if _kept_main_effects(model, term) else " (interaction)"
    any_effect = fixed(ref_df), fixed(statistic), pvalue(p)
    nonlinear = fixed(nonlinear_df), fixed(nonlinear_statistic), pvalue(nonlinear_p)
    return [term.label, smoother, fixed(edf), term.smoothness, *any_effect, *nonlinear]


def _statistic_name(model: FittedModel) -> str:
    return "F" if model.use_t else "chi2"


def joint_notes(model: FittedModel) -> list[str]:
    if model.n_clusters is None:
        return []
    labels = model.parametric_table.index[model.parametric_table["df"] >= model.n_clusters]
    return [f"{label} has no joint test, which needs more clusters than it has coefficients." for label in labels]


def smooth_notes(model: FittedModel) -> list[str]:
    if model.smooth_table.empty:
        return []
    notes = ["Tests of smooths are approximate: 'any effect' is against zero, and 'nonlinear' against a straight line."]
    if own := [term.label for term in model.terms if not term.is_linear]:
        notes.append(
            f"{' and '.join(own)} may not be linear, and so has no edf, test or band. Other terms' standard errors "
            "take it as known; bootstrap() allows for it."
        )
    if model.n_clusters is not None:
        random = [term.label for term in model.random_effects]
        if untested := [label for label in random if pd.isna(model.smooth_table.at[label, "pvalue"])]:
            notes.append(f"{' and '.join(untested)} cannot be told from correlation within clusters, and has no test.")
    return notes + interaction_notes(model)


def interaction_notes(model: FittedModel) -> list[str]:
    notes = []
    for term in (term for term in model.smooths if term.is_interaction):
        kept = ", ".join(_kept_main_effects(model, term))
        caveat = f", together with any main effect of {kept} that they cannot express" if kept else ""
        notes.append(
            f"{term.label} fits only what lower-order terms leave, so its test is a test of interaction{caveat}."
        )
    return notes


def _kept_main_effects(model: FittedModel, surface: Term) -> list[str]:
    """The variables of an overlapping surface that no smooth of fewer variables covers."""
    covered = {key for term in model.smooths if set(term.keys) < set(surface.keys) for key in term.keys}
    return [key for key in surface.keys if key not in covered]


def variance_table(model: FittedModel, alpha: float) -> Table:
    components = model.variance_components(alpha).itertuples() if model.random_effects else ()
    rows: list[Row] = [
        [label, quantity(variance), quantity(sd), quantity(lower, sd), quantity(upper, sd)]
        for label, variance, sd, lower, upper in components
    ]
    return Table("Variance components", ["", "variance", "std dev", *_interval_headings(alpha)], rows)


def correlation_table(model: FittedModel, alpha: float) -> Table:
    correlations = model.correlations(alpha).itertuples() if model.has_correlations else ()
    rows: list[Row] = [[label, *(fixed(value, 3) for value in values)] for label, *values in correlations]
    return Table("Correlations", ["", "estimate", "std err", *_interval_headings(alpha)], rows)


def _interval_headings(alpha: float) -> tuple[str, str]:
    return f"[{alpha / 2:.6g}", f"{1 - alpha / 2:.10g}]"
