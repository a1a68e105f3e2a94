"""Which robust covariance a fit has, and what the fitted model keeps of it."""

from gamformula.data.model_data import ModelData
from gamformula.inference.covariance.found_noise import NoiseSandwich
from gamformula.inference.covariance.hac import HacSandwich
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.inference.covariance.survey import SurveySandwich
from gamformula.inference.model import SurveyDesign
from gamformula.notes import Note
from gamformula.solver.solution import Solution
from gamformula.spec import ROBUST, LagWindow, ModelSpec


def sandwich_for(spec: ModelSpec, data: ModelData, solution: Solution) -> Sandwich | None:
    if spec.cov_type == "survey" and data.strata is not None:
        return SurveySandwich(spec.cov_type, solution, data.strata)
    if spec.cov_type == "HAC":
        return HacSandwich(spec.cov_type, solution, LagWindow.of(spec.cov_kwds))
    if spec.cov_type in ROBUST:
        return Sandwich(spec.cov_type, solution)
    return NoiseSandwich(spec.cov_type, solution) if solution.noise else None


def lag_window(sandwich: Sandwich | None) -> str | None:
    return str(sandwich.window) if isinstance(sandwich, HacSandwich) else None


def survey_design(spec: ModelSpec, data: ModelData, solution: Solution) -> SurveyDesign | None:
    survey, strata = spec.survey, data.strata
    if survey is None or strata is None:
        return None
    names = (None if each is None else str(each) for each in (survey.strata, survey.psu, survey.fpc))
    test_df = float(survey.df or max(_df_left(strata.df, solution), 1))
    return SurveyDesign(
        str(survey.weights), next(names), next(names), next(names), len(strata.n_drawn), len(strata.of_psu), test_df
    )


def design_notes(spec: ModelSpec, data: ModelData, solution: Solution) -> list[Note]:
    if spec.survey is None or data.strata is None or spec.survey.df or _df_left(data.strata.df, solution) >= 1:
        return []
    return [Note("no_design_df", df=data.strata.df)]


def _df_left(design_df: int, solution: Solution) -> int:
    """As in R's svyglm, each coefficient but the first costs one. With smooths, the scores are corrected instead."""
    return design_df if solution.smooths else design_df + 1 - solution.to_named.shape[1]
