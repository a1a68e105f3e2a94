"""What a solution says about one smooth."""

from dataclasses import dataclass, replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import LocalBlock, PenalisedBlock, Piece, Term
from gamformula.solver.components import Components

_TEST_FUNCTIONS = 16  # of a local smoother at the least, shared among its variables


@dataclass(frozen=True, eq=False)
class FittedSmooth:
    term: Term  # with its smoothness
    edf: float
    linear_part: Piece | None  # the constant and each variable's line, in its basis
    test_basis: tuple[Piece, ...] = ()  # functions to test it along, the smoothest first
    own_df: float | None = None  # the trace of its own smoother, which other terms cannot take from, where known
    to_mgcv: Array | None = None  # maps its coefficients to mgcv's, if it has one of those bases
    has_chosen_width: bool = False
    has_shape: bool = False
    components: Components | None = None  # of a random effect

    def penalised(self, block: PenalisedBlock, log_sp: Array, chosen: Array) -> FittedSmooth:
        """With the model's parameters θ. A random effect's `variances` are still relative to the scale."""
        spec, pieces = block.spec, _own_pieces(self.term, block.coefficients)
        is_random = self.term.kind == "random"
        components = Components.of(block, log_sp, chosen) if is_random else None
        sp = np.empty(0) if spec.to_effects is not None else np.exp(log_sp[block.parameters])
        # Given to one of our own splines, sp= would ask for one of mgcv's bases, where it means something else.
        is_ours = spec.scan or (spec.df is not None and spec.to_mgcv is None)
        term = replace(
            self.term,
            smoothness=_as_option(block, sp),
            sp=np.full(len(sp), np.nan) if is_ours else sp,
            variances=np.empty(0) if components is None else components.variances,
            is_interaction=len(pieces) > 1,
        )
        return replace(
            self,
            term=term,
            test_basis=() if is_random else pieces,
            own_df=spec.df,
            to_mgcv=spec.to_mgcv,
            has_shape=spec.conditions is not None,
            components=components,
        )

    def local(self, block: LocalBlock, width: float, trace: float) -> FittedSmooth:
        """With the window of its block. Any other coefficients are polynomials, each of one df."""
        pieces, dimension = _own_pieces(self.term, block.coefficients), len(self.term.keys)
        count = max(_TEST_FUNCTIONS // dimension, int(2 * max(trace, 0) ** (1 / dimension)))
        functions = block.spec.flexible(count)
        functions = np.vstack([functions, -block.overlap @ functions])
        n_polynomials = len(self.term.coefficients) - (block.coefficients.stop - block.coefficients.start)
        return replace(
            self,
            term=replace(self.term, smoothness=block.spec.rule.describe(width), is_interaction=len(pieces) > 1),
            test_basis=tuple(piece.times(functions) for piece in pieces),
            own_df=trace + n_polynomials,
            has_chosen_width=block.spec.chooses_smoothness,
        )


def _own_pieces(term: Term, at: slice) -> tuple[Piece, ...]:
    """Those of one block, from its first coefficient. There are several if it leaves functions to other terms."""
    return tuple(piece.moved(-at.start) for piece in term.pieces if piece.column >= at.start)


def _as_option(block: PenalisedBlock, sp: Array) -> str:
    """The option that gives this smoothness again. Nothing fixes a taper, or the extra penalty of `select`."""
    if block.spec.df is not None:
        return f"df={block.spec.df:g}"
    if not len(sp):
        return "fixed" if block.spec.to_effects is None else "chosen"
    if block.spec.scan or len(block.spec.sp) < len(sp):
        return "chosen"
    values = ", ".join(f"{value:.3g}" for value in sp)
    return f"sp={values}" if len(sp) == 1 else f"sp=c({values})"
