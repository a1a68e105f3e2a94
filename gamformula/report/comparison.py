"""The tables that compare fits."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from gamformula.inference.comparison.anova import analyse_deviance
from gamformula.inference.comparison.comparability import aic_obstacle
from gamformula.inference.comparison.side_by_side import side_by_side
from gamformula.inference.model import FittedModel
from gamformula.report import terms
from gamformula.report.document import FramedDocument
from gamformula.report.numbers import count, criterion, decorated, fixed, percent, pvalue, quantity
from gamformula.report.summary import response_label
from gamformula.report.table import Number, Row, Table

_STARS = (0.05, 0.01, 0.001)
_FIT_ROWS: dict[str, tuple[str, Callable[[float], Number]]] = {
    "nobs": ("Observations", count),
    "edf": ("Total edf", fixed),
    "aic": ("AIC", criterion),
    "delta_aic": ("Delta AIC", criterion),
    "bic": ("BIC", criterion),
    "deviance_explained": ("Deviance explained", percent),
}


def term_document(model: FittedModel, frame: pd.DataFrame) -> FramedDocument:
    """The test of every term of one fit, whose numbers are `frame`."""
    tables = [terms.joint_table(model, model.parametric_table), terms.smooth_table(model)]
    tables = [Table("", (), [["Formula:", model.formula]]), *(table for table in tables if table.rows)]
    notes = [*model.notes, "Each term is tested given all the others."]
    notes += [*terms.joint_notes(model), *terms.smooth_notes(model)]
    return FramedDocument("Tests of Terms", tables, notes, frame)


def deviance_document(fits: Sequence[FittedModel], test: str | None) -> FramedDocument:
    analysis = analyse_deviance(fits, test)
    models = {f"Model {place}": model for place, model in enumerate(fits, 1)}
    styles = (fixed, quantity, fixed, quantity, fixed, pvalue)
    rows: list[Row] = [
        [name, *(style(value) for style, value in zip(styles, values, strict=True))]
        for name, values in zip(models, analysis.frame.to_numpy(), strict=True)
    ]
    rows[0] = [*rows[0][:3], *[""] * 4]  # nothing comes before the first model
    misfit = ["-2 log-lik", "df", "change"] if analysis.by_likelihood else ["resid dev", "df", "deviance"]
    headings = ["", "resid df", *misfit, "F" if analysis.test == "F" else "chi2", "p"]
    tables = [_formulas(models), Table("", headings, rows)]
    return FramedDocument("Analysis of Deviance", tables, [*_fit_notes(models), *analysis.notes], analysis.frame)


def side_by_side_document(models: Mapping[str, FittedModel]) -> FramedDocument:
    frame = side_by_side(models)
    obstacle = aic_obstacle(list(models.values()))
    rows: list[Row] = [
        *_coefficient_rows(frame),
        *_smooth_rows(frame),
        ["Fit"],
        ["Response", *(response_label(model) for model in models.values())],
        ["Family", *(model.family.label for model in models.values())],
        ["Link", *(model.family.link.name for model in models.values())],
    ]
    for key, (label, style) in _FIT_ROWS.items():
        rows.append([label, *map(style, frame.loc["fit", "", key])])
    table = Table("", ["", *models], rows, align="l" + "c" * len(models))
    notes = [f"AIC and BIC cannot be compared between these models: {obstacle}."] if obstacle else []
    notes += [*_fit_notes(models), *_reading_notes(models)]
    return FramedDocument("Comparison of Models", [_formulas(models), table], notes, frame)


def _formulas(models: Mapping[str, FittedModel]) -> Table:
    rows: list[Row] = [
        [f"{name}:", model.formula if model.correlation is None else f"{model.formula}, with {model.correlation}"]
        for name, model in models.items()
    ]
    return Table("", (), rows)


def _fit_notes(models: Mapping[str, FittedModel]) -> list[str]:
    return [f"{name}: {note}" for name, model in models.items() for note in model.notes]


def _reading_notes(models: Mapping[str, FittedModel]) -> list[str]:
    notes = ["Stars: " + ", ".join(f"{'*' * stars} p<{level}" for stars, level in enumerate(_STARS, 1)) + "."]
    for name, model in models.items():
        if (cov_type := model.cov_type) != "nonrobust":
            notes.append(f"{name}: the covariance type is {cov_type}.")
        notes += [f"{name}: {note}" for note in terms.interaction_notes(model)]
    return notes


def _coefficient_rows(frame: pd.DataFrame) -> list[Row]:
    def cells(values: pd.Series) -> tuple[Number, Number]:
        stars = "*" * sum(values["pvalue"] < level for level in _STARS)
        estimate = quantity(values["estimate"], 4 * values["se"])  # about the width of its interval
        return decorated(estimate, "", stars), decorated(quantity(values["se"]), "(", ")")

    return _section(frame, "coefficient", "Coefficients (standard errors)", cells)


def _smooth_rows(frame: pd.DataFrame) -> list[Row]:
    def cells(values: pd.Series) -> tuple[Number, Number]:
        return fixed(values["edf"]), decorated(pvalue(values["pvalue"]), "[", "]")

    return _section(frame, "smooth", "Smooths: edf [p of any effect]", cells)


def _section(frame: pd.DataFrame, part: str, heading: str, cells: Callable[[pd.Series], Row]) -> list[Row]:
    """Two rows per term, blank for a model that has no estimate of it."""
    rows: list[Row] = []
    for label, block in frame[frame.index.get_level_values("part") == part].groupby("term", sort=False):
        columns = block.droplevel(["part", "term"]).items()
        upper, lower = zip(*(cells(values) if values.notna().any() else ("", "") for _, values in columns), strict=True)
        rows += [[label, *upper], ["", *lower]]
    return [[heading], *rows] if rows else []
