"""`check()`: the diagnostics of a fit, as tables and a figure."""

from functools import cached_property
from typing import Any
lazy from base64 import b64encode
lazy from io import BytesIO

import pandas as pd
lazy from matplotlib.figure import Figure

from gamformula.inference.diagnostics.residuals import SIGNIFICANT, Diagnostics
from gamformula.inference.model import FittedModel
from gamformula.report.document import Document
from gamformula.report.numbers import count, fixed, pvalue, quantity
from gamformula.report.table import Row, Table
lazy from gamformula.report.plots import plot_checks

_LISTED = 5  # influential rows, and lags
_NOTABLE_DISPERSION = 1.1  # below it standard errors are off by under 5%, however significant the test


def check_model(model: FittedModel, *, seed: int = 0) -> Check:
    """Check a fit against its rows. `seed` sets the randomisation of a discrete response's residuals."""
    return Check(model, Diagnostics(model, seed))


class Check:
    """Print it for the tables, and call `plot()` for the figure. A notebook shows both."""

    def __init__(self, model: FittedModel, diagnostics: Diagnostics) -> None:
        self._model = model
        self._diagnostics = diagnostics
        self._family = model.family

    @cached_property
    def basis(self) -> pd.DataFrame:
        """Per smooth: `edf`, `basis_size`, and the `k_index` and `pvalue` of pattern left, with `advice`."""
        return self._diagnostics.basis()

    @cached_property
    def dispersion(self) -> pd.DataFrame:
        """`pearson`, `df_resid`, their `ratio` and its `pvalue`; empty unless the family fixes the variance."""
        return self._diagnostics.dispersion()

    @cached_property
    def autocorrelation(self) -> pd.DataFrame:
        """With `correlation=`, by lag: `pairs` of rows, the value `before` and `after` whitening, and its `limit`."""
        return self._diagnostics.autocorrelation.copy()

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Per row: `response`, `fitted`, `linear_predictor`, `residual`, `leverage` and `cooks_distance`."""
        return self._diagnostics.rows.copy()

    @cached_property
    def influential(self) -> pd.DataFrame:
        """The `rows` with the largest Cook's distance."""
        return self._diagnostics.rows.iloc[self._diagnostics.most_influential(_LISTED)]

    @cached_property
    def qq(self) -> pd.DataFrame:
        """The QQ plot: `theoretical`, `residual`, and the 95% envelope's `lower` and `upper`."""
        return self._diagnostics.qq()

    @cached_property
    def document(self) -> Document:
        """The tables, to export."""
        tables = [self._basis_table(), self._dispersion_table(), self._autocorrelation_table(), self._influence_table()]
        notes = [*self._findings(), *self._explanations()]
        return Document("Model Checks", [table for table in tables if table.rows], notes)

    @cached_property
    def figure(self) -> Figure:
        """The residual plots, in a figure that pyplot does not know of."""
        return self.plot(pyplot=False)

    def plot(self, *, ax: Any = None, pyplot: bool = True) -> Figure:
        """Draw the residual plots on four Axes (six with `correlation=`), or on a new figure for `plt.show()`."""
        return plot_checks(self._diagnostics, self._model.response, self._residual_name, ax, pyplot)

    def __repr__(self) -> str:
        return self.document.as_text()

    def _repr_html_(self) -> str:
        self.figure.savefig(image := BytesIO(), format="png", dpi=100)
        source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
        return f'{self.document.as_html()}\n<img alt="Residual plots" src="{source}">'

    @property
    def _residual_name(self) -> str:
        if self._family.is_normal:
            return "Whitened residual" if len(self.autocorrelation) else "Standardised residual"
        return "Quantile residual" if self._family.has_likelihood else "Scaled deviance residual"

    def _basis_table(self) -> Table:
        rows: list[Row] = [
            [label, fixed(edf), count(size), fixed(index), pvalue(p)]
            for label, edf, size, index, p, _ in self.basis.itertuples()
        ]
        return Table("Pattern left along each smooth", ["", "edf", "basis size", "k-index", "p"], rows)

    def _dispersion_table(self) -> Table:
        rows: list[Row] = [
            [name, fixed(pearson), fixed(df), fixed(ratio), pvalue(p)]
            for name, pearson, df, ratio, p in self.dispersion.itertuples()
        ]
        return Table("Overdispersion", ["", "Pearson chi2", "df", "ratio", "p"], rows)

    def _autocorrelation_table(self) -> Table:
        rows: list[Row] = [
            [str(lag), count(pairs), *(fixed(value, 3) for value in values)]
            for lag, pairs, *values in self.autocorrelation.head(_LISTED).itertuples()
        ]
        return Table("Autocorrelation of the residuals", ["lag", "pairs", "before", "after", "95% limit"], rows)

    def _influence_table(self) -> Table:
        rows: list[Row] = [
            [str(name), quantity(response), quantity(fitted), fixed(residual), quantity(leverage), quantity(distance)]
            for name, response, fitted, _, residual, leverage, distance in self.influential.itertuples()
        ]
        return Table("Most influential rows", ["row", "response", "fitted", "residual", "leverage", "Cook's D"], rows)

    def _findings(self) -> list[str]:
        notes = [] if self._model.converged else ["The fit did not converge, so no check is final."]
        notes += [f"{label}: {advice}" for label, advice in self.basis["advice"].items() if advice]
        if len(lags := self._diagnostics.correlated_lags()):
            notes.append(
                f"The whitened residuals are still correlated at lag {', '.join(map(str, lags))}. Look for a missing "
                "trend or season, or raise the order with corARMA(p=)."
            )
        remedy = self._family.overdispersed
        notes += [
            f"{name} varies {ratio:.2f} times as much as the family allows, so standard errors and p-values are too "
            f"small. Add what the model is missing, or use family={remedy}."
            for name, _, _, ratio, p in self.dispersion.itertuples()
            if p < SIGNIFICANT and ratio > _NOTABLE_DISPERSION
        ]
        return notes

    def _explanations(self) -> list[str]:
        notes = []
        if len(self.basis):
            notes.append("A k-index below 1 with a small p means that neighbouring rows have similar residuals.")
        if self._family.has_likelihood:
            return [*notes, f"{self._residual_name}s are standard normal if the model is right."]
        return [*notes, "A quasi family has no distribution, so its scaled deviance residuals need not be normal."]
