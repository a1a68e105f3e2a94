"""Where the search for each log smoothing parameter starts, and how far it may go."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, PenalisedBlock
from gamformula.linalg import Square
from gamformula.solver.likelihood import WorkingModel

# The range either side of where data and penalty balance. A skewed variable leaves some functions with far less
# information than the typical one, so it goes further down.
BELOW, _ABOVE = 30.0, 20.0
_ROUNDING = 1e-14  # of the largest information in a block, below which a coefficient's is rounding error
_MGCV_KEPT = 0.4  # the share of their size that mgcv's start leaves to the penalised coefficients, on average


class ParameterRanges(NamedTuple):
    start: Array
    lower: Array
    upper: Array
    chosen: Array  # marks those that neither `sp=` nor `df=` sets

    @classmethod
    def of(cls, design: Design, working: WorkingModel) -> ParameterRanges:
        given = np.full(design.penalties.shape[1], np.nan)
        chosen = np.ones(len(given), bool)
        for block in design.penalised:
            given[block.parameters] = [np.nan if sp is None else sp for sp in block.spec.given]
            chosen[block.parameters] = np.isnan(given[block.parameters]) & (block.spec.df is None)
        balance, rigid = _balancing_points(design, working.expected.diagonal())
        start = np.where(np.isnan(given), balance, np.log(given))
        mgcv = _mgcv_starts(design.penalised, working.expected, len(given))
        np.log(mgcv, where=chosen & (mgcv > 0), out=start)
        lower = np.where(design.is_logarithm, balance - BELOW, -np.inf)
        return cls(start, lower, np.where(design.is_logarithm, np.maximum(balance, rigid) + _ABOVE, np.inf), chosen)


def _balancing_points(design: Design, information: Array) -> tuple[Array, Array]:
    """Per penalty, the log parameters at which it rivals the data on a typical coefficient and on the smoothest.

    A variable with few values leaves some coefficients no information but rounding error, which a penalty must swamp.
    """
    largest = np.zeros(len(information))
    for block in design.penalised:
        largest[block.coefficients] = information[block.coefficients].max(initial=0)
    is_informed = information > _ROUNDING * largest
    balance, rigid = np.zeros((2, design.penalties.shape[1]))
    for index in np.flatnonzero(design.is_logarithm):
        penalty = design.penalties[:, index]
        at = is_informed & (penalty > 0)
        if at.any():
            ratios = np.sort(information[at] / penalty[at])
        else:  # any parameter gives the same fit, so take one on the scale of the unpenalised coefficients
            ratios = np.array([largest[penalty > 0].max() / penalty.max() or 1.0])
        balance[index] = np.log(1.5 * ratios[len(ratios) // 2])  # the median keeps 40%, as in mgcv's start
        rigid[index] = np.log(ratios[-1])
    return balance, rigid


def _mgcv_starts(blocks: Sequence[PenalisedBlock], information: Square, count: int) -> Array:
    """A criterion can have several minima, so mgcv's bases start with the parameters that it does (Wood 2011, 3).

    In mgcv's coefficients, each is the mean information over the mean penalty, times one common power of ten. The
    other parameters are zero.
    """
    balances, sizes, penalties = [], [], []
    for block in blocks:
        if block.spec.to_mgcv is not None and block.spec.chooses_smoothness:
            change, at = np.linalg.inv(block.spec.to_mgcv), block.coefficients
            size = np.einsum("ij,ij->j", change, information[at, at] @ change)
            diagonals = (change**2).T @ block.spec.penalties
            shrunk = diagonals > 1e-12 * diagonals.max(axis=0)
            totals = diagonals.sum(axis=0)  # zero for a penalty that only other linked blocks have
            balance = np.zeros(count)
            balance[block.parameters] = (size @ shrunk) / np.where(totals > 0, totals, np.inf)
            balances.append(balance)
            sizes.append(size[shrunk.any(axis=1)])
            penalties.append((diagonals @ balance[block.parameters])[shrunk.any(axis=1)])
    if not sizes:
        return np.zeros(count)
    starts = np.ma.exp(np.ma.log(balances).mean(axis=0)).filled(0)  # the geometric mean, over linked blocks
    size, penalty = np.concatenate(sizes), np.concatenate(penalties)
    factors = 10.0 ** np.arange(-10, 11)
    kept = (size / (size + factors[:, None] * penalty)).mean(axis=1)
    return starts * factors[max(int(np.count_nonzero(kept >= _MGCV_KEPT)) - 1, 0)]
