"""All of a model's bases side by side, and the steps from their Gram matrix to the design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gamformula.bases import Wide
from gamformula.design.aliasing import refuse_twins, without_aliased
from gamformula.design.blocks import AnyBlock, Design, LocalBlock, PenalisedBlock
from gamformula.design.limits import check_size
from gamformula.design.overlap import columns_read, lower_order_functions, without_lower_order
from gamformula.design.parametric import Parametric, ParametricBlock
from gamformula.design.predictor import Piece, Predictor
from gamformula.design.smoothing_parameters import with_smoothing_parameters
from gamformula.design.smooths import Smooth
from gamformula.design.terms import Term
from gamformula.formula import Formula
from gamformula.linalg import Square
from gamformula.notes import Note
from gamformula.smoothers.protocol import SmoothKind

_WIDE_FROM = 400  # coefficients of a random effect, from where dense matrices over them would take most of a fit's time


class ModelBasis:
    """The bases of a model, known before any pass over the rows, from which `assemble` makes the design."""

    def __init__(self, formula: Formula, parametric: Parametric, smooths: Sequence[Smooth]) -> None:
        self._formula = formula
        self._parametric = parametric
        self._as_written = smooths
        # Lower orders first, and otherwise an order that the formula's does not change.
        ordered = sorted(smooths, key=lambda smooth: (len(smooth.keys), smooth.by is not None, smooth.label))
        self._smooths = {smooth.label: smooth for smooth in ordered}
        bases = parametric.bases | {smooth.basis_name: smooth.basis for smooth in ordered}
        self._wide = {smooth.label: smooth for smooth in _wide_effects(ordered)}
        for label, smooth in self._wide.items():  # they go last
            self._smooths[label] = self._smooths.pop(label)
            del bases[smooth.basis_name]
            bases[smooth.basis_name] = Wide(smooth.basis)
        check_size(bases)
        self.predictor = Predictor(bases, [], 0)

    def assemble(self, gram: Square, select: bool, inflations: Mapping[str, float]) -> Design:
        """The design for B'B = `gram`. `inflations` has those above 1, by label."""
        parametric = self._parametric.orthogonalised(gram)
        blocks, lower_keys = self._blocks_without_overlap(gram)
        refuse_twins(blocks, self._smooths)
        blocks, aliased = without_aliased(blocks, parametric, self.predictor, gram)
        blocks = _in_place(blocks, parametric.size)
        blocks = [
            replace(each, inflation=inflations[each.label]) if each.label in inflations else each for each in blocks
        ]
        penalised = with_smoothing_parameters([each for each in blocks if isinstance(each, PenalisedBlock)], select)
        local = [each for each in blocks if isinstance(each, LocalBlock)]
        aliased = {label for label in aliased if self._repeats_by_accident(self._smooths[label])}
        return self._design(parametric, penalised, local, aliased, lower_keys)

    def _blocks_without_overlap(self, gram: Square) -> tuple[list[AnyBlock], dict[str, tuple[str, ...]]]:
        """Every block, in the coefficients' order, and by label the variables of each smooth's lower-order terms."""
        alone = {smooth: smooth.blocks(self.predictor, gram) for smooth in self._smooths.values()}
        blocks, lower_keys = [], {}
        for smooth, own in alone.items():
            lower, lower_keys[smooth.label] = lower_order_functions(
                smooth, alone, self._parametric, self.predictor, gram
            )
            blocks += [without_lower_order(block, lower, self.predictor, gram) for block in own]
        return sorted(blocks, key=lambda block: (block.label in self._wide, isinstance(block, LocalBlock))), lower_keys

    def _repeats_by_accident(self, smooth: Smooth) -> bool:
        """Whether no other term reads an aliased smooth's variables, as the first of `x + s(x)` does on purpose."""
        columns = columns_read(smooth.term)
        if smooth.multiplier is not None and smooth.term.by is not None:
            columns |= smooth.term.by.columns
        others = [term for term in self._formula.terms if term != smooth.term]
        return bool(others) and not any(columns & columns_read(term) for term in others)

    def _design(
        self,
        parametric: ParametricBlock,
        penalised: Sequence[PenalisedBlock],
        local: Sequence[LocalBlock],
        aliased: set[str],
        lower_keys: dict[str, tuple[str, ...]],
    ) -> Design:
        blocks: list[AnyBlock] = [*penalised, *local]
        by_label = {label: tuple(each for each in blocks if each.label == label) for label in self._smooths}
        n_smooth = sum(block.size for block in blocks)
        pieces = parametric.pieces + [piece for own in by_label.values() for piece in _placed_pieces(own)]
        terms = parametric.terms + [
            _term(smooth, by_label[smooth.label], smooth.label in aliased, lower_keys[smooth.label])
            for smooth in self._as_written
        ]
        positions = {term.label: position for position, term in enumerate(self._formula.terms)}
        notes = parametric.notes + [note for smooth in self._as_written for note in smooth.notes]
        notes += [Note("aliased_smooth", term=label) for label in sorted(aliased)]
        return Design(
            predictor=self.predictor.having(pieces, parametric.size + n_smooth),
            terms=tuple(sorted(terms, key=lambda term: positions[term.source])),
            names=tuple(self._parametric.names),
            to_named=parametric.to_named,
            constant=None if parametric.constant is None else np.pad(parametric.constant, (0, n_smooth)),
            penalised=tuple(penalised),
            local=tuple(local),
            blocks=by_label,
            linear_parts={
                label: smooth.piece(np.column_stack([smooth.plan.constant, smooth.plan.lines]))
                for label, smooth in self._smooths.items()
                if smooth.plan.constant is not None and smooth.plan.lines is not None
            },
            notes=tuple(dict.fromkeys(notes)),
        )


def _wide_effects(smooths: Sequence[Smooth]) -> list[Smooth]:
    """The random effects to hold in sparse matrices. The largest comes first, since that one costs least."""
    effects = [each for each in smooths if each.plan.is_random and each.level is None and each.basis.size >= _WIDE_FROM]
    return sorted(effects, key=lambda smooth: -smooth.basis.size)


def _in_place(blocks: Sequence[AnyBlock], start: int) -> list[AnyBlock]:
    """Each with its coefficients after those of the one before."""
    placed = []
    for block in blocks:
        placed.append(replace(block, coefficients=slice(start, start + block.size)))
        start += block.size
    return placed


def _placed_pieces(blocks: Sequence[AnyBlock]) -> list[Piece]:
    return [piece.moved(block.coefficients.start) for block in blocks for piece in block.pieces]


def _term(smooth: Smooth, blocks: Sequence[AnyBlock], aliased: bool, lower_keys: tuple[str, ...]) -> Term:
    spans = [np.arange(block.coefficients.start, block.coefficients.stop) for block in blocks]
    coefficients = np.concatenate([np.empty(0, int), *spans])
    return Term(
        label=smooth.label,
        source=smooth.term.label,
        kind="random" if smooth.plan.is_random else "smooth",
        keys=smooth.keys,
        pieces=tuple(_placed_pieces(blocks)),
        coefficients=coefficients,
        smoother=smooth.plan.name,
        by=smooth.by,
        level=smooth.level,
        aliased=aliased or len(coefficients) == 0,
        cyclic=smooth.plan.cyclic,
        centred=smooth.centred,
        lower_keys=lower_keys,
        is_linear=smooth.plan.kind != SmoothKind.LEARNED,
        is_local=any(isinstance(block, LocalBlock) for block in blocks),
        is_iid=smooth.plan.kind == SmoothKind.RANDOM_EFFECT,
        groups=smooth.plan.groups,
        effects=smooth.plan.effects,
    )
