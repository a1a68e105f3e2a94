"""The automatic splines' scan: each one's smoothing parameter and taper, chosen together on a grid.

A taper multiplies the penalties of a spline's modes, so that the rough ones fade faster than under a cubic spline.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, PenalisedBlock
from gamformula.smoothers import Penalised
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.newton import Taylor
from gamformula.solver.spectra import Spectrum
from gamformula.solver.starts import BELOW

_DROPPED = 1e6  # times the largest factor of a kept mode: the factor of a dropped one, which keeps H + S finite
_MOST_SCANS = 10  # since two tapers can alternate for ever


class Tapers:
    """`penalties` is the design's, with the tapers applied, and `kept` marks the coefficients that none has dropped."""

    def __init__(self, design: Design) -> None:
        self._blocks = [block for block in design.penalised if block.spec.scan and block.spec.penalties.size]
        self.inflated = [block for block in self._blocks if block.inflation > 1]
        self._plain = design.penalties
        self.penalties = design.penalties.copy()
        self.kept = np.ones(len(self.penalties), bool)
        self.is_due = bool(self._blocks)
        self._n_scans = 0
        self._factors: dict[int, Array] = {}  # by a block's first coefficient, as are the spectra
        self._spectra: dict[int, Spectrum] = {}
        self._spectra_serial: int | None = None

    def scan_again(self) -> None:
        self.is_due = bool(self._blocks) and self._n_scans < _MOST_SCANS

    def scan(self, partial: WorkingModel, coefficients: Array, log_sp: Array, criterion: Criterion) -> Array:
        """Give each block its best taper with the others held, and return `log_sp` with its best parameter."""
        self._n_scans += 1
        self.is_due = False
        log_sp = log_sp.copy()
        for block in self._blocks:
            parameter = block.parameters.start
            residual = partial.partial(block.coefficients, coefficients)
            log_sp[parameter], factors = self.spectrum(block, partial).best(
                residual, criterion.inflated(block.inflation)
            )
            self._factors[block.coefficients.start] = factors
            modes, is_kept = np.flatnonzero(self._plain[:, parameter]), np.isfinite(factors)
            factors = np.minimum(factors, _DROPPED * factors[is_kept].max())
            self.penalties[modes, parameter] = factors * self._plain[modes, parameter]
            self.kept[modes] = is_kept
        return log_sp

    def spectrum(self, block: PenalisedBlock, working: WorkingModel) -> Spectrum:
        """Remembered for as long as the weights stand."""
        if self._spectra_serial != working.serial:
            self._spectra_serial, self._spectra = working.serial, {}
        if block.coefficients.start not in self._spectra:
            self._spectra[block.coefficients.start] = Spectrum(block, working)
        return self._spectra[block.coefficients.start]

    def smoothness_covariance(
        self, working: WorkingModel, coefficients: Array, log_sp: Array, criterion: Criterion, scale: float
    ) -> list[tuple[slice, Array]]:
        """For each automatic spline, what the uncertainty in its smoothness adds to its covariance."""
        additions, working = [], working.towards_fisher()
        for block, spectrum, parameter, factors in self._choices(self._blocks, working):
            partial, own = working.partial(block.coefficients, coefficients), criterion.inflated(block.inflation)
            addition = spectrum.smoothness_covariance(partial, own, log_sp[parameter], factors, scale * block.inflation)
            additions.append((block.coefficients, addition))
        return additions

    def inflation_cost(self, working: WorkingModel, log_sp: Array, chosen: Array, criterion: Criterion) -> Taylor:
        """What the criterion gains when each inflated block's degrees of freedom count that many times, not once."""
        value, gradient, curvature = 0.0, np.zeros(len(log_sp)), np.zeros(len(log_sp))
        for block, spectrum, parameter, factors in self._choices(self.inflated, working):
            cost = (block.inflation - 1) * spectrum.cost(log_sp[parameter], factors, criterion)
            value += cost[0]
            gradient[parameter], curvature[parameter] = cost[1:]
        return Taylor(value, gradient[chosen], np.diag(curvature[chosen]))

    def _choices(
        self, blocks: list[PenalisedBlock], working: WorkingModel
    ) -> Iterator[tuple[PenalisedBlock, Spectrum, int, Array]]:
        """For each smoothing parameter of these blocks: what it shrinks, that spectrum, its place, and its taper."""
        for block in blocks:
            if block.coefficients.start not in self._factors:  # the fit stopped before any scan
                continue
            first = block.parameters.start
            yield block, self.spectrum(block, working), first, self._factors[block.coefficients.start]
            if block.parameters.stop > first + 1:  # `select`: the line is orthogonal to the modes, and chosen apart
                line = _null_space(block)
                yield line, Spectrum(line, working, BELOW), first + 1, np.ones(len(line.spec.penalties))


def _null_space(block: PenalisedBlock) -> PenalisedBlock:
    """The leading coefficients, which only the block's second penalty shrinks, as a block of their own."""
    count = np.count_nonzero(block.spec.penalties[:, 1])
    spec = Penalised(block.spec.transform[:, :count], block.spec.penalties[:count, 1:])
    return replace(block, spec=spec, coefficients=slice(block.coefficients.start, block.coefficients.start + count))
