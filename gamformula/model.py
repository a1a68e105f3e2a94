"""A model: a formula and its data, ready to fit."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from gamformula.bases import Rows
from gamformula.bases.threads import one_blas_thread
from gamformula.dialects import resolve_dialect
from gamformula.errors import ConvergenceWarning, DataWarning, GamError
from gamformula.families import resolve_family
from gamformula.fitting import fit_problem
from gamformula.formula import Formula
from gamformula.inference.cautions import cautions
from gamformula.inference.conclusion import Conclusion, Fit, conclude
from gamformula.inference.fitted import Fitted, FittedRows
from gamformula.inference.record import Description
from gamformula.inference.sandwich import GROUPS
from gamformula.options import check_fit_options, cluster_codes
from gamformula.reading import read_model
from gamformula.results import GamResults


class Gam:
    """An additive model that has not been fitted. `gam()` builds one."""

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        family: Any,
        weights: Any,
        offset: Any,
        missing: str,
        dialect: str | None,
        context: Mapping[str, Any] | None,
    ) -> None:
        self._dialect_name, self._data = dialect, data
        self._problem, self._reading = read_model(
            formula, data, resolve_family(family), weights, offset, missing, resolve_dialect(dialect), context
        )

    @property
    def formula(self) -> Formula:
        """The parsed formula."""
        return self._problem.formula

    @property
    def endog_names(self) -> str:
        return self._reading.response

    @property
    def exog_names(self) -> list[str]:
        return self._problem.names

    def __repr__(self) -> str:
        return f"<Gam: {self.formula}; {self._problem.family.name}, {self._problem.rows.n_rows:,} rows; call .fit()>"

    def fit(
        self,
        *,
        method: str | None = None,
        select: bool = False,
        gamma: float = 1.0,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        max_cycles: int = 200,
    ) -> GamResults:
        """Fit the model.

        Parameters
        ----------
        method : {"REML", "ML", "GCV"}, optional
            How smoothing parameters are chosen: REML by default, GCV under `dialect="mgcv"`.
        select : bool
            Also penalise each automatic spline's linear part, so that the term can vanish.
        gamma : float
            Count each effective degree of freedom this many times; above 1 gives smoother fits.
        cov_type : {"nonrobust", "sampling", "HC0", "HC1", "cluster"}
            "sampling" leaves out the allowance for smoothing bias. The last three are sandwich estimates.
        cov_kwds : dict, optional
            For "cluster", `{"groups": column name or array}`.
        max_cycles : int
            The most cycles of backfitting and reweighting.
        """
        problem = self._problem
        settings = check_fit_options(method or problem.dialect.method, select, gamma, max_cycles, cov_type)
        training, n_groups = self._reading.training, 0
        if (groups := cluster_codes(cov_type, cov_kwds, self._data, training)) is not None and training is not None:
            rows = Rows([], {**training.rows().columns, GROUPS: groups}, len(groups))
            problem, n_groups = replace(problem, rows=rows), int(groups.max()) + 1
        with one_blas_thread():
            fit = fit_problem(problem, settings)
            conclusion = conclude(fit, problem.recipe, problem.dialect, cov_type, n_groups)
        notes = [*self._reading.notes, *fit.design.notes, *fit.notes]
        notes += cautions(conclusion, self.endog_names)
        for note in notes:
            warnings.warn(note, DataWarning, stacklevel=2)
        if not fit.solution.converged:
            notes.append(
                f"The fit did not converge in {len(fit.solution.history)} cycles, so its numbers are not final. "
                "Raise max_cycles, or simplify the model."
            )
            warnings.warn(notes[-1], ConvergenceWarning, stacklevel=2)
        description = self._describe(fit, conclusion, select, cov_type, notes)
        source = FittedRows(fit.data, conclusion, problem.dialect.nominal_df, training)
        fitted = Fitted(conclusion.estimates, description, source)
        return GamResults(fitted.without_rows() if training is None else fitted, self)

    def _describe(self, fit: Fit, conclusion: Conclusion, select: bool, cov_type: str, notes: list[str]) -> Description:
        reading, solution, smooths = self._reading, fit.solution, conclusion.evidence.smooths
        return Description(
            formula=str(self.formula),
            response=reading.response,
            event=reading.event,
            intercept=self.formula.intercept,
            dialect=self._dialect_name,
            method=solution.method,
            gamma=solution.criterion.gamma,
            select=select,
            cov_type=cov_type,
            nobs=self._problem.rows.n_rows,
            n_missing=reading.n_missing,
            missing=reading.missing,
            n_zero_weight=reading.n_zero_weight,
            weighted=reading.weighted,
            deviance=float(conclusion.misfit.deviance),
            converged=solution.converged,
            history=np.array(solution.history, float),
            smoothness={label: smooth.smoothness for label, smooth in smooths.items()},
            sp={label: smooth.sp for label, smooth in smooths.items()},
            variances=conclusion.variances,
            interactions=tuple(label for label, smooth in smooths.items() if smooth.overlapping),
            notes=tuple(notes),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the variables of the fit, not the whole of the caller's data."""
        return self.__dict__ | {"_data": None}

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_") and hasattr(GamResults, name):
            raise NotFittedError(f"This model has not been fitted. Call .fit() first: gam(...).fit().{name}")
        raise AttributeError(f"'Gam' object has no attribute {name!r}")


class NotFittedError(GamError, AttributeError):
    """Something of the results was asked of a model that has not been fitted."""


def gam(
    formula: str | Formula,
    data: Any,
    *,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    missing: str = "drop",
    dialect: str | None = None,
    context: Mapping[str, Any] | None = None,
) -> Gam:
    """Build an additive model from a formula; call `.fit()` on it.

    Parameters
    ----------
    formula : str
        As in R: `"y ~ s(age, df=4) + k(weight) + lin(x3) + s(age, weight)"`.
    data : data frame or dict of arrays
        From pandas, polars or pyarrow. It is never changed.
    family : str or family
        R's spelling (`"binomial"`, `"Gamma(link=log)"`, `"nb"`), one of `gamformula.families`, or statsmodels'.
    weights, offset : column name or array, optional
        As in R's `glm`. A row of zero weight is absent.
    missing : {"drop", "raise"}
        What to do about rows with missing values.
    dialect : {None, "gam", "mgcv"}
        Use the defaults of that R package.
    context : dict, optional
        Constants, functions and smoothers that the formula may name.
    """
    return Gam(formula, data, family, weights, offset, missing, dialect, context)
