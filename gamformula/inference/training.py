"""A fit with its rows: from the solver's solution to the fitted model, and the statistics that are made on demand."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.model_data import ETA, OFFSET, SAMPLING_WEIGHTS, WEIGHTS, ModelData, Y
from gamformula.errors import GamError
from gamformula.inference.checks.cautions import cautions
from gamformula.inference.checks.separation import find_separation
from gamformula.inference.checks.twins import find_twins
from gamformula.inference.checks.unbounded import confined
from gamformula.inference.covariance.choice import design_notes, lag_window, sandwich_for, survey_design
from gamformula.inference.covariance.design_smoothness import solve_under_design
from gamformula.inference.covariance.found_noise import NoiseSandwich, noise_notes
from gamformula.inference.covariance.parameters import component_table, covariance_errors
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.goodness import goodness_of_fit
from gamformula.inference.model import Extent, FittedModel, Goodness
from gamformula.inference.significance.tables import TermTests
from gamformula.inference.support import Support
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.threads import one_blas_thread
from gamformula.notes import Note
from gamformula.progress import showing_progress
from gamformula.rows import Rows
from gamformula.solver.fitting import solve
from gamformula.solver.solution import Solution
from gamformula.spec import ModelSpec


def fit_model(spec: ModelSpec, data: ModelData) -> FittedModel:
    with one_blas_thread(), showing_progress("Fitting"):
        solution = solve(spec, data) if spec.survey is None else solve_under_design(spec, data)[1]
        training = TrainingFit(spec, data, solution)
        model = replace(training.confined, notes=training.notes, statistics=training)
        return model if data.in_memory else model.without_rows()


def training_of(model: FittedModel, purpose: str) -> TrainingFit:
    if not isinstance(model.statistics, TrainingFit):
        raise GamError(
            f"{purpose} needs the rows of the fit, which neither a saved model nor one fitted on Dask keeps."
        )
    return model.statistics


def has_rows(model: FittedModel) -> bool:
    return isinstance(model.statistics, TrainingFit)


class TrainingFit:
    """What needs the rows. Its own `model` has no statistics, and its terms are centred over every row.

    `confined` is the same model with what separation leaves unbounded set apart.
    """

    def __init__(self, spec: ModelSpec, data: ModelData, solution: Solution) -> None:
        self.spec = spec
        self.data = data
        self.solution = solution
        self.covariance = Covariance(solution, sandwich_for(spec, data, solution))
        self.separation = find_separation(solution, data.recipe)
        self.model = self._model()
        self.confined = confined(self.model, self.separation)
        self.twins = find_twins(self.model, solution)
        own_notes = cautions(self.model, solution, self.separation, self.twins)
        own_notes += design_notes(spec, data, solution) + noise_notes(solution, data.response, spec.cov_type)
        self.notes = (*data.notes, *solution.notes, *own_notes, *self._convergence_notes())

    # The rows

    @property
    def n_rows(self) -> int:
        return self.data.rows.n_rows

    @property
    def y(self) -> Array:
        return self.data.columns[Y]

    @property
    def weights(self) -> Array:
        return self.data.columns[WEIGHTS]

    @property
    def precisions(self) -> Array:
        """The weights that bear on a row's own variance, which a survey's do not."""
        sampling = self.data.columns.get(SAMPLING_WEIGHTS)
        return self.weights if sampling is None else self.weights / sampling

    @property
    def offset(self) -> Array | None:
        return self.data.columns.get(OFFSET)

    @property
    def eta(self) -> Array:
        assert isinstance(self.solution.rows, Rows)
        return self.solution.rows.columns[ETA]

    @cached_property
    def mu(self) -> Array:
        return self.solution.family.link.inverse(self.eta)

    def pearson_residuals(self) -> Array:
        return (self.y - self.mu) * np.sqrt(self.weights / self.solution.family.variance(self.mu))

    def deviance_residuals(self) -> Array:
        deviances = self.solution.family.reported_deviance(self.y, self.mu, self.weights)
        return np.sign(self.y - self.mu) * np.sqrt(deviances)

    # The statistics

    @cached_property
    @one_blas_thread()
    def goodness(self) -> Goodness:
        goodness = goodness_of_fit(self.model, self.covariance)
        return goodness if self.spec.survey is None else goodness._replace(llf=np.nan)  # a design has no likelihood

    @cached_property
    @one_blas_thread()
    def smooth_table(self) -> pd.DataFrame:
        return self._tests(self.model).smooth_table()

    @cached_property
    def parametric_table(self) -> pd.DataFrame:
        return self._tests(self.confined).parametric_table()

    @cached_property
    def supports(self) -> dict[str, Support]:
        ranges = {key: (extent.low, extent.high) for key, extent in self.model.extents.items()}
        return {
            label: Support.of(smooth.term, self.solution.rows, ranges)
            for label, smooth in self.solution.smooths.items()
        }

    @cached_property
    @one_blas_thread()
    def components(self) -> pd.DataFrame:
        table = component_table(self.solution, self.covariance.sensitivity)
        return table if self.spec.survey is None else table.assign(estimate=np.nan, se=np.nan)

    @cached_property
    def covariance_errors(self) -> Array | None:
        if not self.model.has_own_df:
            return None
        parametric = np.arange(self.solution.to_named.shape[1])
        return covariance_errors(self.solution, self.covariance.sensitivity, parametric)

    def _convergence_notes(self) -> list[Note]:
        if self.solution.converged:
            return []
        n_cycles = len(self.solution.history)
        is_stuck = n_cycles < self.spec.max_cycles
        advice = "A fitted mean may be at the edge of its range: try another link" if is_stuck else "Raise max_cycles"
        return [Note("not_converged", cycles=n_cycles, advice=advice)]

    def _tests(self, model: FittedModel) -> TermTests:
        untestable = self.separation.terms | self.twins.keys()
        return TermTests(replace(model, statistics=self), self.covariance, untestable, self.spec.dialect.nominal_df)

    def _model(self) -> FittedModel:
        spec, data, solution = self.spec, self.data, self.solution
        coefficients = solution.coefficients.copy()
        if solution.constant is not None:  # the solver works on the linear predictor less a constant shift
            coefficients += solution.shift * solution.constant
        covariance = self.covariance.reported(sampling_only=spec.cov_type == "sampling")
        for term in solution.terms:
            if not term.is_linear:  # its one function is the fit itself, whose variance only a bootstrap can tell
                coefficients[term.coefficients] = 1
                dense_part(covariance)[term.coefficients, term.coefficients] = np.nan
        sandwich = self.covariance.sandwich
        noise_df = sandwich.df if isinstance(sandwich, NoiseSandwich) else None
        clusters = None if sandwich is None else sandwich.clusters
        terms = [
            solution.smooths[term.label].term if term.label in solution.smooths else term for term in solution.terms
        ]
        # Sampling weights do not identify a random effect's variance, which would need a weight for each level too.
        variance_scale = solution.likelihood_scale if spec.survey is None else np.nan
        return FittedModel(
            formula=str(spec.formula),
            response=data.response,
            event=data.event,
            dialect=spec.dialect.name,
            method=solution.method,
            gamma=spec.gamma,
            select=spec.select,
            nobs=self.n_rows,
            n_missing=data.n_missing,
            missing=data.missing,
            n_zero_weight=data.n_zero_weight,
            n_outside_subset=data.n_outside_subset,
            weighted=data.weighted,
            recipe=data.recipe,
            extents=Extent.all_of(solution.rows, data.recipe.kinds),
            family=solution.family,
            scale=solution.scale,
            correlation=None if spec.correlation is None else str(spec.correlation),
            time_unit=data.time_unit,
            intercept=spec.formula.intercept,
            bases={**solution.predictor.bases, **solution.learned},
            pieces=solution.predictor.pieces,
            terms=tuple(replace(term, variances=variance_scale * term.variances) for term in terms),
            names=solution.names,
            to_named=solution.to_named,
            unbounded=self.separation.unbounded,
            coefficients=coefficients,
            cov_type=spec.cov_type,
            covariance=covariance,
            df_resid=solution.df_resid,
            use_t=not solution.family.known_scale if sandwich is None else clusters is not None or noise_df is not None,
            noise_df=noise_df,
            n_clusters=None if clusters is None or spec.survey else clusters.count,
            survey=survey_design(spec, data, solution),
            lag_window=lag_window(sandwich),
            undetermined=None if clusters is None else clusters.lone_directions(solution.to_named.shape[1]),
            deviance=float(solution.residuals.deviance),
            converged=solution.converged,
            history=np.array(solution.history, float),
        )
