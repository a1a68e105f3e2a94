"""From the engine's solution to estimates and evidence."""

from dataclasses import dataclass, replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, LocalBlock, PenalisedBlock, Term
from gamformula.dialects import Dialect
from gamformula.engine import Data, Solution
from gamformula.engine.curvature import Curvature
from gamformula.frame import Recipe
from gamformula.inference.covariance import robust_meat, smoothing_bias
from gamformula.inference.estimates import Estimates, Extent
from gamformula.inference.evidence import Evidence, SmoothEvidence
from gamformula.inference.scale import Misfit
from gamformula.inference.separation import Separation, find_separation
from gamformula.inference.training import Training

_ROWS_PER_DF = 500  # beyond which the weights barely move with the smoothing parameters
_PROBES = 16  # per variable, at the least


@dataclass(frozen=True, eq=False)
class Fit:
    """A converged model, as the engine leaves it."""

    design: Design
    solution: Solution
    operator: Array
    unit_gram: Array  # B'B on the local bases
    data: Data
    eta: Array
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Conclusion:
    estimates: Estimates
    evidence: Evidence
    misfit: Misfit
    separation: Separation
    likelihood_scale: float  # the scale in the log-likelihood
    mgcv_conventions: bool
    variances: dict[str, Array]  # of each random effect's components


def conclude(
    fit: Fit, training: Training, recipe: Recipe, dialect: Dialect, cov_type: str, groups: Array | None
) -> Conclusion:
    design, solution, operator = fit.design, fit.solution, fit.operator
    family, moments, joint, predictor = solution.family, solution.moments, solution.backfitter.joint, design.predictor
    influence = operator @ moments.expected
    smooths = {term.label: _smooth(term, fit, influence) for term in design.terms if term.kind != "parametric"}
    df_resid = training.n_rows - float(influence.trace())
    if dialect.nominal_df:
        df_resid -= sum(
            _df_lost(term, smooths[term.label], influence) for term in design.terms if term.label in smooths
        )
    misfit = Misfit.of(training, family, fit.eta)
    mgcv = bool(smooths) if dialect.mgcv_conventions is None else dialect.mgcv_conventions
    scale = 1.0 if family.known_scale else misfit.scale(df_resid, mgcv)
    by_likelihood = solution.criterion.method != "GCV" and (family.extended or joint.chosen.any())
    if family.extended:
        scale = solution.likelihood_scale

    meat, sampling = None, scale * influence @ operator.T
    if cov_type in ("HC0", "HC1", "cluster"):
        meat = robust_meat(predictor, training, training.scores(family, fit.eta), cov_type, groups, df_resid)
        sampling = operator @ predictor.contract_both(meat) @ operator.T
    local = [block.coefficients for block in design.local]
    bias = smoothing_bias(operator, influence, joint.penalty, local, solution.coefficients, scale)
    covariance = sampling if cov_type == "sampling" else sampling + bias
    score = moments.basis_sums - moments.basis_gram @ predictor.expand(solution.coefficients)
    step = operator @ predictor.contract(moments.basis_sums) - solution.coefficients
    separation = find_separation(design, family, recipe, training, fit.eta, step, fit.unit_gram)

    estimates = Estimates(
        recipe,
        family,
        dict(predictor.bases),
        predictor.pieces,
        design.terms,
        {key: Extent.of(values) for key, values in training.columns.items()},
        solution.coefficients + (0 if design.constant is None else fit.data.level * design.constant),
        (covariance + covariance.T) / 2,
        design.names,
        design.naming,
        separation.unbounded,
        scale,
        df_resid,
        use_t=not family.known_scale and meat is None,
    )
    hessian = joint.score.hessian if joint.score and by_likelihood else None
    weights_matter = moments.drift is not None and training.n_rows < _ROWS_PER_DF * (training.n_rows - df_resid)
    evidence = Evidence(
        moments.expected,
        moments.basis_gram,
        fit.unit_gram,
        score,
        meat,
        operator,
        influence,
        sampling,
        bias,
        joint.penalty,
        joint.parts,
        hessian,
        Curvature(fit.data, design, family, solution.criterion, moments, solution.likelihood_scale)
        if weights_matter
        else None,
        smooths,
    )
    likelihood_scale = solution.likelihood_scale if by_likelihood else scale
    variances = {
        term.label: likelihood_scale / _precisions(term, fit) for term in design.terms if term.kind == "random"
    }
    return Conclusion(estimates, evidence, misfit, separation, likelihood_scale, mgcv, variances)


def _precisions(term: Term, fit: Fit) -> Array:
    (block,) = fit.design.blocks[term.label]
    assert isinstance(block, PenalisedBlock)
    return np.exp(fit.solution.backfitter.joint.log_sp[block.parameters]) * block.spec.penalties.max(axis=0)


def _df_lost(term: Term, smooth: SmoothEvidence, influence: Array) -> float:
    """What concurvity takes from a smoother's own trace."""
    return 0.0 if smooth.own_df is None else smooth.own_df - float(influence.diagonal()[term.coefficients].sum())


def _smooth(term: Term, fit: Fit, influence: Array) -> SmoothEvidence:
    blocks, backfitter = fit.design.blocks[term.label], fit.solution.backfitter
    shape = fit.design.shapes.get(term.label)
    evidence = SmoothEvidence("", np.empty(0), None, shape, (), None, False, False, False)
    if not blocks:
        return evidence
    block = blocks[-1]
    pieces = [
        piece.moved(-block.coefficients.start) for piece in term.pieces if piece.column >= block.coefficients.start
    ]
    evidence = replace(evidence, overlapping=len(pieces) > 1)
    if isinstance(block, PenalisedBlock):
        sp = np.exp(backfitter.joint.log_sp[block.parameters])
        smoothness = "sp=" + ", ".join(f"{value:.3g}" for value in sp) if len(sp) else "fixed"
        probes = () if term.kind == "random" else tuple(pieces)
        return replace(
            evidence, smoothness=smoothness, sp=sp, own_df=block.spec.df, probes=probes, natural=block.spec.natural
        )
    assert isinstance(block, LocalBlock)
    smoother = backfitter.local[fit.design.local.index(block)]
    functions = block.spec.flexible(max(_PROBES // len(term.keys), int(2 * smoother.trace ** (1 / len(term.keys)))))
    functions = np.vstack([functions, -block.overlap @ functions])
    return replace(
        evidence,
        smoothness=block.spec.rule.describe(smoother.width),
        own_df=smoother.trace + len(term.coefficients) - (block.coefficients.stop - block.coefficients.start),
        probes=tuple(piece.times(functions) for piece in pieces),
        local=True,
        chosen_width=block.spec.chooses_smoothness,
    )
