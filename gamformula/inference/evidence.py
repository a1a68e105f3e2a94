"""What the rows added up to at the solution. Tests and criteria are computed from it when first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Piece
from gamformula.engine.curvature import Curvature


@dataclass(frozen=True, eq=False)
class SmoothEvidence:
    smoothness: str  # as the option that would fix it, such as "sp=0.3" or "bw=2.5"
    sp: Array
    own_df: float | None  # the trace of its own smoother, where that is set or known
    shape: Piece | None  # the constant and the lines, in its basis
    probes: tuple[Piece, ...]  # functions to test it along, the smoothest first
    natural: Array | None  # maps its coefficients to mgcv's
    local: bool
    chosen_width: bool
    overlapping: bool  # it is a pure interaction, the rest being left to lower-order terms


@dataclass(frozen=True, eq=False)
class Evidence:
    gram: Array  # X'WX
    basis_gram: Array  # B'WB, B'B and B'W(z - Bb), on the local bases
    unit_gram: Array
    basis_score: Array
    meat: Array | None  # the variance of B'Wz, where it is not taken to be the scale times B'WB
    operator: Array
    influence: Array  # operator @ gram
    sampling: Array  # the covariance of the coefficients without `bias`
    bias: Array
    penalty: Array  # the diagonal of S, on the joint block
    parts: Array  # its shares, as columns, whose parameters were chosen from the data
    hessian: Array | None  # of the likelihood in those log parameters; None for GCV
    curvature: Curvature | None  # refines it, where the weights' movement matters
    smooths: dict[str, SmoothEvidence]

    @cached_property
    def edf(self) -> Array:
        """Per coefficient."""
        return self.influence.diagonal()

    @cached_property
    def reference_df(self) -> Array:
        """Per coefficient, the diagonal of 2F - FF, which allows for smoothing bias."""
        return 2 * self.edf - np.einsum("ij,ji->i", self.influence, self.influence)
