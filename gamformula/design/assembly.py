"""Join the terms' blocks into one design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis, Piece, Predictor, Square, Wide
from gamformula.design.aliasing import gram_root, independent
from gamformula.design.layout import Design, LocalBlock, PenalisedBlock, Term
from gamformula.design.overlap import columns_read, lower_order_functions
from gamformula.design.parametric import Parametric, ParametricPart
from gamformula.design.planning import Smooth
from gamformula.errors import FormulaError, GamError
from gamformula.formula import Formula, SmoothTerm
from gamformula.smoothers import Block, Local, Penalised
from gamformula.smoothers.options import as_tuple

MOST_FUNCTIONS = 12_000
_WIDE_FROM = 400  # levels
_ALIASED_BELOW = 1e-5  # of a function's size; Gram matrices resolve about 1e-7


@dataclass(eq=False)
class _Part:
    """A block on its way into the design; its pieces start at coefficient 0."""

    smooth: Smooth
    spec: Block
    means: Array | None
    pieces: list[Piece]
    overlap: Array  # the share of each lower-order function in each of the block's own
    kept: Array  # marks the candidates that no other term expresses
    candidates: Array  # marks the coefficients, or for a local block the polynomials, that nothing shrinks


class Blueprint:
    """The bases of a model, known before any pass over the rows, from which `assemble` makes the design."""

    def __init__(self, formula: Formula, parametric: Parametric, smooths: Sequence[Smooth]) -> None:
        self._formula, self._parametric, self._as_written = formula, parametric, smooths
        self._lower_keys: dict[str, tuple[str, ...]] = {}
        # Lower orders first, and otherwise an order that the formula's does not change.
        self._smooths = sorted(smooths, key=lambda smooth: (len(smooth.keys), smooth.term.by is not None, smooth.label))
        bases = parametric.bases | {smooth.basis_name: smooth.basis for smooth in self._smooths}
        if (wide := _widest_effect(smooths)) is not None:
            self._smooths.sort(key=lambda smooth: smooth is wide)
            bases[wide.basis_name] = Wide(bases.pop(wide.basis_name))
        self.layout = Predictor(bases, [], 0)
        _check_size(bases)

    def assemble(self, gram: Square, select: bool) -> Design:
        """The design for B'B = `gram`."""
        parametric = self._parametric.orthogonalised(gram)
        made = [(smooth, *self._blocks(smooth, gram)) for smooth in self._smooths]
        others = [(smooth, blocks) for smooth, blocks, _ in made]
        parts = []
        for smooth, blocks, means in made:
            lower, self._lower_keys[smooth.label] = lower_order_functions(
                smooth, others, self._parametric, self.layout, gram
            )
            parts += [self._part(smooth, block, means, lower, gram) for block in blocks]
        parts.sort(key=lambda part: isinstance(part.spec, Local))
        self._refuse_twins(parts)
        self._mark_aliased(parts, parametric, gram)
        return self._design(parts, parametric, select)

    def _blocks(self, smooth: Smooth, gram: Array) -> tuple[Sequence[Block], Array | None]:
        size = smooth.plan.basis.size
        start = self.layout.functions(Piece(smooth.basis_name, np.empty(0), smooth.row)).start
        own, means = slice(start, start + size), None
        if smooth.centred:
            # Levels that share a basis are centred over all rows, as in mgcv; those with their own, over their own.
            sums = gram[0, start - smooth.row :][: smooth.basis.size].reshape(-1, size).sum(axis=0)
            means = sums / (smooth.n_rows or gram[0, 0])
        return smooth.plan.blocks(gram[own, own], means), means

    def _part(self, smooth: Smooth, spec: Block, means: Array | None, lower: list[Piece], gram: Array) -> _Part:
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
            functions = Predictor(self.layout.bases, lower, lower[0].matrix.shape[1])
            sums = functions.contract(gram).T
            overlap = Predictor(self.layout.bases, [own], size).contract(sums).T
            pieces += [piece.moved(size) if isinstance(spec, Local) else piece.times(-overlap) for piece in lower]
        return _Part(smooth, spec, means, pieces, overlap, np.ones(candidates.sum(), bool), candidates)

    def _refuse_twins(self, parts: list[_Part]) -> None:
        """Nothing decides how a local smoother would share a function with a second smooth of the same variables."""
        seen: dict[tuple[object, ...], Smooth] = {}
        for part in parts:
            smooth = part.smooth
            twin = seen.setdefault((frozenset(smooth.keys), smooth.term.by, smooth.level), smooth)
            if twin is not smooth and isinstance(part.spec, Local):
                raise FormulaError(f"{twin.label} and {smooth.label} smooth the same variables. Keep one of them.")

    def _mark_aliased(self, parts: list[_Part], parametric: ParametricPart, gram: Array) -> None:
        bases = self.layout.bases
        columns = [Predictor(bases, parametric.pieces, parametric.size).expand(np.eye(parametric.size))]
        sizes = [np.full(parametric.size, gram[0, 0])]
        parts = [part for part in parts if part.candidates.any()]
        for part in parts:
            if isinstance(part.spec, Local):
                chosen, pieces = part.spec.polynomials[:, part.candidates], part.pieces[:1]
            else:
                chosen, pieces = np.eye(len(part.candidates))[:, part.candidates], part.pieces
            columns.append(Predictor(bases, pieces, len(chosen)).expand(chosen))
            own, rows = pieces[0].times(chosen).matrix, self.layout.functions(pieces[0])
            sizes.append(np.einsum("ij,ij->j", own, gram[rows, rows] @ own))
        stacked, size = np.hstack(columns), np.concatenate(sizes)
        kept = independent(gram_root(stacked.T @ gram @ stacked), _ALIASED_BELOW * np.sqrt(np.abs(size)))
        ends = np.cumsum([len(size) for size in sizes])
        for part, start, stop in zip(parts, ends[:-1], ends[1:], strict=True):
            part.kept = kept[start:stop]

    def _design(self, parts: list[_Part], parametric: ParametricPart, select: bool) -> Design:
        placed: dict[str, list[PenalisedBlock | LocalBlock]] = {smooth.label: [] for smooth in self._smooths}
        pieces: dict[str, list[Piece]] = {smooth.label: [] for smooth in self._smooths}
        penalised, local = [], []
        n_coefficients, n_parameters = parametric.size, 0
        for part in parts:
            label = part.smooth.label
            if isinstance(part.spec, Local):
                local.append(_local_block(part, part.spec, n_coefficients))
                placed[label].append(local[-1])
            else:
                spec = _without_aliased(part, part.spec, select)
                parameters = slice(n_parameters, n_parameters := n_parameters + spec.penalties.shape[1])
                coefficients = slice(n_coefficients, n_coefficients + len(spec.penalties))
                penalised.append(PenalisedBlock(spec, coefficients, parameters, part.means is not None))
                placed[label].append(penalised[-1])
            pieces[label] += [piece.moved(n_coefficients) for piece in part.pieces]
            n_coefficients = placed[label][-1].coefficients.stop
        aliased = {part.smooth.label for part in parts if not part.kept.all() and not self._shares_columns(part.smooth)}
        terms = parametric.terms + [
            _term(
                smooth,
                pieces[smooth.label],
                placed[smooth.label],
                smooth.label in aliased,
                self._lower_keys[smooth.label],
            )
            for smooth in self._as_written
        ]
        order = {term.label: position for position, term in enumerate(self._formula.terms)}
        notes = [*parametric.notes, *(note for smooth in self._as_written for note in smooth.notes)]
        notes += [f"{label} repeats the linear part of other terms, so it has no test." for label in sorted(aliased)]
        all_pieces = [*parametric.pieces, *(piece for own in pieces.values() for piece in own)]
        return Design(
            Predictor(self.layout.bases, all_pieces, n_coefficients),
            tuple(sorted(terms, key=lambda term: order[term.source])),
            tuple(self._parametric.names),
            parametric.naming,
            None if parametric.constant is None else np.pad(parametric.constant, (0, n_coefficients - parametric.size)),
            tuple(penalised),
            tuple(local),
            {label: tuple(blocks) for label, blocks in placed.items()},
            {smooth.label: _shape(smooth) for smooth in self._smooths if smooth.plan.lines is not None},
            tuple(dict.fromkeys(notes)),
        )

    def _shares_columns(self, smooth: Smooth) -> bool:
        """Whether the formula itself repeats one of its variables, as `x + s(x)` does on purpose."""
        columns = columns_read(smooth.term) | (
            smooth.term.by.columns if smooth.multiplier and smooth.term.by else set()
        )
        return any(term != smooth.term and columns & columns_read(term) for term in self._formula.terms)


def _widest_effect(smooths: Sequence[Smooth]) -> Smooth | None:
    """The random effect to eliminate rather than factorise. Local, shaped and users' smoothers need dense matrices."""
    if any(smooth.local or smooth.plan.constrained or not smooth.plan.linear for smooth in smooths):
        return None
    effects = [smooth for smooth in smooths if smooth.plan.diagonal and smooth.level is None]
    effects = [smooth for smooth in effects if smooth.basis.size >= _WIDE_FROM and smooth.term.option("sp") != 0]
    return max(effects, key=lambda smooth: (smooth.basis.size, smooth.label), default=None)


def check_sizes_asked(terms: Sequence[SmoothTerm]) -> None:
    """Refuse before building any basis, which for a large `k` takes seconds."""
    sizes = [prod(k or 1 for k in as_tuple(term.option("k"))) for term in terms if term.function in ("s", "te", "ti")]
    if sum(sizes) > MOST_FUNCTIONS and len(sizes) > 1:
        raise GamError(
            f"The terms' k= add up to {sum(sizes):,} functions, and the limit is {MOST_FUNCTIONS:,}. Lower k."
        )


def _check_size(bases: Mapping[str, Basis]) -> None:
    dense = {name: basis.size for name, basis in bases.items() if not isinstance(basis, Wide)}
    size = sum(dense.values())
    if size * sum(basis.size for basis in bases.values()) > MOST_FUNCTIONS**2:
        raise GamError(
            f"The model needs {size:,} basis functions, and the limit is {MOST_FUNCTIONS:,} (fewer beside a wide "
            f"random effect). Simplify {max(dense, key=dense.__getitem__).removeprefix('~')}, its largest part."
        )


def _without_aliased(part: _Part, spec: Penalised, select: bool) -> Penalised:
    used = np.ones(len(spec.penalties), bool)
    used[part.candidates] = part.kept
    if not used.all() and spec.conditions is not None:
        raise FormulaError(f"{part.smooth.label} cannot have a shape while another term has its linear part.")
    if not used.all():
        part.pieces = [replace(piece, matrix=piece.matrix[:, used]) for piece in part.pieces]
        spec = replace(spec, transform=spec.transform[:, used], penalties=spec.penalties[used], natural=None)
    free = ~spec.penalties.any(axis=1)
    if spec.df is not None and spec.df + (part.means is None) < free.sum() - 1e-9:
        least = free.sum() - (part.means is None)
        raise FormulaError(f"{part.smooth.label}: df must be at least {least}, the df of its unsmoothed part.")
    if select and free.any() and spec.chooses_smoothness:
        # A second penalty on what the first leaves alone lets the whole term vanish (Marra and Wood 2011).
        return replace(spec, penalties=np.column_stack([spec.penalties, free]))
    return spec


def _local_block(part: _Part, spec: Local, start: int) -> LocalBlock:
    left_out = np.full(spec.polynomials.shape[1], spec.leaves_polynomials)
    left_out[part.candidates] = ~part.kept
    left_out[0] |= left_out.any() and part.means is not None
    coefficients, smooth = slice(start, start + sum(part.overlap.shape)), part.smooth
    polynomials = spec.polynomials[:, left_out]
    by = None if smooth.term.by is None else smooth.term.by.text
    return LocalBlock(spec, coefficients, by, smooth.level, part.means, polynomials, part.overlap)


def _term(
    smooth: Smooth,
    pieces: list[Piece],
    blocks: list[PenalisedBlock | LocalBlock],
    aliased: bool,
    lower_keys: tuple[str, ...],
) -> Term:
    spans = [np.arange(block.coefficients.start, block.coefficients.stop) for block in blocks]
    return Term(
        smooth.label,
        smooth.term.label,
        "random" if smooth.plan.random else "smooth",
        smooth.keys,
        tuple(pieces),
        np.concatenate([np.empty(0, int), *spans]),
        smooth.plan.name,
        None if smooth.term.by is None else smooth.term.by.text,
        smooth.level,
        aliased or not sum(map(len, spans)),
        smooth.plan.cyclic,
        smooth.centred,
        lower_keys,
        smooth.plan.linear,
    )


def _shape(smooth: Smooth) -> Piece:
    assert smooth.plan.constant is not None and smooth.plan.lines is not None
    return Piece(smooth.basis_name, np.column_stack([smooth.plan.constant, smooth.plan.lines]), smooth.row)
