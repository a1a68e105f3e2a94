"""Which smoothing parameter multiplies each penalty, and the extra penalty of `select`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamformula.design.blocks import PenalisedBlock
from gamformula.errors import FormulaError
from gamformula.smoothers import Penalised


def with_smoothing_parameters(blocks: Sequence[PenalisedBlock], select: bool) -> list[PenalisedBlock]:
    """The blocks with their final penalties, and the places of their smoothing parameters."""
    groups: dict[str | int, list[int]] = defaultdict(list)  # the positions of the blocks that share parameters
    for position, block in enumerate(blocks):
        _check_df(block)
        groups[block.link if block.link is not None and block.spec.penalties.any() else position].append(position)
    result, start = list(blocks), 0
    for positions in groups.values():
        specs = _final_penalties([blocks[position].spec for position in positions], select)
        if extra := specs[0].n_correlations:  # each has a parameter too, which multiplies no diagonal
            specs = [replace(spec, penalties=np.pad(spec.penalties, [(0, 0), (0, extra)])) for spec in specs]
        parameters = slice(start, start + specs[0].penalties.shape[1])
        for position, spec in zip(positions, specs, strict=True):
            result[position] = replace(blocks[position], spec=spec, parameters=parameters)
        start = parameters.stop
    return result


def _final_penalties(specs: Sequence[Penalised], select: bool) -> list[Penalised]:
    """Linked blocks keep the same penalties, so one can be all zero in a block that has lost functions to others."""
    in_use = np.vstack([spec.penalties for spec in specs]).sum(axis=0) > 0
    specs = [spec.with_penalties(in_use) for spec in specs]
    if select and specs[0].chooses_smoothness and any(spec.unpenalised.any() for spec in specs):
        # A second penalty on what the first leaves alone lets the whole term vanish (Marra and Wood 2011).
        return [replace(spec, penalties=np.column_stack([spec.penalties, spec.unpenalised])) for spec in specs]
    return specs


def _check_df(block: PenalisedBlock) -> None:
    least = block.spec.unpenalised.sum()
    if not block.centred:
        least -= 1  # df= does not count the constant
    if block.spec.df is not None and block.spec.df < least:
        raise FormulaError(f"{block.label}: df must be at least {least}, the df of its unsmoothed part.")
