"""A model: a formula and its data, ready to fit."""

import inspect
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Never, NoReturn

from gamformula.data import column_names
from gamformula.data.columns.tables import is_dask
from gamformula.data.grouping import grouping_column
from gamformula.data.model_data import ModelData, read_in_memory
from gamformula.dialects import resolve_dialect
from gamformula.errors import GamError, near_miss
from gamformula.families import resolve_family
from gamformula.formula import Expression, Formula
from gamformula.formula.arguments import parse_argument
from gamformula.formula.correlation import parse_correlation
from gamformula.formula.editing import edited
from gamformula.formula.syntax import Name, show
from gamformula.inference.model import FittedModel
from gamformula.inference.training import fit_model
from gamformula.notes import Note
from gamformula.results import GamResults
from gamformula.smoothers.vocabulary import parse_with_smoothers
from gamformula.spec import ModelSpec, Survey
lazy from gamformula.data.distributed import read_partitions

_PACKAGE = os.path.dirname(__file__) + os.sep  # a warning points at the first caller outside it
_GAM_ARGUMENTS = ("family", "weights", "offset", "subset", "correlation", "survey", "missing", "context")
_FIT_ARGUMENTS = ("method", "select", "gamma", "max_cycles", "cov_type", "cov_kwds", "noise")
_ELSEWHERE = {
    **{
        name: f"It belongs to fit(): gam(...).fit({name}=...)."
        for name in ("method", "select", "gamma", "cov_type", "noise")
    },
    **{name: f"It goes in its term, as in s(x, {name}=...)." for name in ("knots", "sp")},
    "design": 'Pass survey=gf.Survey(weights="w", strata="stratum", psu="psu").',
    "exposure": "Add offset(log(exposure)) to the formula.",
}


class Gam:
    """An additive model that has not been fitted. `gam()` builds one."""

    def __init__(self, spec: ModelSpec, data: Any) -> None:
        self._spec, self._given_data = spec, data
        self._data = _read(spec, data)

    @property
    def formula(self) -> Formula:
        """The parsed formula."""
        return self._spec.formula

    @property
    def endog_names(self) -> str:
        return self._data.response

    @property
    def exog_names(self) -> list[str]:
        names = [name for coding in self._data.codings for name in coding.names]
        return ["Intercept", *names] if self.formula.intercept else names

    def __repr__(self) -> str:
        return f"<Gam: {self.formula}; {self._spec.family.name}, {self._data.rows.n_rows:,} rows; call .fit()>"

    def fit(
        self,
        *,
        method: str | None = None,
        select: bool = False,
        gamma: float = 1.0,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        noise: str = "auto",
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
        cov_type : {"nonrobust", "sampling", "HC0", "HC1", "cluster", "HAC"}
            "sampling" leaves out the allowance for smoothing bias. "HC0" and "HC1" are sandwich estimates,
            "cluster" is the jackknife over clusters, and "HAC" is Newey and West's, for rows in order of time.
        cov_kwds : dict, optional
            For "cluster", `{"groups": column name or array}`. For "HAC", `{"maxlags": number}`, and optionally
            "kernel" and "use_correction", as in statsmodels.
        noise : {"auto", "independent"}
            With "auto", automatic terms look for overdispersed or dependent noise, and the fit allows for what they
            find. "independent" takes the family at its word.
        max_cycles : int
            The most cycles of backfitting and reweighting.
        """
        spec = self._spec.to_fit(method, select, gamma, max_cycles, cov_type, cov_kwds, noise)
        data = self._data
        if cov_kwds and cov_type == "cluster":
            data = data.with_clusters(cov_kwds["groups"], self._given_data)
        if cov_type == "HAC" and not data.in_memory:
            raise GamError('cov_type="HAC" needs the data in memory. Call .compute() on the Dask frame first.')
        model = fit_model(spec, data)
        model = replace(model, notes=tuple(self._naming_groups(note, model) for note in model.notes))
        for note in model.notes:
            warnings.warn(note, note.category, skip_file_prefixes=(_PACKAGE,))
        return GamResults(model, self, spec)

    def _naming_groups(self, note: Note, model: FittedModel) -> Note:
        """A warning of errors in common, with the column that names those groups if the data have one."""
        if note.code != "shared_noise" or not self._data.in_memory or self._given_data is None:
            return note
        keys = next(term.keys for term in model.terms if term.label == note.fields["term"])
        column = grouping_column(keys, self._data, self._given_data)
        return note if column is None else Note(note.code, **note.fields | {"group": show(Name((0, 0), column))})

    def updated(self, spec: ModelSpec, formula: str | None, changes: Mapping[str, Any]) -> GamResults:
        """The fit of `spec`, with this edit of the formula and `changes` to any argument."""
        arguments = {name: getattr(spec, name) for name in _GAM_ARGUMENTS}
        arguments |= {"data": self._given_data, "dialect": spec.dialect.name}
        arguments |= {name: getattr(spec, name) for name in _FIT_ARGUMENTS}
        if spec.survey is not None:  # its covariance comes and goes with it
            arguments["cov_type"] = "nonrobust"
        for name in changes.keys() - arguments.keys():
            raise GamError(f"update() has no argument {name!r}.{near_miss(name, arguments)}")
        if "data" in changes:
            groups = (spec.cov_kwds or {}).get("groups")
            by_row = {"weights": spec.weights, "offset": spec.offset, "subset": spec.subset, "cov_kwds": groups}
            for name, value in by_row.items():
                if name not in changes and not isinstance(value, str | Expression | None):
                    raise GamError(f"{name} was an array for the old rows. Give it again with data=, or name a column.")
        arguments |= changes
        if arguments["data"] is None:
            raise GamError("A pickled fit does not keep the data frame. Give it again, as data=.")
        options = {name: arguments.pop(name) for name in _FIT_ARGUMENTS}
        return gam(edited(self.formula, formula), **arguments).fit(**options)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the variables of the fit, not the whole of the caller's data."""
        return self.__dict__ | {"_given_data": None}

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
    subset: Any = None,
    correlation: str | None = None,
    survey: Survey | None = None,
    missing: str = "drop",
    dialect: str | None = None,
    context: Mapping[str, Any] | None = None,
    **misplaced: Never,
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
    weights, offset : column name, expression or array, optional
        As in R's `glm`, such as `offset="log(pop)"`. A row of zero weight is absent.
    subset : expression, column name or boolean array, optional
        The rows to fit, such as `"age >= 18"`. A row where it is missing is left out.
    correlation : str, optional
        Autoregressive errors, in nlme's spelling: `"corAR1(form=~time|id)"`, `"corCAR1(...)"` or `"corARMA(p=2, ...)"`.
    survey : Survey, optional
        The design of a sample survey, which then sets the standard errors and tests. `subset` is then a domain.
    missing : {"drop", "raise"}
        What to do about rows with missing values.
    dialect : {None, "gam", "mgcv"}
        Use the defaults of that R package.
    context : dict, optional
        Constants, functions and smoothers that the formula may name.
    """
    for name in misplaced:
        hint = _ELSEWHERE.get(name) or near_miss(name, inspect.signature(gam).parameters).strip()
        raise GamError(f"gam() has no argument {name!r}. {hint}".strip())
    if isinstance(data, str) and not isinstance(formula, str | Formula):
        raise GamError("The formula comes first, and then the data: gam(formula, data).")
    if not isinstance(survey, Survey | None):
        raise GamError(f'survey must be a design such as gf.Survey(weights="w", psu="id"), not {survey!r}.')
    if survey is not None and correlation is not None:
        raise GamError("A survey's design already allows for any correlation within its PSUs. Leave out correlation=.")
    resolved = resolve_family(family), resolve_dialect(dialect)
    text = str(formula) if isinstance(formula, Formula) else formula
    columns = column_names(data)
    parsed, own_smoothers = parse_with_smoothers(text, columns, context)
    by_row = {"weights": weights, "offset": offset, "subset": subset}
    spec = ModelSpec(
        parsed,
        own_smoothers,
        *resolved,
        missing=missing,
        context=context,
        correlation=parse_correlation(correlation, columns, context),
        survey=None if survey is None else survey.parsed(columns, context),
        **{role: parse_argument(value, role, columns, context) for role, value in by_row.items()},
    )
    return Gam(spec, data)


def _read(spec: ModelSpec, data: Any) -> ModelData:
    if not is_dask(data):
        return read_in_memory(spec, data)
    if spec.survey is not None:
        raise GamError("survey= needs the data in memory. Call .compute() on the Dask frame first.")
    return read_partitions(spec, data)
