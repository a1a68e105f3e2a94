"""A survey's design: its strata, its primary sampling units (PSUs) and the share of them that was drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.levels import as_factor, listed
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.inputs import as_numbers_for
from gamformula.data.series import crossed_codes
from gamformula.errors import DataError
from gamformula.notes import count_rows
from gamformula.spec import Survey


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata that the rows of a fit lie in. Those rows are a domain: the PSUs without any still count as drawn."""

    of_psu: Array  # for each PSU that has rows of the fit
    n_drawn: Array  # PSUs in each stratum
    fractions: Array  # of each stratum's PSUs that were drawn; 0 without fpc

    @classmethod
    def single(cls, n_psus: int) -> Strata:
        return cls(np.zeros(n_psus, int), np.array([n_psus]), np.zeros(1))

    @property
    def replication(self) -> Array:
        """n / (n - 1) for each stratum. One of a single PSU was taken whole, and has no variance to scale."""
        return self.n_drawn / np.maximum(self.n_drawn - 1, 1)

    @property
    def df(self) -> int:
        return len(self.of_psu) - len(self.n_drawn)


def relative_weights(survey: Survey, evaluator: Evaluator, used: Array | None) -> Array:
    """The weights of the rows used, with a mean of 1, so that nothing depends on their scale."""
    expression = survey.variables["weights"]
    weights = as_numbers_for("weights", evaluator.evaluate(expression.node), expression.text).take(used).values
    weights = weights / weights.max()  # so that equal weights become exactly 1
    return weights / weights.mean()


def read_design(survey: Survey, evaluator: Evaluator, used: Array | None) -> tuple[Array, Strata]:
    """The PSU of each row used, numbered from 0, and the strata. `evaluator` has all the rows given."""
    n_rows = len(evaluator.table.index)
    rows = np.arange(n_rows) if used is None else np.flatnonzero(used)
    variables = {role: evaluator.evaluate(each.node) for role, each in survey.variables.items() if role != "weights"}
    for role, vector in variables.items():
        if n_missing := int(vector.missing()[rows].sum()):
            raise DataError(
                f"{getattr(survey, role)} is missing in {count_rows(n_missing)} of the fit, so the design's {role} is "
                "unknown there. Fill it in, or leave those rows out with subset=."
            )
    whole = Vector("factor", np.zeros(n_rows, int), ("",))
    strata = as_factor(variables["strata"], str(survey.strata)) if "strata" in variables else whole
    units = as_factor(variables["psu"], str(survey.psu)).values if "psu" in variables else np.arange(n_rows)
    psus = crossed_codes([strata.values, units], n_rows)
    stratum_of = np.zeros(psus.max() + 1, int)
    stratum_of[psus[psus >= 0]] = strata.values[psus >= 0]
    codes, present_psus = pd.factorize(psus[rows])
    of_psu, present = pd.factorize(stratum_of[present_psus])
    n_drawn = np.bincount(stratum_of)[present]
    names = [strata.levels[code] for code in present]
    fractions = np.zeros(len(present))
    if "fpc" in variables:
        sizes = as_numbers_for("fpc", variables["fpc"], str(survey.fpc)).values[rows]
        fractions = _fractions(survey, sizes, of_psu[codes], n_drawn, names)
    design = Strata(of_psu, n_drawn, fractions)
    _require_replicates(survey, design, names)
    return codes, design


def _fractions(survey: Survey, values: Array, strata: Array, n_drawn: Array, names: list[str]) -> Array:
    """As in R's survey package, values up to 1 are sampling fractions, and larger ones are population sizes."""
    given = np.empty(len(n_drawn))
    given[strata] = values
    if (varies := ~np.isclose(values, given[strata], atol=0)).any():
        where = _name(survey, names, np.unique(strata[varies]))
        raise DataError(f"{survey.fpc} varies within {where}. fpc needs one value for each stratum.")
    with np.errstate(divide="ignore"):
        fractions = n_drawn / given if given.max() > 1 else given
    if len(wrong := np.flatnonzero((fractions < 0) | (fractions > 1))):
        raise DataError(
            f"{survey.fpc} is {given[wrong[0]]:g} in {_name(survey, names, wrong[:1])}, where {n_drawn[wrong[0]]:,} "
            "PSUs were drawn. fpc must be the number of PSUs in each stratum of the population, or the share drawn."
        )
    return fractions


def _require_replicates(survey: Survey, design: Strata, names: list[str]) -> None:
    if len(lonely := np.flatnonzero((design.n_drawn == 1) & (design.fractions < 1))):
        remedy = (
            "Check psu=, or leave it out if rows were drawn one by one."
            if survey.strata is None
            else "Merge each such stratum with a similar one, or give fpc= if its PSU was certain to be drawn. "
            "To fit part of a survey, pass all of its rows and choose the part with subset=."
        )
        raise DataError(
            f"There is only one PSU in {_name(survey, names, lonely)}, so its variance is unknown. {remedy}"
        )
    if len(design.of_psu) < 2:
        raise DataError("The rows of the fit all lie in one PSU, so their variance is unknown. Widen the subset.")


def _name(survey: Survey, names: list[str], strata: Array) -> str:
    if survey.strata is None:
        return "the survey"
    return f"the {'stratum' if len(strata) == 1 else 'strata'} {survey.strata} = {listed([names[at] for at in strata])}"
