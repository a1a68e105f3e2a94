"""The smooths' blocks before they have a place in the design, and what in them other terms already express."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Piece, Predictor, Square
from gamformula.design.aliasing import gram_root, independent
from gamformula.design.parametric import ParametricPart
from gamformula.design.planning import Smooth
from gamformula.errors import FormulaError
from gamformula.smoothers import Block, Local

_ALIASED_BELOW = 1e-5  # of a function's size; Gram matrices resolve about 1e-7


@dataclass(eq=False)
class Part:
    """A block on its way into the design; its pieces start at coefficient 0."""

    smooth: Smooth
    spec: Block
    means: Array | None
    pieces: list[Piece]
    overlap: Array  # the share of each lower-order function in each of the block's own
    kept: Array  # marks the candidates that no other term expresses
    candidates: Array  # marks the coefficients, or for a local block the polynomials, that nothing shrinks


def make_part(
    smooth: Smooth, spec: Block, means: Array | None, lower: list[Piece], layout: Predictor, gram: Square
) -> Part:
    """The block, less its share of the orthonormal `lower` functions."""
    if isinstance(spec, Local):
        transform = np.ones(smooth.plan.basis.size)
        candidates = np.arange(spec.polynomials.shape[1]) >= (means is not None)
        candidates &= not spec.leaves_polynomials
    else:
        spec = spec.without_zero_penalties()
        transform, candidates = spec.transform, spec.penalties.sum(axis=1) == 0
    own = Piece(smooth.basis_name, transform, smooth.row)
    size = transform.shape[-1]
    pieces, overlap = [own], np.zeros((0, size))
    if lower:
        functions = layout.having(lower, lower[0].matrix.shape[1])
        sums = functions.contract(gram).T
        overlap = layout.having([own], size).contract(sums).T
        pieces += [piece.moved(size) if isinstance(spec, Local) else piece.times(-overlap) for piece in lower]
    return Part(smooth, spec, means, pieces, overlap, np.ones(candidates.sum(), bool), candidates)


def refuse_twins(parts: Sequence[Part]) -> None:
    """Nothing decides how a local smoother would share a function with a second smooth of the same variables."""
    seen: dict[tuple[object, ...], Smooth] = {}
    for part in parts:
        smooth = part.smooth
        twin = seen.setdefault((frozenset(smooth.keys), smooth.term.by, smooth.level), smooth)
        if twin is not smooth and isinstance(part.spec, Local):
            raise FormulaError(f"{twin.label} and {smooth.label} smooth the same variables. Keep one of them.")


def mark_aliased(parts: Sequence[Part], parametric: ParametricPart, layout: Predictor, gram: Square) -> None:
    """Set each part's `kept`. The parametric terms have the first claim on a function, then the parts in order."""
    columns = [layout.having(parametric.pieces, parametric.size).expand(np.eye(parametric.size))]
    sizes = [np.full(parametric.size, gram[0, 0])]
    parts = [part for part in parts if part.candidates.any()]
    for part in parts:
        if isinstance(part.spec, Local):
            chosen, pieces = part.spec.polynomials[:, part.candidates], part.pieces[:1]
        else:
            chosen, pieces = np.eye(len(part.candidates))[:, part.candidates], part.pieces
        columns.append(layout.having(pieces, len(chosen)).expand(chosen))
        own, rows = pieces[0].times(chosen).matrix, layout.functions(pieces[0])
        sizes.append(np.einsum("ij,ij->j", own, gram[rows, rows] @ own))
    stacked, size = np.hstack(columns), np.concatenate(sizes)
    kept = independent(gram_root(stacked.T @ gram @ stacked), _ALIASED_BELOW * np.sqrt(np.abs(size)))
    ends = np.cumsum([len(each) for each in sizes])
    for part, start, stop in zip(parts, ends[:-1], ends[1:], strict=True):
        part.kept = kept[start:stop]
