"""From a model and its data to a solution. The loops around local scoring, from the outside in, are:

`solve`            alternates with users' own smoothers, which most models do not have;
`_with_bases`      fits again while an automatic basis proves too small, or the noise is not as it was taken to be;
`lowest_minimum`   runs local scoring, and again from any other promising start.

With correlated errors, `with_correlated_errors` stands around the last of these.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Wide
from gamformula.data.model_data import ModelData
from gamformula.design import Design, LocalBlock, ModelBasis, Parametric, Smooth, least_determined, plan_smooths
from gamformula.design.limits import check_sizes_asked, refuse_groups_of_one
from gamformula.errors import GamError
from gamformula.families import Family
from gamformula.linalg import Square
from gamformula.linalg.arrow import diagonal_of_product
from gamformula.linalg.sparse import TooEntangled
from gamformula.notes import Note
from gamformula.rows import Source
from gamformula.smoothers import Sample
from gamformula.solver.correlated_errors import CorrelatedErrors, with_correlated_errors
from gamformula.solver.correlated_rows import CorrelatedRows
from gamformula.solver.criterion import Criterion
from gamformula.solver.curvature import Curvature
from gamformula.solver.growth import Leftovers, short_bases
from gamformula.solver.independent_rows import FirstPass, IndependentRows
from gamformula.solver.learners import Learners
from gamformula.solver.minima import lowest_minimum
from gamformula.solver.noise import Noise
from gamformula.solver.noise_search import NoiseSearch
from gamformula.solver.residuals import ResidualSums, response_means
from gamformula.solver.scoring import LocalScoring, NoValidStart
from gamformula.solver.smooths import FittedSmooth
from gamformula.solver.solution import Solution
from gamformula.spec import ModelSpec


class _Minimum(NamedTuple):
    """Local scoring at rest, with what follows from its last working model."""

    scoring: LocalScoring
    rows: Source  # with their linear predictor
    operator: Square
    edf: Array
    next_step: Array
    errors: CorrelatedErrors | None
    residuals: ResidualSums
    notes: tuple[Note, ...] = ()
    noise: Noise = Noise()


def solve(spec: ModelSpec, data: ModelData) -> Solution:
    _check_smoothers(spec)
    learners = Learners.of(spec, data)
    if learners is None:
        return _solution(spec, _with_bases(spec, data))
    while True:
        minimum = _with_bases(spec, learners.as_offset())
        if learners.converged or len(learners.history) == spec.max_cycles:
            break
        learners.refit(minimum.rows, minimum.scoring.likelihood.family)
    solution = _solution(spec, minimum._replace(rows=learners.without_offset(minimum.rows)))
    converged = solution.converged and learners.converged
    return replace(
        solution, learned=learners.learned, history=tuple(learners.history), converged=converged, curvature=None
    )


def _check_smoothers(spec: ModelSpec) -> None:
    for term in spec.smooth_terms:
        smoother = spec.smoother(term)
        if spec.correlation is not None and (smoother.local or smoother.learn is not None):
            raise GamError(
                f"{term.label} weighs each row by itself, so it cannot go with correlation=. Use a spline, s(), or "
                'keep the term and allow for the correlation with cov_type="HAC" or "cluster".'
            )


def _with_bases(spec: ModelSpec, data: ModelData) -> _Minimum:
    bases, rows = _GrowingBases(spec, data), data.rows
    if data.family.pilot is not None and any(smooth.plan.automatic for smooth in bases.smooths):
        pilot = bases.fit(rows, data.family.pilot)
        if any(bases.doublings.values()):
            rows = pilot.rows
    return bases.fit(rows, data.family)


class _GrowingBases:
    def __init__(self, spec: ModelSpec, data: ModelData) -> None:
        self._spec = spec
        self._kinds = kinds = data.recipe.kinds
        self._sample = Sample(data.rows, {key: kind.levels for key, kind in kinds.items() if kind.is_factor})
        self._parametric = Parametric(data.codings, spec.formula.intercept, self._sample)
        terms = spec.smooth_terms
        check_sizes_asked(terms)
        self._sample.prepare([each.text for term in terms for each in term.variables if not kinds[each.text].is_factor])
        has_constant = spec.formula.intercept or any(not coding.numerics for coding in data.codings)
        self._shift = _typical_eta(data.family, data.rows) if has_constant else 0.0
        self._noise = NoiseSearch(self._sample, spec.judges_noise)
        self.doublings = dict.fromkeys(terms, 0)
        self.smooths = self._planned()
        if not (data.family.known_scale or data.weighted):
            refuse_groups_of_one(self.smooths, self._sample)

    def fit(self, rows: Source, family: Family) -> _Minimum:
        """From the rows' linear predictor if they have one, and again while the noise or any basis proves otherwise."""
        while True:
            model_basis = ModelBasis(self._spec.formula, self._parametric, self.smooths)
            minimum = _minimum(self._spec, model_basis, rows, family, self._shift, self._noise.inflations)
            scoring = minimum.scoring
            rows, family = minimum.rows, scoring.likelihood.family.relaxed()
            leftovers = Leftovers.of(self.smooths, scoring, rows, self._sample, self.doublings)
            if self._noise.revise(self.smooths, scoring, rows, minimum.edf, minimum.residuals, leftovers):
                continue
            noise = self._noise.found
            short = short_bases(leftovers, scoring, minimum.edf, self.doublings, noise)
            growing = {each.term: self.doublings[each.term] + more for each, more in short if not each.plan.at_limit}
            if not growing:
                notes = tuple(Note("basis_at_limit", term=each.label) for each, _ in short)
                return minimum._replace(notes=notes, noise=noise)
            self.doublings |= growing
            self.smooths = self._planned()

    def _planned(self) -> list[Smooth]:
        spec, n_terms = self._spec, len(self.doublings)
        return [
            smooth
            for term, doublings in self.doublings.items()
            for smooth in plan_smooths(
                term, spec.smoother(term), self._sample, self._kinds, spec.dialect, n_terms, doublings
            )
        ]


def _typical_eta(family: Family, rows: Source) -> float:
    """The linear predictor of the weighted mean response, less the mean offset."""
    mean, weight, offset = response_means(rows)
    return float(family.link(family.start(np.array([mean]), np.array([weight])))[0] - offset)


def _minimum(
    spec: ModelSpec,
    model_basis: ModelBasis,
    rows: Source,
    family: Family,
    shift: float,
    inflations: Mapping[str, float],
) -> _Minimum:
    rows = rows.using(list(model_basis.predictor.bases.values()), reused=True)
    first_pass = FirstPass.of(rows, family, shift)
    design = model_basis.assemble(first_pass.unit_gram, spec.select, inflations)
    likelihood = IndependentRows.of(rows, design, family, shift, first_pass)
    has_parameters = family.extended or (spec.correlation is not None and not spec.correlation.fixed)
    method = "REML" if has_parameters and spec.criterion == "GCV" else spec.criterion  # as in mgcv
    criterion = Criterion.of(method, spec.gamma, likelihood, design.n_unpenalised)
    criterion = replace(criterion, integrates_fully=method == "ML" and spec.has_random_terms)
    scoring: LocalScoring[IndependentRows] | LocalScoring[CorrelatedRows]
    try:
        if spec.correlation is None:
            scoring, errors = lowest_minimum(likelihood, design, criterion, spec.max_cycles), None
        else:
            scoring, errors = with_correlated_errors(spec.correlation, likelihood, design, criterion, spec.max_cycles)
        operator, with_shapes = scoring.backfitter.operators(scoring.working)
    except np.linalg.LinAlgError:
        labels = ", ".join(least_determined(design, first_pass.unit_gram))
        raise GamError(
            f"The rows are too few or too alike for {labels}. Remove a term, smooth it more, or merge small levels."
        ) from None
    except TooEntangled as error:
        labels = " and ".join(name for name, basis in design.predictor.bases.items() if isinstance(basis, Wide))
        raise GamError(f"{labels} cannot be fitted together. {error}") from None
    except NoValidStart:
        advice = "Is any offset on the link's scale?" if family.can_separate else "Try link=log."
        raise GamError(
            f"No valid starting point was found for the {family.name} family with the {family.link.name} link: "
            f"some fitted means leave its range. {advice}"
        ) from None
    sums = design.predictor.contract(scoring.working.row_weights.basis_sums) - scoring.working.tilt
    next_step = with_shapes @ sums - (scoring.coefficients if errors is None else scoring.working.at)
    edf = diagonal_of_product(with_shapes, scoring.working.expected)
    fitted = scoring.likelihood.fitted(scoring.coefficients)
    return _Minimum(
        scoring, fitted, operator, edf, next_step, errors, ResidualSums.of(fitted, scoring.likelihood.family)
    )


def _solution(spec: ModelSpec, minimum: _Minimum) -> Solution:
    scoring = minimum.scoring
    design, likelihood, working = scoring.design, scoring.likelihood, scoring.working
    family, weights, penalty = likelihood.family, working.row_weights, scoring.smoothness.penalty()
    smooths = _smooths(scoring, minimum.edf)
    df_resid = likelihood.n_rows - float(minimum.edf.sum())
    if spec.dialect.nominal_df:  # each smoother counts its own trace, whatever the others take from it
        df_resid -= sum(each.own_df - each.edf for each in smooths.values() if each.own_df is not None)
    residuals = minimum.residuals
    if (errors := minimum.errors) is not None:
        residuals = residuals._replace(pearson=errors.deviance, skew=0.0)
    mgcv = bool(smooths) if spec.dialect.mgcv_conventions is None else spec.dialect.mgcv_conventions
    # lme4 and nlme report the scale that maximises the likelihood, which under REML is Pearson's.
    is_like_lme4 = scoring.criterion.method == "ML" and (spec.has_random_terms or errors is not None)
    by_likelihood = family.known_scale or family.extended or (is_like_lme4 and family.is_normal)
    scale = scoring.scale if by_likelihood else residuals.scale(df_resid, fletcher=mgcv)
    method, found = _method(scoring), scoring.smoothness.found
    sp_hessian = None if found is None or method == "GCV" else found.hessian
    if errors is not None and errors.criterion_hessian is not None:
        method, sp_hessian = scoring.criterion.method, errors.criterion_hessian
    curvature = None
    if scoring.weights_matter and working.trace_gradient is not None:
        curvature = Curvature(
            replace(likelihood, rows=minimum.rows), scoring.criterion, working.tilted(0.0), scoring.scale
        )
    return Solution(
        predictor=design.predictor,
        terms=design.terms,
        names=design.names,
        to_named=design.to_named,
        constant=design.constant,
        local=tuple(block.coefficients for block in design.local),
        joint=design.joint,
        learned={},
        coefficients=scoring.coefficients,
        shift=likelihood.shift,
        family=family,
        rows=minimum.rows,
        smooths=smooths,
        penalty=penalty,
        information=working.expected,
        working_sums=design.predictor.contract(weights.basis_sums),
        basis_information=weights.basis_gram,
        basis_score=weights.basis_sums - weights.basis_gram @ design.predictor.expand(scoring.coefficients),
        unit_gram=likelihood.first_pass.unit_gram,
        operator=minimum.operator,
        edf=minimum.edf,
        next_step=minimum.next_step,
        sp_hessian=sp_hessian,
        curvature=curvature,
        smoothness_covariance=scoring.backfitter.smoothness_covariance(
            working, scoring.coefficients, scoring.criterion, scale
        ),
        residuals=residuals,
        errors=errors,
        noise=minimum.noise,
        inflation=design.inflation,
        df_resid=df_resid,
        scale=scale,
        likelihood_scale=scoring.scale if method in ("REML", "ML") else scale,
        scale_df=scoring.criterion.scale_df,
        mgcv_conventions=mgcv,
        method=method,
        history=tuple(scoring.history),
        converged=scoring.converged,
        notes=(*design.notes, *minimum.notes, *_empty_surfaces(design)),
    )


def _method(scoring: LocalScoring) -> str | None:
    if scoring.smoothness.chosen.any() or len(scoring.likelihood.parameters):
        return scoring.criterion.method
    if not scoring.backfitter.chooses:
        return None
    return "GCV" if scoring.criterion.method == "GCV" else "AICc"  # of the windows alone


def _smooths(scoring: LocalScoring, edf: Array) -> Mapping[str, FittedSmooth]:
    design, smooths = scoring.design, {}
    for term in design.terms:
        if term.kind == "parametric":
            continue
        smooth = FittedSmooth(term, float(edf[term.coefficients].sum()), design.linear_parts.get(term.label))
        if design.blocks[term.label] and term.is_linear:
            block = design.blocks[term.label][-1]  # any before it holds a local smoother's polynomials
            if isinstance(block, LocalBlock):
                window = scoring.backfitter.window_of(block)
                smooth = smooth.local(block, window.width, window.trace)
            else:
                smooth = smooth.penalised(block, scoring.smoothness.log_sp, scoring.smoothness.chosen)
        smooths[term.label] = smooth
    return smooths


def _empty_surfaces(design: Design) -> list[Note]:
    empty = [term for term in design.terms if term.lower_keys and not len(term.coefficients)]
    return [Note("empty_surface", term=term.label) for term in empty]
