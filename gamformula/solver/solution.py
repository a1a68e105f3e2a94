"""What the solver has found."""

from collections.abc import Mapping
from dataclasses import dataclass

from gamformula.arrays import Array
from gamformula.bases import Basis
from gamformula.design import Predictor, Term
from gamformula.families import Family
from gamformula.linalg import Square
from gamformula.notes import Note
from gamformula.rows import Source
from gamformula.solver.correlated_errors import CorrelatedErrors
from gamformula.solver.curvature import Curvature
from gamformula.solver.noise import Noise
from gamformula.solver.penalty import Penalty
from gamformula.solver.residuals import ResidualSums
from gamformula.solver.scoring import Cycle
from gamformula.solver.smooths import FittedSmooth


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """X = BT is the model matrix, W has Fisher's weights, and z is the working response."""

    # The design
    predictor: Predictor  # B and T
    terms: tuple[Term, ...]
    names: tuple[str, ...]  # of the parametric coefficients
    to_named: Array  # those from the leading, orthonormal ones
    constant: Array | None  # the coefficients of the function 1, if the model can express it
    local: tuple[slice, ...]  # the local smoothers' coefficients
    joint: Array  # marks all the others
    learned: Mapping[str, Basis]  # by label, what users' own smoothers have fitted
    # The fit
    coefficients: Array  # β, without the `shift`
    shift: float  # a constant kept out of the coefficients
    family: Family  # with ψ
    rows: Source  # with their linear predictor
    smooths: Mapping[str, FittedSmooth]
    penalty: Penalty  # S, tapers included, as a function of the chosen θ
    # The working model there
    information: Square  # X'WX
    working_sums: Array  # X'Wz
    basis_information: Square  # B'WB
    basis_score: Array  # B'W(z - Xβ)
    unit_gram: Square  # B'B
    operator: Square  # R, for which β = R X'Wz when no shape binds; without local smoothers, (X'WX + S)^-1
    edf: Array  # per coefficient
    next_step: Array  # that local scoring would take, which stays large under separation
    # The uncertainty in its smoothness
    sp_hessian: Array | None  # of REML or ML in the chosen θ and any correlation of the errors, weights held
    curvature: Curvature | None  # refines it, where their movement matters
    smoothness_covariance: list[tuple[slice, Array]]  # what it adds to the automatic terms' covariance
    # The noise
    residuals: ResidualSums
    errors: CorrelatedErrors | None  # None for independent rows
    noise: Noise  # what the automatic terms found beyond the model
    inflation: Array  # for each coefficient, that of the noise which its smoothness was judged against
    df_resid: float
    scale: float  # as reported
    likelihood_scale: float  # as in the log-likelihood and the variance components
    scale_df: float | None  # how many rows inform that; None if it is known
    mgcv_conventions: bool  # for the scale and AIC, rather than glm's
    # How it went
    method: str | None  # of choosing θ and ψ, if any were chosen
    history: tuple[Cycle, ...]
    converged: bool
    notes: tuple[Note, ...]
