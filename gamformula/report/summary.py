"""The summary of one fit."""

from gamformula.inference.model import FittedModel
from gamformula.report import terms
from gamformula.report.document import Document
from gamformula.report.numbers import count, criterion, fixed, percent, quantity
from gamformula.report.table import Row, Table


def summarise(model: FittedModel, alpha: float = 0.05) -> Document:
    """The header, the coefficients with intervals of level 1 - alpha, the tests of terms, and notes."""
    joint = [term.label for term in model.terms if term.kind == "parametric" and len(term.coefficients) > 1]
    tables = [
        _header(model),
        terms.coefficient_table(model, alpha),
        terms.joint_table(model, model.parametric_table.loc[joint]),
        terms.smooth_table(model),
        terms.variance_table(model, alpha),
        terms.correlation_table(model, alpha),
    ]
    notes = [
        *model.notes,
        *row_notes(model),
        *_design_notes(model),
        *correlation_notes(model),
        *terms.joint_notes(model),
        *terms.smooth_notes(model),
    ]
    return Document("Generalized Additive Model Results", [table for table in tables if table.rows], notes)


def _header(model: FittedModel) -> Table:
    rows: list[Row] = [
        ["Dep. Variable:", response_label(model)],
        ["Formula:", model.formula],
        ["Family:", model.family.label, "Df Model (edf):", fixed(model.edf)],
        ["Link:", model.family.link.name, "Df Residuals:", fixed(model.df_resid)],
        ["Method:", _method(model), "Scale:", quantity(model.scale)],
        ["No. Observations:", count(model.nobs), "Deviance:", quantity(model.deviance)],
        ["Rows Dropped:", count(_n_dropped(model)), "Deviance Explained:", percent(model.deviance_explained)],
        ["Weighted:", _yes_or_no(model.weighted), "Adj. R-squared:", fixed(model.goodness.rsquared_adj, 3)],
        ["Covariance Type:", model.cov_type, "Log-Likelihood:", criterion(model.goodness.llf)],
        ["No. Cycles:", count(len(model.history)), "AIC:", criterion(model.aic)],
        ["Converged:", _yes_or_no(model.converged), "BIC:", criterion(model.bic)],
    ]
    if model.correlation is not None:
        rows.insert(2, ["Correlation:", model.correlation])
    if model.n_clusters is not None:
        rows.insert(-2, ["No. Clusters:", count(model.n_clusters), "Df for Tests:", count(model.n_clusters - 1)])
    if (survey := model.survey) is not None:
        rows.insert(-2, ["No. Strata:", count(survey.n_strata), "Design Df:", count(survey.df)])
        rows.insert(-2, ["No. PSUs:", count(survey.n_psus), "Df for Tests:", count(survey.test_df)])
    return Table("", (), rows, align="lllr")


def _yes_or_no(flag: bool) -> str:
    return "yes" if flag else "no"


def _n_dropped(model: FittedModel) -> int:
    return model.n_missing + model.n_zero_weight + model.n_outside_subset


def response_label(model: FittedModel) -> str:
    event = model.event
    return model.response + ("" if event is None else f" (modelled level: {event})")


def _method(model: FittedModel) -> str:
    method = model.method or ("fixed smoothness" if model.smooths else "IRLS")
    if model.select:
        method += ", select"
    if model.gamma != 1:
        method += f", gamma={model.gamma:g}"
    return method


def row_notes(model: FittedModel) -> list[str]:
    """Why rows were dropped."""
    notes = []
    if model.n_outside_subset:
        notes.append(f"{_rows_were(model.n_outside_subset)} outside the subset.")
    if model.n_missing:
        columns = ", ".join(f"{name}: {number:,}" for name, number in model.missing.items())
        notes.append(f"{_rows_were(model.n_missing)} dropped for missing values ({columns}).")
    if model.n_zero_weight:
        notes.append(f"{_rows_were(model.n_zero_weight)} dropped for having zero weight.")
    return notes


def correlation_notes(model: FittedModel) -> list[str]:
    notes = []
    if model.correlation is not None and not model.family.is_normal:
        notes.append(
            f"The correlation is a working one, between Pearson residuals: the {model.family.name} family has no "
            "correlated form, and so the fit has no likelihood or AIC."
        )
    if model.correlation is not None and model.time_unit is not None:
        notes.append(f"The unit of time in the correlation is {model.time_unit}.")
    if model.has_own_df:
        notes.append("Tests of fixed terms have Satterthwaite's degrees of freedom.")
    return notes


def _design_notes(model: FittedModel) -> list[str]:
    if (survey := model.survey) is None:
        return dependence_notes(model)
    tests = model.parametric_table
    return [
        *dependence_notes(model),
        "A survey's design has no likelihood, and so no AIC or BIC. Compare models with anova() or drop1().",
        *["Sampling weights do not identify the variance of a random effect."][: len(model.random_effects)],
        *(
            f"{label} has no joint test, since it has more coefficients than the design has degrees of freedom."
            for label in tests.index[tests["df"] > max(survey.df, 1)]
        ),
    ]


def dependence_notes(model: FittedModel) -> list[str]:
    """What the standard errors allow for, under a survey's design or a HAC covariance."""
    if model.lag_window is not None:
        return [f"Standard errors are robust to heteroscedasticity and autocorrelation (HAC: {model.lag_window})."]
    if (survey := model.survey) is None:
        return []
    parts = [
        f"sampling weights ({survey.weights})",
        f"{survey.n_strata:,} strata ({survey.strata})" if survey.strata else "no strata",
        f"{survey.n_psus:,} primary sampling units ({survey.psu})" if survey.psu else "no clustering",
        f"a finite population correction ({survey.fpc})" if survey.fpc else "no finite population correction",
    ]
    notes = [f"Standard errors are by linearisation, for a survey with {', '.join(parts[:-1])} and {parts[-1]}."]
    if model.n_missing or model.n_outside_subset:
        notes.append("The rows used were analysed as a domain of the whole design.")
    return notes


def _rows_were(number: int) -> str:
    return "1 row was" if number == 1 else f"{number:,} rows were"
